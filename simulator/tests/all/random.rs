//! The engines agree on random programs and machines: on results, stops, memory and every count.
//! `BELTSIM_SEEDS=0..100000` runs a longer campaign.

use crate::generator::{self, STORAGE_BYTES, one_of};
use crate::support::silver;
use beltsim_machine::conasm::{self, Verified};
use beltsim_machine::config::Machine;
use beltsim_machine::module::FunctionId;
use beltsim_machine::ops::Constant;
use beltsim_simulator::trace::{Stage, Window};
use beltsim_simulator::{Counts, Engine, Host, Instance, Options, Stop};
use fastrand::Rng;
use std::collections::BTreeSet;
use std::ops::{ControlFlow, Range};

const USUAL_SEEDS: u64 = 300;

fn seeds() -> Range<u64> {
    let Ok(range) = std::env::var("BELTSIM_SEEDS") else { return 0..USUAL_SEEDS };
    let (first, end) = range.split_once("..").expect("BELTSIM_SEEDS is a range such as 0..100");
    first.parse().unwrap()..end.parse().unwrap()
}

/// Wide, so that any instruction fits, and with parts so small that every kind of stall happens.
fn machine(rng: &mut Rng) -> Machine {
    let mut changes = format!(
        "{}={} scratchpad.bytes={STORAGE_BYTES}",
        one_of(rng, &["belt", "registers"]),
        rng.u32(4..14)
    );
    let mut choose = |keys: &[&str], values: &[u32]| {
        keys.iter().for_each(|key| changes += &format!(" {key}={}", one_of(rng, values)));
    };
    choose(&["slots.reader", "slots.exu", "slots.flow", "slots.pick", "slots.writer"], &[32]);
    choose(&["slots.multiply", "slots.memory", "slots.control"], &[32]);
    choose(&["retire_stations"], &[1024]);
    choose(&["latency.spill"], &[1]);
    choose(&["latency.alu", "latency.shift", "l1d.latency"], &[1, 1, 1, 2, 4]);
    choose(
        &[
            "latency.multiply",
            "latency.divide",
            "latency.float",
            "latency.float_divide",
            "latency.load",
        ],
        &[1, 2, 3],
    );
    choose(&["l1d.line", "l1i.line", "l2.line"], &[16, 32, 64]);
    choose(&["l1d.ways", "l1i.ways", "l2.ways"], &[1, 2, 3]);
    choose(&["l1d.bytes", "l1i.bytes", "l2.bytes"], &[384, 768, 6144]);
    choose(
        &["l2.latency", "memory.latency", "memory.bandwidth", "memory.queue", "spiller.bandwidth"],
        &[1, 3, 8, 20],
    );
    choose(&["predictor.entries"], &[1, 2, 7, 64]);
    choose(&["predictor.history", "predictor.return_stack", "predictor.penalty"], &[0, 1, 2, 16]);
    choose(&["spiller.bytes"], &[0, 200, 1000]);
    silver(&(changes + one_of(rng, &["", " l2=none"])))
}

struct Case {
    program: Verified,
    options: Options,
    calls: Vec<(FunctionId, Vec<Constant>)>,
}

impl Case {
    fn new(seed: u64) -> Case {
        let rng = &mut Rng::with_seed(seed);
        let machine = machine(rng);
        let module = generator::module(rng, &machine);
        let functions: Vec<_> = module.code().map(|(function, _)| function).collect();
        let calls = (0..12).map(|_| {
            let function = one_of(rng, &functions);
            let params = &module.interface.signature_of(function).params;
            (function, params.iter().map(|&ty| generator::constant(rng, ty)).collect())
        });
        let calls = calls.collect();
        let measure = rng.choice(functions).filter(|_| rng.u8(..6) == 0);
        let options = Options {
            ideal: rng.bool(),
            max_cycles: rng.u64(..2000),
            measure,
            ..Options::default()
        };
        let text = conasm::print(&module);
        let program = conasm::verify(module, &machine)
            .unwrap_or_else(|error| panic!("seed {seed}: {error}\n{text}"));
        Case { program, options, calls }
    }
}

#[test]
fn the_engines_agree_on_random_programs() {
    let (mut endings, mut total) = (BTreeSet::new(), Counts::default());
    for seed in seeds() {
        let Case { program, options, calls } = Case::new(seed);
        // So soon that `auto` compiles in the middle of these short runs, or never.
        let options = Options { compile_after: [0, 1, u32::MAX][seed as usize % 3], ..options };
        let mut instances = [Engine::Step, Engine::Jit, Engine::Auto].map(|engine| {
            Instance::new(&program, &Options { engine, ..options }, Host::default()).unwrap()
        });
        for (function, arguments) in &calls {
            let [step, jit, auto] = instances.each_mut().map(|instance| {
                let outcome = instance.invoke(*function, arguments);
                let globals: Vec<_> = program
                    .module()
                    .interface
                    .globals
                    .keys()
                    .map(|id| instance.global(id))
                    .collect();
                (outcome, globals, instance.counts())
            });
            let shown = || {
                format!(
                    "seed {seed}, {function} of {arguments:?}\n{}",
                    conasm::print(program.module())
                )
            };
            assert_eq!(step, jit, "{}", shown());
            assert_eq!(step, auto, "{}", shown());
            assert!(
                instances.iter().all(|each| each.memory() == instances[0].memory()),
                "memories differ: {}",
                shown()
            );
            endings.insert(jit.0.map_or_else(|stop: Stop| stop.to_string(), |_| "returned".into()));
        }
        assert!(
            instances.iter().all(|each| each.profile() == instances[0].profile()),
            "profiles differ: seed {seed}"
        );
        total += instances[0].counts();
    }
    assert_eq!(total.cycles, total.instructions + total.stalls.total());
    if seeds().count() < USUAL_SEEDS as usize {
        return;
    }
    // The programs reach a return, the cycle limit, every trap but the exhausted stack, and every stall.
    assert!(endings.len() >= 11, "{endings:?}");
    assert!(total.stalls.by_cause().iter().all(|&(_, cycles)| cycles > 0), "{total:?}");
}

/// The engines derive their counts from one counter per exit. Here each instruction is counted.
#[test]
fn derived_counts_equal_those_of_a_trace() {
    let mut compared = 0;
    for seed in seeds() {
        let Case { program, options, calls } = Case::new(seed);
        let mut traced = Counts::default();
        let mut instance =
            Instance::new(&program, &Options { measure: None, ..options }, Host::default())
                .unwrap();
        let observer = Box::new(|snapshot: &beltsim_simulator::trace::Snapshot| {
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
        if instance.invoke(calls[0].0, &calls[0].1).is_ok() {
            let counts = instance.counts();
            drop(instance);
            let compare = |counts: Counts| (counts.instructions, counts.operations, counts.stalls);
            assert_eq!(compare(counts), compare(traced), "seed {seed}");
            compared += 1;
        }
    }
    assert!(compared * 10 > seeds().count());
}
