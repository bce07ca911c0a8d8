//! Replaying the belt, to turn each operand into its position.

use crate::backend::code::{Ebb, Entry, Op, RetireQueue, Schedule, name};
use crate::ssa::{Function, Value, Values};
use crate::table::table;
use beltsim_machine::conasm::{
    Arrival, Block, Instruction, Label, Operand, Operation, Output, Param, Place,
};
use beltsim_machine::config::Machine;
use beltsim_machine::ops::{Action, Phase};
use cranelift_entity::{PrimaryMap, SecondaryMap};
use smallvec::SmallVec;

pub fn resolve(
    schedule: Schedule,
    function: &Function,
    machine: &Machine,
) -> PrimaryMap<Label, Block> {
    let mut replay = Replay {
        schedule: &schedule,
        function,
        machine,
        inherited: table(schedule.blocks.len()),
        belt: Vec::new(),
        flights: RetireQueue::default(),
    };
    schedule.blocks.iter().map(|(label, block)| replay.block(label, block)).collect()
}

struct Replay<'a> {
    schedule: &'a Schedule,
    function: &'a Function,
    machine: &'a Machine,
    /// The belt that each side block starts with.
    inherited: SecondaryMap<Label, Vec<Value>>,
    /// Oldest first.
    belt: Vec<Value>,
    flights: RetireQueue,
}

fn output(value: Value) -> Output {
    Output { register: None, name: name(value) }
}

impl Replay<'_> {
    fn block(&mut self, label: Label, block: &Ebb) -> Block {
        let found = if block.entry == Entry::Join { &block.params } else { &self.inherited[label] };
        self.belt.clone_from(found);
        self.flights.enter(block);
        let params = self.oldest_first(&block.params).into_iter().map(|value| Param {
            place: self.operand(value).place,
            ty: self.function.types[value],
            name: name(value),
        });
        let params = params.collect();
        let arrivals = block.arrivals.iter();
        let arrivals =
            arrivals.map(|&(v, due, pending)| Arrival { due, pending, result: output(v) });
        let instructions = block.instructions.iter().enumerate();
        let instructions = instructions.map(|(index, ops)| self.instruction(index, ops)).collect();
        Block { params, arrivals: arrivals.collect(), instructions, loop_note: block.loop_note }
    }

    /// The operations are in the order of their phases, with the exits last.
    fn instruction(&mut self, index: usize, ops: &[Op]) -> Instruction {
        let mut operations = Vec::with_capacity(ops.len());
        let mut rest = ops;
        let mut in_phase = |phase| {
            let count = rest.iter().take_while(|op| op.action.phase() == phase).count();
            rest.split_off(..count).unwrap_or_default()
        };
        for op in in_phase(Phase::Reader) {
            operations.push(self.operation(op, &op.args));
            self.belt.push(op.results[0]);
        }
        for op in in_phase(Phase::Op) {
            operations.push(self.operation(op, &op.args));
            self.flights.issue(op, index, self.machine);
        }
        self.belt.extend(self.flights.land(index));
        for op in in_phase(Phase::Call) {
            operations.push(self.operation(op, &op.args));
            self.belt.extend(&op.results);
        }
        let picks = in_phase(Phase::Pick);
        operations.extend(picks.iter().map(|op| self.operation(op, &op.args)));
        self.belt.extend(picks.iter().map(|op| op.results[0]));
        let mut rescued = None;
        for op in in_phase(Phase::Writer) {
            operations.push(self.writer(op, &mut rescued));
        }
        if let Some(rescued) = rescued {
            self.belt.clone_from(&rescued);
        }
        self.belt.drain(..self.belt.len().saturating_sub(self.machine.operands()));
        Instruction { operations }
    }

    fn writer(&mut self, op: &Op, rescued: &mut Option<Vec<Value>>) -> Operation {
        if op.action == Action::Rescue {
            let values = rescued.insert(self.oldest_first(&op.args));
            let results = values.iter().copied().map(output).collect();
            return Operation { results, ..self.operation(op, values) };
        }
        let mut args = Values::from_slice(&op.args);
        for &target in op.targets() {
            let block = &self.schedule.blocks[target];
            match block.entry {
                Entry::Join => {}
                Entry::Side => {
                    self.inherited[target] = rescued.as_ref().unwrap_or(&self.belt).clone()
                }
                Entry::CompactedSide => {
                    let values = self.oldest_first(&block.params);
                    let first = args.len() - values.len();
                    args[first..].copy_from_slice(&values);
                    self.inherited[target] = values;
                }
            }
        }
        self.operation(op, &args)
    }

    fn operation(&self, op: &Op, args: &[Value]) -> Operation {
        let (action, note) = (op.action.clone(), op.note);
        let mut operation =
            Operation { action, operands: SmallVec::new(), results: SmallVec::new(), note };
        operation.operands.reserve_exact(args.len() + op.handed.len());
        args.iter().for_each(|&value| operation.operands.push(self.operand(value)));
        op.handed.iter().for_each(|&value| operation.operands.push(self.flights.operand(value)));
        op.results.iter().for_each(|&value| operation.results.push(output(value)));
        operation
    }

    fn position(&self, value: Value) -> usize {
        let position = self.belt.iter().rev().position(|&dropped| dropped == value);
        position.expect("the scheduler keeps each operand on the belt")
    }

    fn operand(&self, value: Value) -> Operand {
        Operand { place: Place::Belt(self.position(value) as u16), name: name(value) }
    }

    fn oldest_first(&self, values: &[Value]) -> Vec<Value> {
        let mut values = values.to_vec();
        values.sort_by_cached_key(|&value| std::cmp::Reverse(self.position(value)));
        values
    }
}
