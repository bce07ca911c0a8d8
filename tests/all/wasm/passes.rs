//! Each pass of the optimiser on a function that it is meant for.

use super::{Engines, compile};
use beltsim_machine::config::Machine;
use beltsim_machine::ops::{Action, Constant, Opcode, Trap, Type, Unit};
use beltsim_simulator::Cause;
use beltsim_specializer::ssa::{Block, Function, Inst};
use beltsim_specializer::{Options, Transform, opt, wasm};

/// A function `f` of three `i32` parameters, `$a`, `$b` and `$n`, with locals `$i` and `$x`.
fn module(body: &str) -> String {
    format!(
        r#"(module (memory 1) (data (i32.const 0) "\01\00\00\00\02\00\00\00\03\00\00\00\04")
             (func (export "f") (param $a i32) (param $b i32) (param $n i32) (result i32)
               (local $i i32) (local $x i32) {body}))"#
    )
}

fn tuned(text: &str, preset: &str, options: &Options) -> Function {
    let program = opt::optimize(&wasm::read(text.as_bytes(), &[]).unwrap(), options);
    let tuned = opt::tune(&program, &Machine::preset(preset).unwrap(), options);
    tuned.code().next().unwrap().1.clone()
}

fn count(function: &Function, test: impl Fn(&Inst) -> bool) -> usize {
    function.blocks.values().flat_map(|block| &block.insts).filter(|inst| test(inst)).count()
}

fn run(text: &str, preset: &str, options: &Options, args: [u32; 3]) -> (Result<u32, Cause>, u64) {
    let program = compile(text.as_bytes(), &Machine::preset(preset).unwrap(), options);
    let mut engines = Engines::new(&program, true);
    let outcome = engines.invoke("f", &args.map(|arg| Constant::new(Type::I32, arg.into())));
    (outcome.map(|results| results[0].bits as u32), engines.jit.counts().cycles)
}

/// The result is the expected one either way, and comes sooner with the transformation.
#[track_caller]
fn pays(transform: Transform, preset: &str, body: &str, args: [u32; 3], expected: u32) {
    let mut without = Options::default();
    without.disabled.insert(transform);
    let [on, off] = [Options::default(), without].map(|o| run(&module(body), preset, &o, args));
    assert_eq!((on.0, off.0), (Ok(expected), Ok(expected)));
    assert!(on.1 < off.1, "{} cycles with {transform}, and {} without", on.1, off.1);
}

const COUNT_DOWN: &str = "(br_if 0 (local.tee $n (i32.sub (local.get $n) (i32.const 1))))";

fn advance(local: &str, bytes: u32) -> String {
    format!("(local.set {local} (i32.add (local.get {local}) (i32.const {bytes})))")
}

#[test]
fn simplification_leaves_one_extending_load_and_one_sum() {
    let body = "(if (i32.eqz (i32.const 3)) (then unreachable))
        (i32.shr_s (i32.shl (i32.load8_u (local.get $a)) (i32.const 24)) (i32.const 24))
        (i32.add (i32.const 7)) (i32.sub (i32.const 2))
        (i32.or (i32.sub (i32.mul (local.get $b) (local.get $n)) (i32.mul (local.get $n) (local.get $b))))";
    let function = tuned(&module(body), "tin", &Options::default());
    assert_eq!(function.blocks.len(), 1);
    assert_eq!(count(&function, |inst| !matches!(inst.action, Action::Constant(_))), 2);
    pays(Transform::Simplify, "tin", body, [4, 5, 6], 7);
}

#[test]
fn a_long_chain_of_identities_does_not_exhaust_the_stack() {
    let link = "local.get $b local.get $a i32.const 1000 i32.or local.tee $a i32.store ";
    let text = module(&(link.repeat(20_000) + "local.get $a i32.const -1 i32.or"));
    let program = opt::optimize(&wasm::read(text.as_bytes(), &[]).unwrap(), &Options::default());
    assert_eq!(count(program.code().next().unwrap().1, Inst::is_access), 20_000);
}

#[test]
fn an_unused_load_stays_unless_it_cannot_trap() {
    for (address, loads) in [
        ("(local.get $a)", 1),
        ("(i32.const 65533)", 1),
        ("(i32.const 65532)", 0),
        ("offset=65277 (i32.and (local.get $a) (i32.const 255))", 0),
        ("offset=65278 (i32.and (local.get $a) (i32.const 255))", 1),
    ] {
        let text = module(&format!("(drop (i32.load {address})) (i32.const 0)"));
        assert_eq!(count(&tuned(&text, "tin", &Options::default()), Inst::is_access), loads);
    }
}

#[test]
fn a_store_is_forwarded_past_one_that_is_apart() {
    let body = "(i32.store16 (local.get $a) (local.get $b))
        (i32.store offset=2 (local.get $a) (local.get $n))
        (i32.load16_s (local.get $a))";
    pays(Transform::ForwardLoads, "silver", body, [16, 0x1_fffe, 9], -2i32 as u32);
}

#[test]
fn a_load_whose_offset_carries_it_past_the_address_space_is_not_forwarded() {
    let body = "(i32.store (i32.add (local.get $a) (i32.const 8)) (local.get $b))
        (i32.load offset=8 (local.get $a))";
    let outcome = run(&module(body), "gold", &Options::default(), [-4i32 as u32, 1, 0]).0;
    assert_eq!(outcome, Err(Cause::Trap(Trap::BadAddress)));
}

#[test]
fn a_sum_of_values_that_are_all_ready_becomes_a_tree() {
    let loads: String =
        (1..8).map(|n| format!("(i32.sub (i32.load8_u (i32.const {n})))")).collect();
    pays(Transform::Reassociate, "gold", &format!("(local.get $a) {loads}"), [10, 0, 0], 8);
}

#[test]
fn multiplication_by_nine_is_a_shift_and_a_sum() {
    pays(
        Transform::ReduceStrength,
        "gold",
        "(i32.mul (local.get $a) (i32.const 9))",
        [7, 0, 0],
        63,
    );
}

#[test]
fn pointers_that_advance_together_share_a_counter() {
    let (a, b) = (advance("$a", 4), advance("$b", 8));
    let body = format!(
        "(loop (i32.store (local.get $b) (i32.load (local.get $a))) {a} {b} {COUNT_DOWN})
         (i32.load offset=1016 (i32.const 0))"
    );
    let options = Options { disabled: [Transform::Unroll].into() };
    let function = tuned(&module(&body), "tin", &options);
    assert_eq!(function.blocks.values().map(|block| block.params.len()).nth(1), Some(2));
    assert_eq!(run(&module(&body), "tin", &options, [0, 1000, 4]).0, Ok(3));
}

#[test]
fn a_loop_tested_at_its_top_is_rotated() {
    let body = format!(
        "(block (loop (br_if 1 (i32.eqz (i32.load (local.get $a)))) {} (br 0))) (local.get $a)",
        advance("$a", 4)
    );
    let function = tuned(&module(&body), "tin", &Options::default());
    let repeats = |(id, block): (_, &Block)| {
        block.exit.edges().len() == 2 && block.exit.edges().iter().any(|edge| edge.target == id)
    };
    assert!(function.blocks.iter().any(repeats));
    assert_eq!(run(&module(&body), "tin", &Options::default(), [0; 3]).0, Ok(16));
}

#[test]
fn invariant_arithmetic_leaves_the_loop() {
    let body = format!(
        "(loop (local.set $x (i32.rotl (local.get $x)
           (i32.xor (i32.mul (local.get $a) (local.get $b)) (i32.const 1)))) {COUNT_DOWN})
         (local.get $x)"
    );
    pays(Transform::HoistInvariants, "tin", &body, [3, 5, 100], 0);
}

#[test]
fn a_long_counted_loop_is_unrolled_whatever_its_remainder() {
    for trips in 200..208 {
        let body = format!(
            "(local.set $n (i32.const {trips}))
             (loop (i32.store8 offset=100 (local.get $n) (local.get $a)) {COUNT_DOWN})
             (i32.add (i32.load offset=100 (local.get $n)) (i32.load offset=100 (local.get $b)))"
        );
        // Bytes 101 to 100 + trips are set.
        pays(Transform::Unroll, "tin", &body, [1, trips - 1, 0], 0x0101_0100 + 0x0101);
    }
}

#[test]
fn a_versioned_loop_is_right_at_every_distance() {
    let (a, b) = (advance("$a", 4), advance("$b", 4));
    let body = format!(
        "(loop (i32.store (local.get $b) (i32.add (i32.mul (i32.load (local.get $a)) (local.get $n)) (i32.const 1)))
           {a} {b} {COUNT_DOWN})
         (i32.load (i32.sub (local.get $b) (i32.const 4)))"
    );
    let program =
        compile(module(&body).as_bytes(), &Machine::preset("gold").unwrap(), &Options::default());
    assert_eq!(
        count(&tuned(&module(&body), "gold", &Options::default()), |i| i.stream.is_some()),
        2
    );
    for to in 85..130 {
        let mut words = [0u32; 200];
        for step in 0..40 {
            words[to + step] = words[100 + step].wrapping_mul(40 - step as u32).wrapping_add(1);
        }
        let args = [400, 4 * to as u64, 40].map(|arg| Constant::new(Type::I32, arg));
        let results = Engines::new(&program, true).invoke("f", &args).unwrap();
        assert_eq!(results[0].bits as u32, words[to + 39], "storing from word {to}");
    }
}

#[test]
fn a_converted_conditional_traps_and_stores_only_on_its_own_path() {
    for (arm, result) in [
        ("(local.set $x (i32.load (local.get $a)))", 2),
        ("(drop (i32.load (local.get $a)))", 0),
        ("(i32.store (i32.const 40) (i32.load (local.get $a)))", 2),
        ("(i32.store offset=36 (local.get $a) (local.get $n))", 5),
        ("(if (i32.load (local.get $a)) (then (local.set $x (i32.const 9))))", 9),
    ] {
        let text = module(&format!(
            "(if (local.get $n) (then {arm})) (i32.add (local.get $x) (i32.load (i32.const 40)))"
        ));
        assert_eq!(tuned(&text, "gold", &Options::default()).blocks.len(), 1, "{arm}");
        let outcome = |address, n| run(&text, "gold", &Options::default(), [address, 0, n]).0;
        assert_eq!(outcome(4, 5), Ok(result), "{arm}");
        assert_eq!((outcome(4, 0), outcome(1 << 20, 0)), (Ok(0), Ok(0)), "{arm}");
        assert_eq!(outcome(1 << 20, 5), Err(Cause::Trap(Trap::BadAddress)), "{arm}");
    }
}

#[test]
fn division_by_constants_needs_no_divider_and_agrees_with_it() {
    let mut rng = fastrand::Rng::with_seed(7);
    let operators = [
        (Opcode::DivS, "div_s"),
        (Opcode::DivU, "div_u"),
        (Opcode::RemS, "rem_s"),
        (Opcode::RemU, "rem_u"),
    ];
    for (ty, name) in [(Type::I32, "i32"), (Type::I64, "i64")] {
        let top = 1u64 << (ty.bits() - 1);
        let mut divisors = vec![2, 3, 7, 10, 14, 16, 641, 65_521, top - 1, top, top + 1];
        divisors.extend((0..8).map(|_| rng.u64(..top) >> rng.u32(..ty.bits() - 8) | 2));
        let negated: Vec<_> = divisors.iter().map(|d| ty.truncate(d.wrapping_neg())).collect();
        for (divisor, (opcode, operator)) in
            [divisors, negated].concat().into_iter().flat_map(|d| operators.map(|o| (d, o)))
        {
            let text = format!(
                "(module (func (export \"f\") (param {name}) (result {name})
                   ({name}.{operator} (local.get 0) ({name}.const {divisor}))))"
            );
            let divides = |inst: &Inst| inst.binary().is_some_and(|op| op.0.unit() == Unit::Divide);
            assert_eq!(count(&tuned(&text, "silver", &Options::default()), divides), 0);
            let program = compile(text.as_bytes(), &Machine::default(), &Options::default());
            let mut engines = Engines::new(&program, true);
            let last_multiples = [ty.truncate(u64::MAX), top].map(|x| x - x % divisor);
            for near in [0, divisor, top, rng.u64(..)].into_iter().chain(last_multiples) {
                for x in
                    [near.wrapping_sub(1), near, near.wrapping_add(1), !near, near.wrapping_neg()]
                {
                    let x = Constant::new(ty, x);
                    let expected = Constant::new(ty, opcode.on(ty).apply(x.bits, divisor).unwrap());
                    assert_eq!(engines.invoke("f", &[x]), Ok(vec![expected]), "{text} on {x:?}");
                }
            }
        }
    }
}

#[test]
fn loops_are_expected_to_repeat_and_faults_not_to_happen() {
    let body = format!("(loop (if (local.get $a) (then unreachable)) {COUNT_DOWN}) (local.get $b)");
    let function = tuned(&module(&body), "tin", &Options::no_opt());
    let branches = function.blocks.values().filter(|block| block.exit.edges().len() == 2);
    let taken: Vec<_> = branches.map(|block| block.exit.edges()[0].likelihood).collect();
    assert!(matches!(taken[..], [faults, repeats] if faults < 0.01 && repeats > 0.75), "{taken:?}");
}

#[test]
fn a_constant_trip_count_gives_the_exact_likelihood() {
    let body = format!("(local.set $n (i32.const 4)) (loop {COUNT_DOWN}) (local.get $n)");
    let function = tuned(&module(&body), "tin", &Options::default());
    let latch = function.blocks.values().find(|block| block.exit.edges().len() == 2).unwrap();
    assert_eq!(latch.exit.edges()[0].likelihood, 0.75);
}
