//! The bundled workloads on register machines: they are right, and no straw man for the belt.

use super::{ALLOCATORS, is_campaign, machine};
use beltsim::{Counts, Ending, Engine, Machine, Program, ProgramSpec, RunOptions, Streams, Target};
use rayon::prelude::*;

fn programs() -> Vec<Program> {
    let load = |name: &str| Program::load(&ProgramSpec::new(name)).unwrap();
    beltsim::workloads().par_iter().map(|workload| load(&workload.name)).collect()
}

/// What a program prints and returns, and its counts. The engines must agree on all of it.
fn run(program: &Program, machine: &Machine, engines: &[Engine]) -> ((Ending, Vec<u8>), Counts) {
    let target = Target { machine: machine.clone(), ..Target::default() };
    let code = program.specialize(&target).unwrap();
    let mut outcomes = engines.iter().map(|&engine| {
        let mut output = Vec::new();
        let streams = Streams { stdout: Box::new(&mut output), ..program.quiet_streams() };
        let options = RunOptions { ideal: true, engine, ..RunOptions::default() };
        let run = program.run(&code, &options, streams).unwrap();
        ((run.ending, output), run.totals.counts)
    });
    let first = outcomes.next().unwrap();
    outcomes.for_each(|other| assert_eq!(other, first));
    first
}

#[test]
fn the_suite_computes_on_4_to_256_registers_what_it_does_on_a_belt() {
    let sizes = [("risc", 4), ("vliw", 5), ("gold", 12), ("risc", 32), ("gold", 256)];
    programs().par_iter().enumerate().for_each(|(index, program)| {
        let (expected, _) = run(program, &Machine::default(), &[Engine::Jit]);
        assert!(matches!(expected.0, Ending::Finished { .. }));
        // Each program takes one size with each allocator, unless a long campaign is asked for.
        let count = if is_campaign() { sizes.len() } else { 1 };
        for (allocator, offset) in ALLOCATORS.into_iter().zip([0, 2]) {
            for &(preset, registers) in sizes.iter().cycle().skip(index + offset).take(count) {
                let machine = machine(preset, registers, allocator);
                let (found, _) = run(program, &machine, &[Engine::Jit, Engine::Step]);
                assert_eq!(found, expected, "{preset} with {registers} registers by {allocator}");
            }
        }
    });
}

#[test]
fn registers_are_no_straw_man() {
    let programs = programs();
    let counts = |machine: &Machine| -> Vec<Counts> {
        programs.par_iter().map(|program| run(program, machine, &[Engine::Jit]).1).collect()
    };
    let belt = counts(&Machine { belt: Some(256), ..Machine::default() });
    for allocator in ALLOCATORS {
        let plenty = counts(&machine("vliw", 256, allocator));
        let ratios = plenty.iter().zip(&belt).map(|(r, b)| r.cycles as f64 / b.cycles as f64);
        let mean = (ratios.map(f64::ln).sum::<f64>() / belt.len() as f64).exp();
        assert!(mean < 1.02, "{allocator} takes {mean} times the cycles of a belt");

        let usual = counts(&machine("vliw", 32, allocator));
        let spill_code: u64 = usual.iter().map(|counts| counts.spills + counts.fills).sum();
        let operations: u64 = usual.iter().map(|counts| counts.operations).sum();
        assert!(spill_code * 50 < operations, "{allocator}: {spill_code} of {operations}");
    }
}
