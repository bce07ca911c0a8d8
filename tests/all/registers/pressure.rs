//! `ssa-color` uses exactly as many registers as are ever live together. That number is worked out
//! here from the finished conAsm, by the rules of the machine.

use super::{machine, operations};
use beltsim_fuzz::generate::{self, machines};
use beltsim_fuzz::seeds;
use beltsim_machine::conasm::{self, Block, Code, Operation, Place};
use beltsim_machine::config::{Allocator, Machine};
use beltsim_machine::ops::{Action, Phase};
use beltsim_specializer::{Options, Transform, opt, specialize};
use fastrand::Rng;
use std::collections::BTreeSet;

type Registers = BTreeSet<u16>;

#[test]
fn coloring_takes_as_many_registers_as_the_peak_pressure() {
    // A pipelined loop writes one variable more than once, and so is not in SSA form.
    let options = Options { disabled: [Transform::Pipeline].into() };
    let mut peaks = BTreeSet::new();
    for seed in seeds(100) {
        let rng = &mut Rng::with_seed(seed);
        let program = opt::optimize(&generate::ssa::program(rng), &options);
        let registers = *rng.choice(&[4, 7, 16, 256, 256]).unwrap();
        let Machine { slots, latency, .. } = machines::varied(rng);
        let machine = Machine { slots, latency, ..machine("risc", registers, Allocator::SsaColor) };
        let verified = conasm::verify(specialize(&program, &machine, &options), &machine).unwrap();
        for (_, code) in verified.module().code() {
            let peak = code.blocks.values().map(|b| peak(code, b, &machine)).max().unwrap();
            assert_eq!(named(code).len().max(1), peak.max(1), "seed {seed}");
            peaks.insert(peak);
        }
    }
    assert!(peaks.len() >= 10, "only {peaks:?} were seen, which proves little");
}

fn register(place: Place) -> Option<u16> {
    if let Place::Register(register) = place { Some(register) } else { None }
}

fn read_by(op: &Operation) -> impl Iterator<Item = u16> {
    op.operands.iter().filter_map(|operand| register(operand.place))
}

fn written_by(op: &Operation) -> impl Iterator<Item = u16> {
    op.results.iter().filter_map(|result| result.register)
}

fn declared_by(block: &Block) -> Registers {
    block.params.iter().filter_map(|param| register(param.place)).collect()
}

fn named(code: &Code) -> Registers {
    operations(code)
        .flat_map(written_by)
        .chain(code.blocks.values().flat_map(declared_by))
        .collect()
}

enum Event {
    Read(Registers),
    Write(Registers),
}

struct Flight {
    due: usize,
    register: u16,
    /// A branch has handed it on, and it has been live since.
    is_live: bool,
}

fn peak(code: &Code, block: &Block, machine: &Machine) -> usize {
    let mut live = Registers::new();
    let mut peak = 0;
    for event in events(code, block, machine).into_iter().rev() {
        match event {
            Event::Read(registers) => live.extend(registers),
            Event::Write(registers) => {
                peak = peak.max(live.union(&registers).count());
                live.retain(|register| !registers.contains(register));
            }
        }
    }
    peak
}

fn events(code: &Code, block: &Block, machine: &Machine) -> Vec<Event> {
    let arrivals = block.arrivals.iter().map(|arrival| Flight {
        due: arrival.due as usize,
        register: arrival.result.register.unwrap(),
        is_live: true,
    });
    let mut flights: Vec<Flight> = arrivals.collect();
    let mut events = vec![Event::Write(declared_by(block))];
    for (now, instruction) in block.instructions.iter().enumerate() {
        let of = |phase| instruction.operations.iter().filter(move |op| op.action.phase() == phase);
        let reads = |phase| Event::Read(of(phase).flat_map(read_by).collect());
        let writes = |phase| Event::Write(of(phase).flat_map(written_by).collect());
        events.extend([reads(Phase::Reader), writes(Phase::Reader), reads(Phase::Op)]);
        for op in of(Phase::Op) {
            let due = now + op.action.latency(machine) as usize - 1;
            flights.extend(written_by(op).map(|register| Flight { due, register, is_live: false }));
        }
        flights.sort_by_key(|flight| flight.due);
        let landing: Vec<_> = flights.extract_if(.., |flight| flight.due == now).collect();
        let those = |live| landing.iter().filter(move |f| f.is_live == live).map(|f| f.register);
        events.extend([Event::Write(those(false).collect()), Event::Read(those(true).collect())]);
        for call in of(Phase::Call) {
            events.push(Event::Read(read_by(call).collect()));
            events.push(Event::Write(written_by(call).collect()));
        }
        events.extend([reads(Phase::Pick), writes(Phase::Pick)]);
        for op in of(Phase::Writer) {
            let mut needed = passed_by(code, op);
            for operand in &op.operands {
                let Place::InFlight(index) = operand.place else { continue };
                let flight = &mut flights[usize::from(index)];
                if !std::mem::replace(&mut flight.is_live, true) {
                    events.push(Event::Write([flight.register].into()));
                }
                needed.insert(flight.register);
            }
            events.push(Event::Read(read_by(op).chain(needed).collect()));
        }
    }
    events
}

/// The registers that a branch leaves as they are for its labels.
fn passed_by(code: &Code, op: &Operation) -> Registers {
    let targets = match &op.action {
        Action::Branch { target, .. } => std::slice::from_ref(target),
        Action::Table(targets) => targets,
        _ => &[],
    };
    let declared = targets.iter().flat_map(|&target| declared_by(&code.blocks[target]));
    declared.filter(|&register| written_by(op).all(|moved| moved != register)).collect()
}
