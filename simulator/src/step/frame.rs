//! What one call holds: its belt or registers, its results in flight and its storage.

use super::decode::Function;
use super::operands::Operands;
use super::value::Value;
use crate::Location;
use crate::state::{Progress, Stack};
use beltsim_machine::conasm::Label;
use beltsim_machine::ops::{Access, Trap};
use std::rc::Rc;

/// A result on its way.
#[derive(Clone, Copy)]
pub struct Flight {
    /// It retires when its frame has issued this many instructions.
    pub due: u64,
    /// For a load, the bits are its address.
    pub value: Value,
    pub register: Option<u16>,
    pub work: Work,
}

/// What is left to do at retirement.
#[derive(Clone, Copy)]
pub enum Work {
    Nothing,
    Fault(Trap),
    Load { access: Access, speculative: bool },
}

pub struct Frame {
    pub function: Rc<Function>,
    pub label: Label,
    /// The running instruction, counted in the function.
    pub instruction: u32,
    /// How many calls of that instruction have returned.
    pub calls_done: usize,
    /// How many calls this visit to the block has begun.
    pub calls: u32,
    pub progress: Progress,
    pub issued: u64,
    /// The cycles before that instruction issued, for traces.
    pub cycle: u64,
    pub stack: Stack,
    pub operands: Operands,
    pub in_flight: InFlight,
    /// One for each place of the frame's layout.
    pub storage: Vec<Value>,
}

impl Frame {
    pub fn location(&self) -> Location {
        let outline = &self.function.outline;
        let instruction = self.instruction - outline.blocks[self.label].instructions.start;
        Location { function: outline.function, label: self.label, instruction }
    }
}

/// The results on their way, in the order in which they retire.
#[derive(Default)]
pub struct InFlight {
    flights: Vec<Flight>,
    /// How many of the first have retired. They are cleared away now and then.
    retired: usize,
}

impl InFlight {
    const RETIRED_AT_MOST: usize = 32;

    pub fn iter(&self) -> impl Iterator<Item = &Flight> {
        self.flights[self.retired..].iter()
    }

    /// Results that are due together retire in the order of their issue.
    #[inline]
    pub fn launch(&mut self, flight: Flight) {
        if self.retired > InFlight::RETIRED_AT_MOST {
            self.flights.drain(..std::mem::take(&mut self.retired));
        }
        let mut index = self.flights.len();
        self.flights.push(flight);
        while index > self.retired && self.flights[index - 1].due > flight.due {
            self.flights.swap(index - 1, index);
            index -= 1;
        }
    }

    #[inline]
    pub fn next_due(&mut self, issued: u64) -> Option<&Flight> {
        let flight = self.flights.get(self.retired).filter(|flight| flight.due == issued)?;
        self.retired += 1;
        Some(flight)
    }

    /// Discards all but those at these positions, which rise.
    #[inline]
    pub fn keep(&mut self, positions: &[u16]) {
        for (index, &position) in positions.iter().enumerate() {
            self.flights[index] = self.flights[self.retired + usize::from(position)];
        }
        self.flights.truncate(positions.len());
        self.retired = 0;
    }
}
