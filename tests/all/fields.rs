//! No field of a machine is silently ignored: each one changes the counts of a program.

use crate::support::Scratch;
use beltsim::{Counts, Machine, Program, ProgramSpec, RunOptions, Target};

/// A little of everything: each unit on the critical path, many live values, several picks and
/// branches at once, values that meet at joins, a pattern to predict, deep recursion, and a walk
/// over memory.
fn program() -> String {
    let each = |text: &str| (0..12).map(|k| text.replace('#', &k.to_string())).collect::<String>();
    let (locals, loads) =
        (each("(local $v# i32)"), each("(local.set $v# (i32.load offset=#00 (local.get $at)))"));
    let picks = each("(local.set $v# (select (local.get $v#) (i32.const 1#) (local.get $x)))");
    let products = each("(local.set $v# (i32.mul (local.get $v#) (local.get $at)))");
    let stores = each("(i32.store offset=#52 (local.get $at) (local.get $v#))");
    format!(
        r#"(module (memory 1)
        (func $deep (param $n i32) (result i32)
          (if (i32.eqz (local.get $n)) (then (return (i32.const 1))))
          (i32.rem_u (i32.const 1000) (i32.or (local.get $n) (call $deep (i32.sub (local.get $n) (i32.const 1))))))
        (func $units (param $x i32) (result i32)
          (i32.trunc_sat_f32_s (f32.sqrt (f32.convert_i32_s
            (i32.xor (i32.const 200) (i32.mul (local.get $x) (i32.shr_u (i32.and (local.get $x) (i32.const -100)) (local.get $x))))))))
        (func $wide (param $at i32) (param $x i32) {locals} {loads} {picks}
          (drop (call $units (local.get $x))) {products} {stores})
        (func $joins (param $a i32) (param $b i32) (param $c i32) (result i32)
          (loop $again
            (if (i32.and (local.get $a) (i32.const 1))
              (then (local.set $c (call $units (local.get $b))))
              (else (local.set $b (call $units (i32.add (local.get $c) (local.get $a))))))
            (local.get $b) (local.set $b (local.get $c)) (local.set $c)
            (br_if $again (local.tee $a (i32.sub (local.get $a) (i32.const 1)))))
          (i32.sub (local.get $b) (local.get $c)))
        (func (export "_start") (local $i i32)
          (drop (call $joins (i32.const 9) (i32.const 2) (i32.const 3)))
          (drop (call $deep (i32.const 100)))
          (loop $again
            (if (i32.and (local.get $i) (i32.const 2)) (then (drop (call $deep (i32.const 2)))))
            (call $wide (i32.and (i32.mul (local.get $i) (i32.const 424)) (i32.const 8191)) (local.get $i))
            (br_if $again (i32.ne (i32.const 100) (local.tee $i (i32.add (local.get $i) (i32.const 1))))))))"#
    )
}

/// Silver with these changes, unless that machine is impossible.
fn machine<'a>(changes: impl IntoIterator<Item = (&'a str, &'a str)>) -> Option<Machine> {
    let mut machine = Machine::default();
    changes.into_iter().try_for_each(|(key, value)| machine.set(key, value)).ok()?;
    machine.validate().ok().map(|()| machine)
}

#[test]
fn every_field_of_a_machine_changes_the_counts_of_a_program() {
    let scratch = Scratch::new();
    let program = Program::load(&ProgramSpec::new(scratch.file("all.wat", program()))).unwrap();
    let counts = |machine| -> Counts {
        let target = Target { machine, ..Target::default() };
        program.simulate(&target, &RunOptions::default()).unwrap().totals.counts
    };
    let small_caches =
        [("l1d.bytes", "1024"), ("l1i.bytes", "256"), ("l1i.ways", "2"), ("l2.bytes", "4096")];
    let kinds: [&[_]; _] = [
        &[("belt", "16")],
        &[("belt", "8")],
        &[("registers", "6")],
        &[("registers", "32"), ("window", "128")],
    ];
    let bases = kinds.map(|kind| {
        let changes: Vec<_> = small_caches.iter().chain(kind).copied().collect();
        (counts(machine(changes.clone()).unwrap()), changes)
    });
    let matters = |key: &str| {
        bases.iter().any(|(before, changes)| {
            let values = ["1", "12", "32", "8192", "reverse-scan", "in-order"].into_iter();
            let mut changed =
                values.filter_map(|value| machine(changes.iter().copied().chain([(key, value)])));
            changed.any(|machine| counts(machine) != *before)
        })
    };
    let ignored: Vec<_> = Machine::keys().into_iter().filter(|key| !matters(key)).collect();
    assert_eq!(ignored, ["clock.mhz"], "only the time that a program reads depends on that");
}
