//! Input past the stated limits, and hosts that are too small, under a cap on memory.
#![cfg(target_os = "linux")]

use crate::support::Scratch;

const CAPPED: &str = "ulimit -v 600000; beltsim -j 1";

#[test]
fn input_past_a_limit_is_refused_in_little_memory() {
    let scratch = Scratch::new();
    scratch.shell("truncate -s 10G huge.wasm").exits(0);
    let start = |body: &str| format!(r#"(module (func (export "_start") {body}))"#);
    scratch.file("nested.wat", start(&("block ".repeat(10_001) + &"end ".repeat(10_001))));
    scratch.file("long.wasm", wat::parse_str(start(&"nop ".repeat(1_000_001))).unwrap());
    scratch.file("memory.wat", r#"(module (memory 16385) (func (export "_start")))"#);
    for args in [
        "run huge.wasm",
        "check huge.wasm",
        "run nested.wat",
        "run long.wasm",
        "run memory.wat",
        "sweep --vary belt=4..256 --vary scratchpad.bytes=0..4096 -o out",
    ] {
        scratch.shell(&format!("{CAPPED} {args}")).exits(2).says("limit");
    }
}

#[test]
fn a_point_that_the_host_had_no_memory_for_is_not_kept_as_failed() {
    let scratch = Scratch::new();
    scratch.file("large.wat", r#"(module (memory 16000) (func (export "_start")))"#);
    scratch.shell(&format!("{CAPPED} sweep large.wat -o out")).exits(2).says("memory");
    scratch.beltsim("sweep large.wat -o out").exits(0).says("1 of 1 points");
}
