//! Resources that are held for a time. Operations book them in program order, which is not the order
//! of their cycles.

use crate::timing::hierarchy::Bus;
use std::collections::VecDeque;
use std::ops::Range;

/// Places that are taken and given up in order.
pub struct Queue {
    /// A ring of the last cycles in which they were held.
    held: Box<[u64]>,
    next: usize,
    size: usize,
}

impl Queue {
    pub fn new(size: u32) -> Queue {
        Queue {
            held: vec![0; (size as usize + 1).next_power_of_two()].into(),
            next: 0,
            size: size as usize,
        }
    }

    #[inline(always)]
    fn back(&self, count: usize) -> u64 {
        self.held[self.next.wrapping_sub(count) & (self.held.len() - 1)]
    }

    /// The first cycle in which it has a place.
    #[inline(always)]
    pub fn free_at(&self) -> u64 {
        self.free_of(self.size)
    }

    /// The same if it had only so many.
    #[inline(always)]
    pub fn free_of(&self, size: usize) -> u64 {
        self.back(size) + 1
    }

    #[inline(always)]
    pub fn last(&self) -> u64 {
        self.back(1)
    }

    #[inline(always)]
    pub fn push(&mut self, until: u64, takes_place: bool) {
        self.held[self.next & (self.held.len() - 1)] = until;
        self.next += usize::from(takes_place);
    }
}

/// The registers that each track one miss: the cycles in which their lines arrive.
pub struct Misses(Box<[u64]>);

impl Misses {
    pub fn new(count: u32) -> Misses {
        Misses(vec![0; count as usize].into())
    }

    /// Of those that are free, the last to become so, which leaves the others to younger misses that
    /// issue sooner. If none is free, the first to become so.
    pub fn best(&mut self, now: u64) -> &mut u64 {
        let rank = |arrival: u64| if arrival < now { now - arrival } else { arrival | 1 << 63 };
        self.0.iter_mut().min_by_key(|arrival| rank(**arrival)).expect("there is at least one")
    }
}

/// A bus on which a transfer takes the first gap that it fits.
pub struct BookedBus {
    bandwidth: u64,
    /// In order, and no two touch.
    busy: VecDeque<Range<u64>>,
}

impl BookedBus {
    pub fn new(bandwidth: u32) -> BookedBus {
        BookedBus { bandwidth: bandwidth.into(), busy: VecDeque::new() }
    }

    /// No request will come before this cycle.
    pub fn forget_before(&mut self, cycle: u64) {
        while self.busy.pop_front_if(|busy| busy.end < cycle).is_some() {}
    }

    pub fn free_at(&self) -> u64 {
        self.busy.back().map_or(0, |last| last.end)
    }
}

impl Bus for BookedBus {
    fn transfer(&mut self, now: u64, bytes: u64) -> u64 {
        let (length, mut start) = (bytes.div_ceil(self.bandwidth), now);
        let mut next = self.busy.partition_point(|busy| busy.end <= now);
        while let Some(busy) = self.busy.get(next).filter(|busy| busy.start < start + length) {
            (start, next) = (busy.end, next + 1);
        }
        let mut taken = start..start + length;
        if self.busy.get(next).is_some_and(|after| after.start == taken.end) {
            taken.end = self.busy.remove(next).expect("it is there").end;
        }
        match next.checked_sub(1).map(|before| &mut self.busy[before]) {
            Some(before) if before.end == start => before.end = taken.end,
            _ => self.busy.insert(next, taken),
        }
        start
    }
}
