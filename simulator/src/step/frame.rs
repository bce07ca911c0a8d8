//! What one call holds: its belt or registers, its results in flight and its storage.

use super::decode::Function;
use crate::state::{Site, Stack, Tag};
use beltsim_machine::conasm::{Label, Operand, Place};
use beltsim_machine::ops::{Access, Trap, Type};
use std::collections::VecDeque;
use std::rc::Rc;

#[derive(Clone, Copy, Debug, Default)]
pub struct Value {
    /// Meaningless under a tag.
    pub bits: u64,
    pub tag: Tag,
    pub ty: Type,
    /// For traces: a serial number from 1, and the operation that made it, counted from 1 too.
    pub id: u32,
    pub producer: u32,
}

/// A result on its way.
#[derive(Clone, Copy)]
pub struct Flight {
    /// It retires when its frame has issued this many instructions.
    pub due: u64,
    /// For a load, the bits are its address.
    pub value: Value,
    pub register: Option<u16>,
    pub work: Work,
    /// The cycle in which its data arrives from the caches.
    pub ready: u64,
}

/// What is left to do at retirement.
#[derive(Clone, Copy)]
pub enum Work {
    Nothing,
    Fault(Trap),
    Load { access: Access, speculative: bool },
}

/// The parts of a frame that own memory, which later frames reuse.
#[derive(Default)]
pub struct Values {
    /// The belt from `b0`, or the registers from `r0`.
    pub operands: VecDeque<Value>,
    /// In the order in which they retire.
    pub in_flight: VecDeque<Flight>,
    /// One for each place of the frame's layout.
    pub storage: Vec<Value>,
}

pub struct Frame<'a> {
    pub function: Rc<Function<'a>>,
    pub label: Label,
    /// The running instruction's index in its block, and in its function.
    pub instruction: u32,
    pub site: Site,
    /// How many calls of that instruction have returned.
    pub calls_done: usize,
    pub issued: u64,
    /// The cycles before that instruction issued, for traces.
    pub cycle: u64,
    pub stack: Stack,
    /// False during the warm-up for a measured function.
    pub counted: bool,
    pub belt_length: usize,
    pub values: Values,
}

impl Frame<'_> {
    #[inline]
    pub fn read(&self, operand: &Operand) -> Value {
        match operand.place {
            Place::Belt(index) | Place::Register(index) => self.values.operands[usize::from(index)],
            Place::InFlight(_) => unreachable!("a result in flight cannot be read"),
        }
    }

    /// Drops a result on the belt, or writes it to its register.
    #[inline]
    pub fn drop(&mut self, value: Value, register: Option<u16>) {
        let operands = &mut self.values.operands;
        if let Some(register) = register.map(usize::from) {
            if operands.len() <= register {
                operands.resize(register + 1, Value::default());
            }
            operands[register] = value;
        } else {
            if operands.len() == self.belt_length {
                operands.pop_back();
            }
            operands.push_front(value);
        }
    }

    /// Results that are due together retire in the order of their issue.
    #[inline]
    pub fn launch(&mut self, flight: Flight) {
        let in_flight = &mut self.values.in_flight;
        match in_flight.back() {
            Some(last) if last.due > flight.due => in_flight
                .insert(in_flight.partition_point(|earlier| earlier.due <= flight.due), flight),
            _ => in_flight.push_back(flight),
        }
    }

    #[inline]
    pub fn next_due(&mut self) -> Option<Flight> {
        self.values.in_flight.pop_front_if(|flight| flight.due == self.issued)
    }

    pub fn go_to(&mut self, label: Label, instruction: u32) {
        (self.label, self.instruction, self.calls_done) = (label, instruction, 0);
        self.site = self.function.outline.site(label, instruction);
    }
}
