//! Resources that are held for a time. Operations book them in program order, which is not the order
//! of their cycles.

use crate::timing::hierarchy::Bus;
use std::collections::VecDeque;
use std::hint::select_unpredictable;
use std::ops::Range;

/// Places that are taken and given up in order.
pub struct Queue {
    /// A ring of the first cycles in which they are free again.
    free: Box<[u64; Queue::LARGEST]>,
    next: usize,
    size: usize,
}

impl Queue {
    /// No valid machine has a larger one.
    const LARGEST: usize = 4096;

    pub fn new(size: u32) -> Queue {
        Queue { free: filled(0), next: 0, size: size as usize }
    }

    /// The first cycle in which it has a place.
    #[inline(always)]
    pub fn free_at(&self) -> u64 {
        self.free[self.next % Queue::LARGEST]
    }

    #[inline(always)]
    pub fn push(&mut self, held_until: u64) {
        self.free[self.next % Queue::LARGEST] = held_until + 1;
        self.next = select_unpredictable(self.next + 1 == self.size, 0, self.next + 1);
    }
}

/// A stage that so many operations pass in a cycle, in order.
#[derive(Clone, Copy, Default)]
pub struct Stage {
    /// The last cycle that it has been taken in, and how many more that has room for.
    pub cycle: u64,
    room: u32,
}

impl Stage {
    /// The first cycle that has room.
    #[inline(always)]
    pub fn open(self) -> u64 {
        self.cycle + u64::from(self.room == 0)
    }

    /// The cycle in which an operation passes that is ready in this one.
    #[inline(always)]
    pub fn pass(&mut self, ready: u64, width: u32) -> u64 {
        let cycle = self.open().max(ready);
        *self =
            Stage { cycle, room: select_unpredictable(cycle > self.cycle, width, self.room) - 1 };
        cycle
    }

    #[inline(always)]
    pub fn end_cycle_if(&mut self, ends: bool) {
        self.room = select_unpredictable(ends, 0, self.room);
    }

    /// Nothing more passes before this cycle.
    #[inline(always)]
    pub fn close_until(&mut self, cycle: u64) {
        self.room = select_unpredictable(cycle > self.cycle, 0, self.room);
        self.cycle = self.cycle.max(cycle - 1);
    }
}

/// An array on the heap. Its fixed length spares the hot loops their tests of bounds.
pub fn filled<T: Clone, const N: usize>(value: T) -> Box<[T; N]> {
    vec![value; N].try_into().unwrap_or_else(|_| unreachable!("it has that length"))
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
