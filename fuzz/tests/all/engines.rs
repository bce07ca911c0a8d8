//! The engines agree on random conAsm and machines: on results, stops, memory and every count.

use beltsim_fuzz::generate::{self, machines};
use beltsim_fuzz::{check, seeds};
use beltsim_machine::conasm::{self, Verified};
use beltsim_simulator::trace::{Snapshot, Stage, Window};
use beltsim_simulator::{Counts, Host, Instance, Options};
use fastrand::Rng;
use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};

const USUAL_SEEDS: u64 = 120;

fn program(rng: &mut Rng) -> Verified {
    let machine = machines::roomy(rng);
    conasm::verify(generate::conasm::module(rng, &machine), &machine).unwrap()
}

#[test]
fn the_engines_agree_on_random_programs() {
    let (mut endings, mut total) = (BTreeSet::new(), Counts::default());
    for seed in seeds(USUAL_SEEDS) {
        let rng = &mut Rng::with_seed(seed);
        let program = program(rng);
        let (outcomes, counts) = catch_unwind(AssertUnwindSafe(|| check::run_alike(&program, rng)))
            .unwrap_or_else(|_| panic!("seed {seed} fails:\n{}", conasm::print(program.module())));
        endings.extend(
            outcomes.into_iter().map(|outcome| outcome.err().map(|cause| cause.to_string())),
        );
        total += counts;
    }
    if seeds(USUAL_SEEDS).count() < USUAL_SEEDS as usize {
        return;
    }
    // The programs reach a return, the cycle limit, every trap but the exhausted stack, and every static stall.
    assert!(endings.len() >= 11, "{endings:?}");
    let is_dynamic = |cause| matches!(cause, "operands" | "units");
    assert!(
        total.stalls.by_cause().iter().all(|&(cause, cycles)| cycles > 0 || is_dynamic(cause)),
        "{total:?}"
    );
}

/// The engines derive their counts from one counter per exit. Here each instruction is counted.
#[test]
fn derived_counts_equal_those_of_a_trace() {
    let mut compared = 0;
    // Nothing is compiled here, so seeds are cheap.
    let seeds = seeds(4 * USUAL_SEEDS);
    for seed in seeds.clone() {
        let rng = &mut Rng::with_seed(seed);
        let program = program(rng);
        let (main, _) = program.module().code().next().unwrap();
        let arguments =
            generate::constants(&program.module().interface.signature_of(main).params, rng);
        let options = Options { ideal: rng.bool(), max_cycles: 2000, ..Options::default() };
        let mut traced = Counts::default();
        let mut instance = Instance::new(&program, &options, Host::default()).unwrap();
        let observer = Box::new(|snapshot: &Snapshot| {
            traced.stalls += snapshot.stalls;
            if snapshot.stage == Stage::Op {
                let at = snapshot.location;
                let block = &program.module().bodies[at.function].code().unwrap().blocks[at.label];
                traced.instructions += 1;
                traced.operations +=
                    block.instructions[at.instruction as usize].operations.len() as u64;
            }
            ControlFlow::Continue(())
        });
        instance.observe(Window::default(), observer);
        // A stage that stops is not shown.
        if instance.invoke(main, &arguments).is_ok() {
            let counts = instance.counts();
            drop(instance);
            let compare = |counts: Counts| (counts.instructions, counts.operations, counts.stalls);
            assert_eq!(compare(counts), compare(traced), "seed {seed}");
            compared += 1;
        }
    }
    assert!(compared * 20 > seeds.count(), "only {compared} runs returned, which proves little");
}
