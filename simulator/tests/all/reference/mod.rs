//! The fast model of a dynamic core against a slow one that visits every cycle, on random programs.

mod core;
mod memory;
mod programs;

use crate::support::{invoke, load, preset};
use beltsim_machine::conasm::size::{block_bytes, function_bytes};
use beltsim_machine::conasm::{Operation, Place, Verified};
use beltsim_machine::ops::Action;
use beltsim_simulator::trace::{Content, Snapshot, Stage, Window};
use beltsim_simulator::{Choice, Host, Instance, Location, Options, Predictor};
use core::Executed;
use fastrand::Rng;
use std::ops::ControlFlow;

/// Where the program's memory lies, above that of the frames.
const MEMORY_START: u64 = (64 << 20) + (12 << 10);

/// Is wrong about one branch in eight, whatever that does.
struct Dice(Rng);

impl Predictor for Dice {
    fn learn(&mut self, _: Choice) -> bool {
        self.0.u8(..8) == 0
    }
}

fn operation(program: &Verified, at: Location) -> &Operation {
    &program.module().bodies[at.function].code().unwrap().blocks[at.label].instructions
        [at.instruction as usize]
        .operations[0]
}

/// Its address, and its size.
fn place_in_code(program: &Verified, at: Location) -> (u64, u32) {
    let (module, machine) = (program.module(), program.machine());
    let earlier = module
        .code()
        .filter(|&(id, _)| id < at.function)
        .map(|(_, code)| function_bytes(code, machine));
    let code = module.bodies[at.function].code().unwrap();
    let sizes = code.blocks.keys().flat_map(|label| {
        (0..)
            .zip(block_bytes(code, label, machine))
            .map(move |(index, bytes)| ((label, index), bytes))
    });
    let (before, rest): (Vec<_>, Vec<_>) =
        sizes.partition(|&(place, _)| place < (at.label, at.instruction));
    (
        earlier.sum::<u64>() + before.iter().map(|&(_, bytes)| u64::from(bytes)).sum::<u64>(),
        rest[0].1,
    )
}

/// The operations that the `step` engine runs, and the cycles that the fast model gives.
fn trace(program: &Verified, ideal: bool, seed: u64) -> (Vec<Executed>, u64) {
    let (mut executed, mut dice) = (Vec::<Executed>::new(), Dice(Rng::with_seed(seed)));
    let mut places = std::collections::HashMap::new();
    let observer = Box::new(|snapshot: &Snapshot| {
        let Operation { action, operands, results, .. } = operation(program, snapshot.location);
        let (address, bytes) = *places
            .entry(snapshot.location)
            .or_insert_with(|| place_in_code(program, snapshot.location));
        if bytes == 0 {
            return ControlFlow::Continue(());
        }
        if snapshot.stage == Stage::Op {
            let reads = operands.iter().map(|operand| {
                if let Place::Register(register) = operand.place {
                    register
                } else {
                    unreachable!()
                }
            });
            let mut op = Executed {
                action: action.clone(),
                code: address,
                reads: reads.collect(),
                writes: results.first().and_then(|result| result.register),
                ..Executed::blank()
            };
            // Only `main` saves any.
            let saved = |register: u16| 8 * u64::from(register - 19)..8 * u64::from(register - 18);
            match *action {
                Action::Save(register) => (op.reads, op.bytes) = (vec![register], saved(register)),
                Action::Restore(register) => {
                    (op.writes, op.bytes) = (Some(register), saved(register))
                }
                Action::Call(_) | Action::Return { .. } => {
                    (op.reads, op.writes, op.is_taken) = (Vec::new(), None, true)
                }
                Action::Branch { when: Some(_), .. } => {
                    op.is_mispredicted = dice.learn(Choice::default()) && !ideal;
                    if let Some(compare) = executed
                        .pop_if(|last| last.action.is_fusible() && last.writes == Some(op.reads[0]))
                    {
                        (op.reads, op.writes) = (compare.reads, compare.writes);
                    }
                }
                _ => {}
            }
            executed.push(op);
        }
        if let (
            Action::Load { access, address, .. } | Action::Store { access, address },
            Some(shown),
        ) = (action, snapshot.operations.first())
        {
            let parts: Vec<_> = shown
                .operands
                .iter()
                .map(|value| if let Content::Bits(bits) = value.content { bits as u32 } else { 0 })
                .chain([0, 0])
                .collect();
            let first = MEMORY_START + address.resolve(&parts);
            executed.last_mut().unwrap().bytes = first..first + u64::from(access.width.bytes());
        }
        if snapshot.taken {
            executed.last_mut().unwrap().is_taken = true;
        }
        ControlFlow::Continue(())
    });
    let start = || {
        let mut instance =
            Instance::new(program, &Options { ideal, ..Options::default() }, Host::default())
                .unwrap();
        instance.use_predictor(Box::new(Dice(Rng::with_seed(seed))));
        instance
    };
    let (mut traced, mut plain) = (start(), start());
    traced.observe(Window::default(), observer);
    for instance in [&mut traced, &mut plain] {
        invoke(instance, program, "main", &[]).unwrap();
    }
    assert_eq!(traced.profile(), plain.profile(), "a trace changes the counts");
    let cycles = plain.elapsed();
    drop((traced, plain));
    (executed, cycles)
}

#[test]
fn a_model_that_visits_every_cycle_agrees_with_the_fast_one() {
    let mut errors = Vec::new();
    for seed in 0..120 {
        let rng = &mut Rng::with_seed(seed);
        let name = ["inorder", "ooo", "ooo-wide"][seed as usize % 3];
        let changes = [
            "width=3",
            "window=24",
            "core.load_queue=6",
            "core.store_queue=4",
            "core.misses=3",
            "slots.exu=1",
            "l2=none",
            "latency.load=5",
            "l1d.bytes=8192",
        ];
        let changes: Vec<_> = changes.into_iter().filter(|_| rng.u8(..6) == 0).collect();
        let program = load(&programs::random(rng), &preset(name, &changes.join(" ")));
        for ideal in [true, false] {
            let (executed, fast) = trace(&program, ideal, seed);
            let slow = core::cycles(&executed, program.machine(), ideal);
            assert!(!ideal || fast == slow, "seed {seed}: {fast} and {slow} cycles");
            errors.extend((!ideal).then(|| (fast as f64 / slow as f64 - 1.0).abs()));
        }
    }
    // The fast model's caches change in program order, so a load never finds a line that a younger
    // one has brought, and the order in which misses start is approximated.
    let (mean, far) = (
        errors.iter().sum::<f64>() / errors.len() as f64,
        errors.iter().filter(|&&error| error > 0.02).count(),
    );
    assert!(mean < 0.005 && 20 * far <= errors.len(), "a mean error of {mean}, and {far} past 2%");
}
