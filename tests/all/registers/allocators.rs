//! Small programs whose best allocation can be worked out by hand.

use super::{ALLOCATORS, compile, first_function, machine, operations};
use crate::wasm::Engines;
use beltsim::{Counts, Program, ProgramSpec, RunOptions, Target};
use beltsim_machine::conasm::{Pipelining, Verified};
use beltsim_machine::ops::{Action, Constant, Trap, Type};
use beltsim_specializer::{Options, Transform};
use std::collections::BTreeSet;

/// The results and the ideal counts of `f`.
fn run(program: &Verified, arguments: &[u64]) -> (Vec<u64>, Counts) {
    let arguments: Vec<_> = arguments.iter().map(|&bits| Constant::new(Type::I32, bits)).collect();
    let mut engines = Engines::new(program, true);
    let results = engines.invoke("f", &arguments).unwrap();
    (results.iter().map(|result| result.bits).collect(), engines.jit.counts())
}

fn without(transform: Transform) -> Options {
    Options { disabled: [transform].into() }
}

#[test]
fn the_five_temporaries_take_two_registers() {
    let text = "define function @f w (in w %b, in w %c) {
        %t1 = call w(@a, in w %b, in w %c);
        %t2 = call w(@d, in w %t1);
        %t3 = call w(@e, in w %t1);
        %t4 = call w(@k, in w %t2);
        %t5 = call w(@g, in w %t4);
        retn(%t5);
    }";
    for (preset, allocator) in ["risc", "vliw"].into_iter().flat_map(|p| ALLOCATORS.map(|a| (p, a)))
    {
        let program = compile(text, &machine(preset, 32, allocator), &Options::default());
        let results: Vec<_> =
            operations(first_function(&program)).flat_map(|op| &op.results).collect();
        let registers: BTreeSet<_> = results.iter().map(|result| result.register).collect();
        assert_eq!((results.len(), registers.len()), (5, 2), "{preset} {allocator}");
    }
}

#[test]
fn the_reverse_scan_drops_what_nothing_reads_unless_it_can_fault() {
    let text = "define function @f w (in w %a, in w %b) {
        %feeds_dead = add(%a, %b);
        %dead = xor(%feeds_dead, %b);
        %faults = divu(%a, %b);
        %kept = sub(%a, %b);
        retn(%kept);
    }";
    let arithmetic = ALLOCATORS.map(|allocator| {
        let program = compile(text, &machine("risc", 32, allocator), &Options::no_opt());
        assert_eq!(run(&program, &[9, 4]).0, [5]);
        let all = operations(first_function(&program));
        all.filter(|op| matches!(op.action, Action::Alu { .. })).count()
    });
    assert_eq!(arithmetic, [2, 4]);
}

/// Nine results are live at once, and 19 operations need the one flow slot.
#[test]
fn the_saturation_test_spills_only_the_values_that_do_not_fit() {
    let program = Program::load(&ProgramSpec::new("saturation")).unwrap();
    for allocator in ALLOCATORS {
        for (registers, excess) in [(9, 0), (8, 1), (6, 3)] {
            let target =
                Target { machine: machine("risc", registers, allocator), ..Target::default() };
            let ideal = RunOptions { ideal: true, ..RunOptions::default() };
            let Counts { cycles, spills, fills, rescues, moves, .. } =
                program.simulate(&target, &ideal).unwrap().totals.counts;
            assert_eq!([cycles, spills, fills, rescues, moves], [19, excess, excess, 0, 0]);
        }
    }
}

#[test]
fn a_value_that_is_needed_only_after_a_full_loop_waits_outside_it() {
    let text = "define function @f w (in w %n, in w %later) {
        label $entry:
            br($loop(%n, 1, 2, 3, 4));
        label $loop(%i, %a, %b, %c, %d):
            %a2 = add(%a, %i);
            %b2 = xor(%b, %a2);
            %c2 = add(%c, %b2);
            %d2 = xor(%d, %c2);
            %next = sub(%i, 1);
            brtr(%next, $loop(%next, %a2, %b2, %c2, %d2) 0.9, $done);
        label $done:
            %result = add(%d2, %later);
            retn(%result);
    }";
    let [mut a, mut b, mut c, mut d] = [1, 2, 3, 4];
    for i in (1..=100).rev() {
        a += i;
        b ^= a;
        c += b;
        d ^= c;
    }
    for allocator in ALLOCATORS {
        let program = compile(text, &machine("risc", 6, allocator), &Options::no_opt());
        let (results, counts) = run(&program, &[100, 7]);
        assert_eq!((results, counts.spills, counts.fills), (vec![d + 7], 1, 1), "{allocator}");
    }
}

/// A loop that passes each of `count` values on to its neighbour, the first to the last.
fn rotation(count: usize) -> String {
    let list = |name: &dyn Fn(usize) -> String| (0..count).map(name).collect::<Vec<_>>().join(", ");
    let (firsts, params) = (list(&|i| (i + 10).to_string()), list(&|i| format!("%v{i}")));
    let (passed, types) = (list(&|i| format!("%v{}", (i + 1) % count)), list(&|_| "w".into()));
    format!(
        "define function @f ({types}) (in w %n) {{
        label $entry:
            br($loop(%n, {firsts}));
        label $loop(%i, {params}):
            %next = sub(%i, 1);
            brtr(%i, $loop(%next, {passed}) 0.9, $done);
        label $done:
            retn({params});
        }}"
    )
}

#[test]
fn a_cycle_of_phis_is_one_parallel_move() {
    for allocator in ALLOCATORS {
        let program = compile(&rotation(3), &machine("vliw", 32, allocator), &Options::no_opt());
        let [(_, short), (results, long)] = [1, 101].map(|laps| run(&program, &[laps]));
        assert_eq!(results, [12, 10, 11]);
        assert_eq!(long.cycles - short.cycles, 100, "{allocator}");
        // The branch reads the old count after the new one is written, so that moves too.
        assert_eq!(long.branch_values - short.branch_values, 400, "{allocator}");
    }
}

#[test]
fn a_cycle_of_phis_that_is_longer_than_the_register_file_goes_through_memory() {
    for (allocator, bytes) in ALLOCATORS.into_iter().flat_map(|a| [(a, 0), (a, 128)]) {
        let mut machine = machine("risc", 4, allocator);
        (machine.scratchpad.bytes, machine.slots.reader, machine.slots.writer) = (bytes, 1, 1);
        let program = compile(&rotation(7), &machine, &Options::default());
        assert_eq!(run(&program, &[10]).0, [13, 14, 15, 16, 10, 11, 12]);
    }
}

/// Returns the first byte from `%start` on that is not zero, after some slow arithmetic.
const SKIP_ZEROS: &str = r#"memory 1; data 40 "x";
    define function @f w (in w %start) {
    label $entry:
        br($loop(%start));
    label $loop(%p):
        %byte = load8u([%p]);
        %next = add(%p, 1);
        brfl(%byte, $loop(%next) 0.95, $done);
    label $done:
        %slow = mul(%next, %start);
        %result = add(%slow, %byte);
        retn(%result);
    }"#;

#[test]
fn a_pipelined_loop_is_not_unrolled_and_its_last_result_outlives_those_in_flight() {
    for allocator in ALLOCATORS {
        let machine = machine("vliw", 32, allocator);
        let program = compile(SKIP_ZEROS, &machine, &without(Transform::Unroll));
        let mut notes =
            first_function(&program).blocks.values().filter_map(|block| block.loop_note);
        assert!(notes.any(|note| note.pipelining == Pipelining::Pipelined));
        let [(_, short), (results, long)] = [32, 2].map(|start| run(&program, &[start]));
        assert_eq!(results, [41 * 2 + u64::from(b'x')]);
        assert_eq!((long.cycles - short.cycles, long.moves), (30, 1), "{allocator}");
    }
}

#[test]
fn a_counted_loop_moves_nothing() {
    let text = "define function @f w (in w %n, in w %step) {
        label $entry:
            br($loop(%n, 0));
        label $loop(%i, %sum):
            %odd = and(%i, 1);
            brtr(%odd, $add, $latch(%sum));
        label $add:
            %more = add(%sum, %step);
            br($latch(%more));
        label $latch(%total):
            %next = sub(%i, 1);
            brtr(%next, $loop(%next, %total) 0.9, $done);
        label $done:
            retn(%total);
    }";
    for allocator in ALLOCATORS {
        let program = compile(text, &machine("risc", 32, allocator), &Options::no_opt());
        let [(_, short), (results, long)] = [2, 100].map(|n| run(&program, &[n, 3]));
        assert_eq!((results, long.branch_values), (vec![150], short.branch_values), "{allocator}");
    }
}

#[test]
fn a_loop_whose_arrivals_cannot_keep_their_registers_is_planned_again() {
    let mut options = Options::default();
    options.disabled.extend([Transform::FoldAddresses, Transform::Unroll]);
    let outcomes = ALLOCATORS.map(|allocator| {
        let mut machine = machine("gold", 6, allocator);
        let slots = [("reader", 32), ("flow", 2), ("pick", 1), ("writer", 1), ("multiply", 7)];
        for (kind, count) in slots {
            machine.set(&format!("slots.{kind}"), &count.to_string()).unwrap();
        }
        (machine.latency.alu, machine.latency.load, machine.latency.spill) = (3, 6, 1);
        let code = compile(include_str!("arrivals.genasm"), &machine, &options);
        let interface = &code.module().interface;
        let params = &interface.signature_of(interface.find("kernel").unwrap()).params;
        let zeros: Vec<_> = params.iter().map(|&ty| Constant::new(ty, 0)).collect();
        Engines::new(&code, true).invoke("kernel", &zeros)
    });
    // wasmtime traps in the same way on the module that this was made from.
    assert_eq!(outcomes, [(); 2].map(|()| Err(Trap::BadAddress.into())));
}
