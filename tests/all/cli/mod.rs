//! The command line, used as people and scripts use it.

mod checks;
mod clocks;
mod clusters;
mod compare;
mod compiling;
mod cores;
mod docs;
mod files;
mod guards;
mod limits;
mod options;
mod oracle;
mod output;
mod run;
mod runtime;
mod stops;
mod sweeps;

use crate::support::Scratch;

/// `main` sums the squares below 100, with a call for each, and exits with 0.
const SQUARES: &str = r#"(module
  (func $square (param i32) (result i32) (i32.mul (local.get 0) (local.get 0)))
  (func $sum (export "sum") (param $n i32) (result i32) (local $sum i32)
    (loop
      (local.set $n (i32.sub (local.get $n) (i32.const 1)))
      (local.set $sum (i32.add (local.get $sum) (call $square (local.get $n))))
      (br_if 0 (local.get $n)))
    (local.get $sum))
  (func $unused (export "unused"))
  (func $main (export "main") (result i32)
    (i32.ne (call $sum (i32.const 100)) (i32.const 328350))))"#;

/// Copies up to 100 bytes from standard input to standard output.
const CAT: &str = r#"(module
  (import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
  (memory 1)
  (data (i32.const 0) "\10\00\00\00\64\00\00\00")
  (func (export "_start")
    (drop (call $read (i32.const 0) (i32.const 0) (i32.const 1) (i32.const 4)))
    (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8)))))"#;

const DIVIDE: &str = r#"(module
  (func $divide (export "divide") (param i32 i32) (result i32)
    (i32.div_s (local.get 0) (local.get 1)))
  (func $main (export "main") (result i32) (call $divide (i32.const 1) (i32.const 0))))"#;

const FOREVER: &str = r#"(module (func $spin (export "_start") (loop (br 0))))"#;

/// Three instructions and four operations, which return 42.
const BY_HAND: &str =
    "F(\"_start\") %0;\n  con(20) %1;\n  con(22) %2;\n  add(b1 %1, b0 %2) %3, retn(b0 %3);\n";

/// A folder with the programs above.
fn programs() -> Scratch {
    let scratch = Scratch::new();
    scratch.file("squares.wat", SQUARES);
    scratch.file("cat.wat", CAT);
    scratch.file("divide.wat", DIVIDE);
    scratch.file("forever.wat", FOREVER);
    scratch.file("by-hand.conasm", BY_HAND);
    scratch
}

/// A program that does nothing but return this from `function`.
fn returning(function: &str, value: i32) -> String {
    format!(r#"(module (func (export "{function}") (result i32) (i32.const {value})))"#)
}
