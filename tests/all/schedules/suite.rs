//! The quality of the schedules over the whole workload suite.

use super::target;
use beltsim::machine::conasm::Pipelining;
use beltsim::{Counts, Program, ProgramSpec, RunOptions, Target, workloads};
use rayon::prelude::*;

/// Executed instructions over their bound, and the instructions of call-free inner loops without
/// inner branches: all of them, and those of loops that run at their minimum interval.
fn measure(name: &str, preset: &str) -> (f64, [u64; 2]) {
    let program = Program::load(&ProgramSpec::new(name)).unwrap();
    let code = program.specialize(&target(preset)).unwrap();
    let ideal = RunOptions { ideal: true, ..RunOptions::default() };
    let run = program.run(&code, &ideal, program.quiet_streams()).unwrap();
    let mut loops = [0; 2];
    for function in &run.profile.functions {
        let blocks = &code.module().bodies[function.function].code().unwrap().blocks;
        for (block, profile) in blocks.values().zip(function.blocks.values()) {
            for exit in &profile.exits {
                let bound = exit.bound.expect("every exit has a bound").instructions;
                assert!(bound <= exit.instruction + 1, "{name} on {preset} beats a lower bound");
            }
            let Some(note) = block.loop_note else { continue };
            if !matches!(note.pipelining, Pipelining::HasCall | Pipelining::HasBranches) {
                let executed = profile.total().instructions;
                loops[0] += executed;
                loops[1] += executed * u64::from(note.interval <= note.minimum.instructions);
            }
        }
    }
    (run.totals.counts.instructions as f64 / run.totals.bound as f64, loops)
}

#[test]
fn the_suite_runs_close_to_its_bound() {
    for (preset, allowed) in [("tin", 1.15), ("silver", 1.05), ("gold", 1.05)] {
        let suite = workloads();
        let all: Vec<_> =
            suite.par_iter().map(|workload| measure(&workload.name, preset)).collect();
        let ratio = (all.iter().map(|(ratio, _)| ratio.ln()).sum::<f64>() / all.len() as f64).exp();
        let total = |index: usize| all.iter().map(|(_, loops)| loops[index]).sum::<u64>() as f64;
        let at_minimum = total(1) / total(0);
        println!("{preset}: {ratio:.3} times the bound; {at_minimum:.3} of loops at their minimum");
        assert!(ratio <= allowed, "{preset} runs at {ratio} times its bound");
        assert!(preset != "gold" || at_minimum >= 0.9, "{at_minimum} of loops at their minimum");
    }
}

fn counts(name: &str, machine: &str) -> Counts {
    let (program, target) = (Program::load(&ProgramSpec::new(name)).unwrap(), target(machine));
    let code = program.specialize(&target).unwrap();
    let ideal = RunOptions { ideal: true, ..RunOptions::default() };
    program.run(&code, &ideal, program.quiet_streams()).unwrap().totals.counts
}

#[test]
fn a_belt_with_room_for_everything_hardly_spills() {
    for name in ["diff", "lz", "regex"] {
        let Counts { spills, fills, operations, .. } = counts(name, "silver belt=256");
        assert!((spills + fills) * 200 < operations, "{name}: {spills} + {fills} of {operations}");
    }
}

#[test]
fn a_wide_machine_that_overruns_a_short_belt_is_not_left_to_the_last_resort() {
    let [narrow, wide] =
        ["silver belt=4", "gold belt=4"].map(|machine| counts("ray", machine).cycles);
    assert!(wide * 4 < narrow * 5, "{wide} cycles on gold, and {narrow} on silver");
}

#[test]
fn loops_that_overflow_a_small_scratchpad_are_no_slower_than_with_none() {
    let cycles = |bytes| counts("matrix", &format!("silver scratchpad.bytes={bytes}")).cycles;
    let none = cycles(0);
    for bytes in [16, 32] {
        assert!(cycles(bytes) * 100 <= none * 101, "{} with {bytes}, and {none}", cycles(bytes));
    }
}

/// Each checks its own result against a native build's.
#[test]
fn the_large_workloads_run_and_outgrow_the_caches() {
    for workload in beltsim::all_workloads().iter().filter(|workload| workload.large) {
        let program = Program::load(&ProgramSpec::new(&workload.name)).unwrap();
        let run = program.simulate(&Target::default(), &RunOptions::default()).unwrap();
        assert!(
            matches!(run.ending, beltsim::Ending::Finished { status: 0, .. }),
            "{}",
            run.ending
        );
        let caches = run.totals.counts.caches;
        match workload.kind {
            beltsim::Kind::Fetch => assert!(caches.code_misses * 4 > caches.code_accesses),
            beltsim::Kind::Memory => {
                assert!(caches.l2_misses * 64 > 20_000_000, "{}", workload.name)
            }
            _ => {}
        }
    }
}
