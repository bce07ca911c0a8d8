//! A function's operations sorted by phase, with what is static about each worked out once.

use super::value::Maker;
use crate::events::{Exit, Outline};
use crate::state::State;
use crate::trace::Producer;
use beltsim_machine::conasm::{Operation, Pending, Place};
use beltsim_machine::config::Machine;
use beltsim_machine::module::FunctionId;
use beltsim_machine::ops::{Action, Phase, Type};
use std::rc::Rc;

pub struct Function {
    pub outline: Rc<Outline>,
    /// Block by block, as the outline numbers them.
    pub instructions: Vec<Instruction>,
    /// Where each operation is written, by its number.
    pub producers: Vec<Producer>,
}

/// Each list is in written order.
#[derive(Default)]
pub struct Instruction {
    pub readers: Vec<Decoded>,
    pub ops: Vec<Decoded>,
    pub calls: Vec<Decoded>,
    pub picks: Vec<Decoded>,
    pub writers: Vec<Decoded>,
    pub exits: Vec<Decoded>,
}

pub struct Decoded {
    pub action: Action,
    /// What it reads, without the results in flight that a branch hands on.
    pub operands: Box<[Place]>,
    /// The positions of those among the results in flight.
    pub handed_on: Box<[u16]>,
    /// Where its results go on a register machine.
    pub registers: Box<[u16]>,
    /// In its instruction, as written.
    pub index: u32,
    pub maker: Maker,
    /// Of its result, in the op phase.
    pub ty: Type,
    pub latency: u32,
    /// Arithmetic that drops in this instruction, and so need not be kept in flight.
    pub is_quick: bool,
    /// For a spill or a fill, the index of its place in the frame.
    pub place: usize,
    /// For an exit, its index in the outline, by the entry of its table if it has one.
    pub exits: Box<[usize]>,
}

impl Function {
    pub fn decode(state: &mut State, function: FunctionId) -> Function {
        let (outline, program) = (state.recorder.outline(function), state.program);
        let code = program.module().bodies[function].code().expect("only code is decoded");
        let (mut instructions, mut producers) = (Vec::new(), Vec::new());
        for (label, block) in &code.blocks {
            for (instruction, written) in (0..).zip(&block.instructions) {
                let mut sorted = Instruction::default();
                for (index, operation) in (0..).zip(&written.operations) {
                    let (at, maker) = (
                        Producer { label, instruction, operation: index },
                        Maker::operation(producers.len()),
                    );
                    sorted.add(Decoded::new(operation, at, maker, &outline, program.machine()));
                    producers.push(at);
                }
                // Quick results drop last, which is their turn only if nothing else is as quick.
                if sorted.ops.iter().any(|op| op.latency == 1 && !op.is_quick) {
                    sorted.ops.iter_mut().for_each(|op| op.is_quick = false);
                }
                instructions.push(sorted);
            }
        }
        Function { outline, instructions, producers }
    }
}

impl Instruction {
    fn add(&mut self, op: Decoded) {
        let list = match op.action.phase() {
            Phase::Reader => &mut self.readers,
            Phase::Op => &mut self.ops,
            Phase::Call => &mut self.calls,
            Phase::Pick => &mut self.picks,
            Phase::Writer if op.action.is_exit() => &mut self.exits,
            Phase::Writer => &mut self.writers,
        };
        list.reserve_exact(1);
        list.push(op);
    }
}

impl Decoded {
    fn new(
        operation: &Operation,
        at: Producer,
        maker: Maker,
        outline: &Outline,
        machine: &Machine,
    ) -> Decoded {
        let (action, latency) = (&operation.action, operation.action.exposed_latency(machine));
        let (mut operands, mut handed_on) = (Vec::new(), Vec::new());
        for operand in &operation.operands {
            match operand.place {
                Place::InFlight(position) => handed_on.push(position),
                place => operands.push(place),
            }
        }
        let exit = |target| {
            outline.find(
                at.label,
                Exit { instruction: at.instruction, operation: at.operation, target },
            )
        };
        Decoded {
            action: action.clone(),
            operands: operands.into(),
            handed_on: handed_on.into(),
            registers: operation.results.iter().filter_map(|result| result.register).collect(),
            index: at.operation,
            maker,
            ty: Pending::of(action).map(Pending::ty).unwrap_or_default(),
            latency,
            is_quick: latency == 1 && matches!(action, Action::Alu { .. }),
            place: match *action {
                Action::Spill(place) | Action::Fill { from: place, .. } => {
                    outline.frame.index(place)
                }
                _ => 0,
            },
            exits: Exit::targets(action).map(exit).collect(),
        }
    }

    #[inline]
    pub fn register(&self) -> Option<u16> {
        self.registers.first().copied()
    }
}
