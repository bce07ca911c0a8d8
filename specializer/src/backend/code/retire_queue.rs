//! Replaying the results in flight, to name those that a branch hands on.

use super::{Ebb, Op};
use crate::ssa::Value;
use beltsim_machine::conasm::{Name, Operand, Place};
use beltsim_machine::config::Machine;

/// A value's name in conAsm.
pub fn name(value: Value) -> Option<Name> {
    Some(Name::from_u32(value.as_u32()))
}

/// In the order in which they retire, each with its instruction.
#[derive(Default)]
pub struct RetireQueue(Vec<(usize, Value)>);

impl RetireQueue {
    pub fn enter(&mut self, block: &Ebb) {
        self.0.clear();
        self.0.extend(block.arrivals.iter().map(|&(value, due, _)| (due as usize, value)));
    }

    /// Adds an operation of the op phase of an instruction.
    pub fn issue(&mut self, op: &Op, index: usize, machine: &Machine) {
        let due = op.due(index, machine);
        self.0.insert(self.due_by(due), (due, op.results[0]));
    }

    /// Takes out the results that have dropped once an instruction's op phase is over.
    pub fn land(&mut self, index: usize) -> impl Iterator<Item = Value> {
        self.0.drain(..self.due_by(index)).map(|(_, value)| value)
    }

    pub fn operand(&self, value: Value) -> Operand {
        let index = self.0.iter().position(|&(_, flying)| flying == value);
        let index = index.expect("a branch hands on only what is in flight");
        Operand { place: Place::InFlight(index as u16), name: name(value) }
    }

    fn due_by(&self, index: usize) -> usize {
        self.0.iter().take_while(|&&(due, _)| due <= index).count()
    }
}
