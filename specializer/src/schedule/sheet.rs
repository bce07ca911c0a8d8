//! The instructions of the block being scheduled, with the last few that lead to it.

use super::code::Op;
use super::usage::{Cost, Usage};

/// An instruction's distance from the root of its tree of blocks.
pub type Time = u32;

/// Spills and rescues drop nothing new, so they can still be written into past instructions.
#[derive(Clone)]
pub struct Sheet {
    /// The block's first instruction. Those before it belong to its ancestors.
    pub start: Time,
    /// The earliest instruction that can still be written.
    pub first: Time,
    /// The instructions before this one run much more often than the current one.
    pub cooler_from: Time,
    /// In written order within each instruction.
    pub ops: Vec<(Time, Op)>,
    usage: Vec<Usage>,
    capacity: Usage,
}

impl Sheet {
    pub fn new(start: Time, mut history: Vec<Usage>, capacity: Usage) -> Sheet {
        let first = start - history.len() as Time;
        history.push(Usage::default());
        Sheet { start, first, cooler_from: start, ops: Vec::new(), usage: history, capacity }
    }

    pub fn now(&self) -> Time {
        self.first + self.usage.len() as Time - 1
    }

    /// Whether this instruction has a likely exit. Fetching ahead in it would mostly be wasted.
    pub fn is_mostly_left(&self) -> bool {
        self.cooler_from > self.now()
    }

    pub fn advance(&mut self) {
        self.usage.push(Usage::default());
    }

    pub fn room(&self, time: Time, cost: Cost) -> usize {
        self.usage[(time - self.first) as usize].room(cost, &self.capacity)
    }

    pub fn fits(&self, cost: Cost) -> bool {
        self.room(self.now(), cost) > 0
    }

    pub fn reserve(&mut self, time: Time, cost: Cost) {
        self.usage[(time - self.first) as usize].add(cost);
    }

    pub fn release(&mut self, time: Time, cost: Cost) {
        self.usage[(time - self.first) as usize].remove(cost);
    }

    /// Writes an operation whose slot is reserved, and returns its index in `ops`.
    pub fn write(&mut self, time: Time, op: Op) -> usize {
        self.ops.push((time, op));
        self.ops.len() - 1
    }
}
