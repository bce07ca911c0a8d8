//! Scheduling across branches, with the cycles worked out from the rules.

use super::cycles;
use crate::support::Scratch;

/// Loads through `$p` unless `$skip`, which is unlikely, and adds one.
const GUARDED: &str = r#"(module (memory 1)
    (func (export "f") (param $p i32) (param $skip i32) (result i32)
      (if (i32.eq (i32.mul (local.get $skip) (local.get $skip)) (i32.const 49))
        (then (return (i32.const -1))))
      (i32.add (i32.load (local.get $p)) (i32.const 1))))"#;

#[test]
fn a_load_is_issued_above_the_branch_that_guards_it() {
    // The compare is in the fourth instruction. So is the sum, if the load was in the first.
    let options = "-m gold --disable if-convert";
    assert_eq!(cycles(GUARDED, options, "8 0"), 4);
    assert_eq!(cycles(GUARDED, &format!("{options} --disable speculate"), "8 0"), 8);
}

#[test]
fn a_speculated_load_faults_only_on_its_own_path() {
    let scratch = Scratch::new();
    scratch.file("f.wat", GUARDED);
    scratch.beltsim("run f.wat -m gold --entry f -- 70000 7").exits(0).prints("-1\n");
    scratch.beltsim("run f.wat -m gold --entry f -- 70000 0").exits(134).says("out of bounds");
}

#[test]
fn a_load_is_issued_above_a_store_and_retires_after_it() {
    let wat = r#"(module (memory 1)
        (func (export "f") (param $p i32) (param $q i32) (result i32)
          (i32.store (local.get $p) (i32.mul (local.get $p) (local.get $q)))
          (i32.load (local.get $q))))"#;
    // The store is in the third instruction.
    assert_eq!(cycles(wat, "-m gold", "4 4"), 4);
    assert_eq!(cycles(wat, "-m gold --disable defer-loads", "4 4"), 6);
    let scratch = Scratch::new();
    scratch.file("f.wat", wat);
    scratch.beltsim("run f.wat -m gold --entry f -- 4 4").exits(0).prints("16\n");
}

#[test]
fn several_exits_share_an_instruction() {
    let wat = r#"(module (func (export "f") (param i32 i32 i32) (result i32)
        (if (local.get 0) (then unreachable))
        (if (local.get 1) (then unreachable))
        (local.get 2)))"#;
    assert_eq!(cycles(wat, "-m gold --disable if-convert", "0 0 5"), 1);
    assert_eq!(cycles(wat, "-m gold --no-opt", "0 0 5"), 3);
}

#[test]
fn a_profile_corrects_a_wrong_guess() {
    // An equality with a constant is guessed to be rare, and here always holds.
    let wat = r#"(module (memory 1)
        (func (export "f") (param $n i32) (result i32) (local $sum i32)
          (loop $again
            (if (i32.eq (i32.or (i32.load (local.get $n)) (i32.const 5)) (i32.const 5))
              (then (local.set $sum (i32.add (local.get $sum) (local.get $n))))
              (else (local.set $sum (i32.xor (local.get $sum) (local.get $n)))))
            (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
          (local.get $sum)))"#;
    let guessed = cycles(wat, "-m gold --disable if-convert", "1000");
    let guided = cycles(wat, "-m gold --disable if-convert --profile-guided", "1000");
    // The path that is pipelined takes one instruction. The other waits for its load each time.
    assert!(guided < 1020 && guessed >= 3000, "{guided} with a profile, {guessed} without");
}
