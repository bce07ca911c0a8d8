//! Inner loops run at the interval that the machine's rules allow.

use super::cycles;
use crate::support::Scratch;

/// A loop over `$p` from 0 in steps of 4, `$n` times.
fn counted(body: &str) -> String {
    format!(
        r#"(module (memory 1)
             (func (export "f") (param $n i32) (result i32 f32)
               (local $p i32) (local $sum i32) (local $real f32)
               (loop $again
                 {body}
                 (local.set $p (i32.add (local.get $p) (i32.const 4)))
                 (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
               (local.get $sum) (local.get $real)))"#
    )
}

/// What a hundred more iterations cost, per iteration.
fn interval(wat: &str, options: &str) -> u64 {
    let options = format!("{options} --disable unroll --disable reduce-strength");
    (cycles(wat, &options, "300") - cycles(wat, &options, "200")) / 100
}

const DOT_PRODUCT: &str = "(local.set $sum (i32.add (local.get $sum)
    (i32.mul (i32.load (local.get $p)) (i32.load offset=4096 (local.get $p)))))";

#[test]
fn a_dot_product_is_limited_by_its_slots() {
    // Two loads, a multiplication, three additions and a branch.
    assert_eq!(interval(&counted(DOT_PRODUCT), "-m gold"), 1);
    assert_eq!(interval(&counted(DOT_PRODUCT), "-m gold --set slots.exu=2"), 2);
    assert_eq!(interval(&counted(DOT_PRODUCT), "-m tin"), 4);
}

#[test]
fn without_pipelining_it_waits_for_each_latency() {
    // A load, a multiplication and an addition: 3 + 3 + 1.
    assert_eq!(interval(&counted(DOT_PRODUCT), "-m gold --disable pipeline"), 7);
}

#[test]
fn a_floating_point_sum_is_limited_by_its_recurrence() {
    let sum = "(local.set $real (f32.add (local.get $real) (f32.load (local.get $p))))";
    assert_eq!(interval(&counted(sum), "-m gold"), 4);
    assert_eq!(interval(&counted(sum), "-m gold --set latency.float=6"), 6);
}

#[test]
fn a_load_waits_for_the_store_of_the_iteration_before() {
    // The load retires in the instruction after the store, and the product takes three more.
    let body = "(i32.store (i32.and (local.get $n) (i32.const 60))
        (i32.mul (i32.load (i32.and (local.get $p) (i32.const 60))) (local.get $n)))";
    assert_eq!(interval(&counted(body), "-m gold"), 4);
}

/// Counts the bytes that are not zero from `$p` on. The memory ends in ten of them and a zero.
const LENGTH: &str = r#"(module (memory 1) (data (i32.const 65525) "0123456789\00")
    (func (export "f") (param $p i32) (param $last i32) (result i32) (local $n i32)
      (i32.store8 (i32.const 65535) (local.get $last))
      (block $done (loop $again
        (br_if $done (i32.eqz (i32.load8_u (i32.add (local.get $p) (local.get $n)))))
        (local.set $n (i32.add (local.get $n) (i32.const 1)))
        (br $again)))
      (local.get $n)))"#;

#[test]
fn loads_that_run_ahead_past_the_memory_fault_only_if_the_loop_gets_there() {
    let scratch = Scratch::new();
    scratch.file("f.wat", LENGTH);
    scratch.beltsim("specialize f.wat -m gold").exits(0).says("pipelined");
    scratch.beltsim("run f.wat -m gold --entry f -- 65525 0").exits(0).prints("10\n");
    scratch.beltsim("run f.wat -m gold --entry f -- 65525 1").exits(134).says("out of bounds");
    let more = |flags, from: u32| {
        cycles(LENGTH, flags, &format!("{from} 0")) - cycles(LENGTH, flags, "65533 0")
    };
    // Eight more bytes take a cycle each, or a cycle for every four.
    assert_eq!((more("-m gold --disable widen", 65525), more("-m gold", 65525)), (8, 2));
}

#[test]
fn a_loop_that_is_not_pipelined_says_why() {
    let scratch = Scratch::new();
    scratch.file("dot.wat", counted(DOT_PRODUCT));
    scratch.file("call.wat", counted("(call 0 (i32.const 1)) drop drop"));
    scratch.beltsim("specialize dot.wat -m gold --disable pipeline").says("switched_off");
    scratch.beltsim("specialize call.wat -m gold").says("has_call");
}
