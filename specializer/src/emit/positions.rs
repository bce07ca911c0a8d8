//! Replaying the belt, to turn each operand into its position.

use crate::schedule::{Ebb, Entry, Op, Schedule};
use crate::ssa::{Function, Value};
use beltsim_machine::conasm::{
    Arrival, Block, Instruction, Label, Name, Operand, Operation, Output, Param, Place,
};
use beltsim_machine::config::Machine;
use beltsim_machine::ops::{Action, Phase};
use cranelift_entity::{PrimaryMap, SecondaryMap};

pub fn resolve(
    schedule: Schedule,
    function: &Function,
    machine: &Machine,
) -> PrimaryMap<Label, Block> {
    let mut replay = Replay {
        schedule: &schedule,
        function,
        machine,
        inherited: SecondaryMap::new(),
        belt: Vec::new(),
        flights: Vec::new(),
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
    /// In the order in which they retire, with the instruction.
    flights: Vec<(usize, Value)>,
}

fn name(value: Value) -> Option<Name> {
    Some(Name::from_u32(value.as_u32()))
}

fn output(value: Value) -> Output {
    Output { register: None, name: name(value) }
}

impl Replay<'_> {
    fn block(&mut self, label: Label, block: &Ebb) -> Block {
        self.belt = match block.entry {
            Entry::Join => block.params.clone(),
            _ => std::mem::take(&mut self.inherited[label]),
        };
        self.flights =
            block.arrivals.iter().map(|&(value, due, _)| (due as usize, value)).collect();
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
        let in_phase = |phase| ops.iter().filter(move |op| op.action.phase() == phase);
        for op in in_phase(Phase::Reader) {
            operations.push(self.operation(op, &op.args));
            self.belt.extend(&op.results);
        }
        for op in in_phase(Phase::Op) {
            operations.push(self.operation(op, &op.args));
            let due = index + op.action.latency(self.machine) as usize - 1;
            let place = self.flights.partition_point(|&(other, _)| other <= due);
            self.flights.insert(place, (due, op.results[0]));
        }
        let retiring = self.flights.partition_point(|&(due, _)| due <= index);
        self.belt.extend(self.flights.drain(..retiring).map(|(_, value)| value));
        for op in in_phase(Phase::Call) {
            operations.push(self.operation(op, &op.args));
            self.belt.extend(&op.results);
        }
        operations.extend(in_phase(Phase::Pick).map(|op| self.operation(op, &op.args)));
        self.belt.extend(in_phase(Phase::Pick).flat_map(|op| &op.results));
        let mut rescued = None;
        for op in in_phase(Phase::Writer) {
            operations.push(self.writer(op, &mut rescued));
        }
        self.belt = rescued.unwrap_or_else(|| std::mem::take(&mut self.belt));
        self.belt.drain(..self.belt.len().saturating_sub(self.machine.operands()));
        Instruction { operations }
    }

    fn writer(&mut self, op: &Op, rescued: &mut Option<Vec<Value>>) -> Operation {
        if op.action == Action::Rescue {
            let values = rescued.insert(self.oldest_first(&op.args));
            let results = values.iter().copied().map(output).collect();
            return Operation { results, ..self.operation(op, values) };
        }
        let mut args = op.args.clone();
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
        let handed = op.handed.iter().map(|&value| {
            let index = self.flights.iter().position(|&(_, flying)| flying == value);
            let index = index.expect("a branch hands on only what is in flight");
            Operand { place: Place::InFlight(index as u16), name: name(value) }
        });
        Operation {
            action: op.action.clone(),
            operands: args.iter().map(|&value| self.operand(value)).chain(handed).collect(),
            results: op.results.iter().copied().map(output).collect(),
            note: op.note,
        }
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
        values.sort_by_key(|&value| std::cmp::Reverse(self.position(value)));
        values
    }
}
