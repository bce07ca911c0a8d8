//! The instructions of the block being scheduled, with the last few that lead to it.

use super::Op;
use super::usage::{Cost, Usage};
use std::cell::Cell;
use std::ops::Range;

/// An instruction's distance from the root of its tree of blocks.
pub type Time = u32;

/// Spills and rescues drop nothing new, so they can still be written into past instructions.
pub struct Sheet {
    /// The block's first instruction. Those before it belong to its ancestors.
    pub start: Time,
    /// The earliest instruction that can still be written.
    pub first: Time,
    /// The instructions before this one run much more often than the current one.
    pub cooler_from: Time,
    /// In written order within each instruction.
    pub ops: Vec<(Time, Op)>,
    now: Time,
    usage: Vec<Usage>,
    capacity: Usage,
    /// A run of instructions that is known to have no room for this cost. Where every slot goes to
    /// spills, each search for one more would otherwise pass all of them again.
    full: Cell<(Cost, Time, Time)>,
}

impl Sheet {
    /// It is allocated for a trace of so many nodes.
    pub fn new(start: Time, history: &[Usage], capacity: Usage, nodes: usize) -> Sheet {
        let mut usage = Vec::with_capacity(history.len() + nodes + 8);
        usage.extend_from_slice(history);
        usage.push(Usage::default());
        let (first, ops) = (start - history.len() as Time, Vec::with_capacity(nodes * 2 + 4));
        Sheet {
            start,
            first,
            cooler_from: start,
            ops,
            now: start,
            usage,
            capacity,
            full: Cell::new((Cost::FLOW, 0, 0)),
        }
    }

    pub fn limit_exu(&mut self, most: u8) {
        self.capacity = self.capacity.with_exu(most);
    }

    pub fn now(&self) -> Time {
        self.now
    }

    /// Whether this instruction has a likely exit. Fetching ahead in it would mostly be wasted.
    pub fn is_mostly_left(&self) -> bool {
        self.cooler_from > self.now()
    }

    pub fn advance(&mut self) {
        self.now += 1;
        self.usage.push(Usage::default());
    }

    pub fn room(&self, time: Time, cost: Cost) -> usize {
        self.usage[(time - self.first) as usize].room(cost, &self.capacity)
    }

    /// The last of these instructions that has room.
    pub fn last_with_room(&self, times: Range<Time>, cost: Cost) -> Option<Time> {
        let (known, low, high) = self.full.get();
        let mut end = times.end;
        while end > times.start && self.room(end - 1, cost) == 0 {
            end = if known == cost && (low..high).contains(&(end - 1)) { low } else { end - 1 };
        }
        if times.end.saturating_sub(end) > high.saturating_sub(low) {
            self.full.set((cost, end, times.end));
        }
        (end > times.start).then(|| end - 1)
    }

    /// How many operations an instruction has.
    pub fn count(&self, time: Time) -> usize {
        self.usage[(time - self.first) as usize].operations()
    }

    pub fn fits(&self, cost: Cost) -> bool {
        self.room(self.now(), cost) > 0
    }

    pub fn reserve(&mut self, time: Time, cost: Cost) {
        self.usage[(time - self.first) as usize].add(cost);
    }

    pub fn release(&mut self, time: Time, cost: Cost) {
        let (_, _, high) = self.full.get_mut();
        *high = time.min(*high);
        self.usage[(time - self.first) as usize].remove(cost);
    }

    /// Writes an operation whose slot is reserved, and returns its index in `ops`.
    pub fn write(&mut self, time: Time, op: Op) -> usize {
        self.ops.push((time, op));
        self.ops.len() - 1
    }
}
