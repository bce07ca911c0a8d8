//! The calendar of the functional units: how many of each kind are taken in each coming cycle.

use super::bookings::filled;
use beltsim_machine::config::Machine;
use beltsim_machine::ops::Limit;
use std::hint::select_unpredictable;
use strum::{EnumCount, EnumIter, IntoEnumIterator};

/// What an operation takes in the cycle of its issue. All units are pipelined.
#[derive(Clone, Copy, PartialEq, Eq, EnumCount, EnumIter)]
pub enum Demand {
    Nothing,
    Exu,
    Multiply,
    Memory,
    Control,
    /// Only the oracle has units for these alone.
    Pick,
}

/// Each has a counter in a cycle's word.
#[derive(Clone, Copy, EnumCount, EnumIter)]
enum Pool {
    Exu,
    Multiply,
    Flow,
    Memory,
    Control,
    Pick,
    /// All that issue together.
    Issue,
}

/// A counter starts so high that its top bit is set once its pool is exceeded.
const COUNTER_BITS: u32 = 7;
const EXCEEDED: u64 = 1 << (COUNTER_BITS - 1);
/// Above the counters, a word has the last bits of its cycle that its index does not give.
const COUNTERS: u32 = COUNTER_BITS * Pool::COUNT as u32;
const ALL_EXCEEDED: u64 = ((1 << COUNTERS) - 1) / ((1 << COUNTER_BITS) - 1) * EXCEEDED;
/// Of two bookings that lie this far apart, the earlier is forgotten.
const CYCLES: usize = 1 << 11;

pub struct Units {
    calendar: Box<[u64; CYCLES]>,
    empty: u64,
    demands: [u64; Demand::COUNT],
    /// By demand: cycles that are known to have no room for it. A search need not pass them again.
    full: [(u64, u64); Demand::COUNT],
}

impl Pool {
    fn one(self) -> u64 {
        1 << (COUNTER_BITS * self as u32)
    }
}

impl Units {
    /// `width` limits how many issue together, if anything does.
    pub fn new(Machine { slots, .. }: &Machine, width: Option<u32>) -> Units {
        let size = |pool| match pool {
            Pool::Exu => slots.exu,
            Pool::Multiply => slots.at_most(Limit::Multiply),
            Pool::Flow => slots.flow,
            Pool::Memory => slots.at_most(Limit::Memory),
            Pool::Control => slots.at_most(Limit::Control),
            Pool::Pick => slots.pick,
            Pool::Issue => width.unwrap_or(0).min(EXCEEDED as u32 - 1),
        };
        let mut demands = Demand::iter().map(|demand| {
            let pools: &[Pool] = match demand {
                Demand::Nothing => return 0,
                Demand::Exu => &[Pool::Exu],
                Demand::Multiply => &[Pool::Exu, Pool::Multiply],
                Demand::Memory => &[Pool::Flow, Pool::Memory],
                Demand::Control => &[Pool::Flow, Pool::Control],
                Demand::Pick => &[Pool::Pick],
            };
            pools.iter().copied().chain(width.map(|_| Pool::Issue)).map(Pool::one).sum()
        });
        let empty =
            Pool::iter().map(|pool| pool.one() * (EXCEEDED - 1 - u64::from(size(pool)))).sum();
        Units {
            calendar: filled(empty),
            empty,

            demands: std::array::from_fn(|_| demands.next().expect("there is one for each")),
            full: Default::default(),
        }
    }

    /// Takes the first cycle from `ready` on that has room.
    #[inline(always)]
    pub fn book(&mut self, demand: Demand, ready: u64) -> u64 {
        if self.take(demand, ready) { ready } else { self.book_later(demand, ready) }
    }

    #[inline(always)]
    fn book_later(&mut self, demand: Demand, ready: u64) -> u64 {
        let (from, to) = self.full[demand as usize];
        let (mut cycle, mut start) = (ready + 1, ready);
        loop {
            if (from..=to).contains(&cycle) {
                (cycle, start) = (to, start.min(from));
            }
            if self.take(demand, cycle) {
                break;
            }
            cycle += 1;
        }
        // A short run is not worth a long one that is still ahead.
        if cycle - start >= to.saturating_sub(from.max(start)) {
            self.full[demand as usize] = (start, cycle);
        }
        cycle
    }

    #[inline(always)]
    fn take(&mut self, demand: Demand, cycle: u64) -> bool {
        let word = &mut self.calendar[cycle as usize % CYCLES];
        let fresh = (cycle / CYCLES as u64) << COUNTERS | self.empty;
        let taken = select_unpredictable((*word ^ fresh) >> COUNTERS == 0, *word, fresh)
            + self.demands[demand as usize];
        let has_room = taken & ALL_EXCEEDED == 0;
        if has_room {
            *word = taken;
        }
        has_room
    }
}
