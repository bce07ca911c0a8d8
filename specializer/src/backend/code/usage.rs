//! Counting the slots that an instruction uses.

use super::Op;
use beltsim_machine::conasm::Resource;
use beltsim_machine::config::Machine;
use beltsim_machine::ops::{Action, Limit, Slot};
use strum::{EnumCount, IntoEnumIterator};

/// What one operation occupies.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cost {
    pub slot: Slot,
    pub limit: Option<Limit>,
}

impl Cost {
    pub const FLOW: Cost = Cost { slot: Slot::Flow, limit: None };
    pub const EXIT: Cost = Cost { slot: Slot::Flow, limit: Some(Limit::Control) };

    #[inline]
    pub fn of(action: &Action) -> Cost {
        Cost { slot: action.slot(), limit: action.limit() }
    }

    /// Visits the indices of what it counts toward in a `Usage`.
    pub fn for_counters(self, mut visit: impl FnMut(usize)) {
        visit(self.slot as usize);
        if let Some(limit) = self.limit {
            visit(Slot::COUNT + limit as usize);
        }
    }
}

/// A count for each kind of slot and each limit.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage(pub [u8; Usage::COUNTERS]);

impl Usage {
    pub const COUNTERS: usize = Slot::COUNT + Limit::COUNT;

    /// What each counter counts.
    pub fn resources() -> impl Iterator<Item = Resource> {
        Slot::iter().map(Resource::Slot).chain(Limit::iter().map(Resource::Limit))
    }

    pub fn capacity(machine: &Machine) -> Usage {
        let slots = Slot::iter().map(|slot| machine.slots.count(slot));
        let limits = Limit::iter().map(|limit| machine.slots.at_most(limit));
        let mut capacity = Usage::default();
        for (counter, count) in capacity.0.iter_mut().zip(slots.chain(limits)) {
            *counter = count as u8;
        }
        capacity
    }

    /// A capacity with no more than so many exu slots.
    pub fn with_exu(mut self, most: u8) -> Usage {
        self.0[Slot::Exu as usize] = self.0[Slot::Exu as usize].min(most);
        self
    }

    pub fn of(ops: &[Op]) -> Usage {
        let mut usage = Usage::default();
        ops.iter().for_each(|op| usage.add(Cost::of(&op.action)));
        usage
    }

    pub fn operations(&self) -> usize {
        self.0[..Slot::COUNT].iter().map(|&count| usize::from(count)).sum()
    }

    /// How many more operations of this cost fit.
    pub fn room(&self, cost: Cost, capacity: &Usage) -> usize {
        let free = |counter: usize| capacity.0[counter] - self.0[counter];
        let slots = free(cost.slot as usize);
        cost.limit.map_or(slots, |limit| slots.min(free(Slot::COUNT + limit as usize))).into()
    }

    pub fn add(&mut self, cost: Cost) {
        cost.for_counters(|counter| self.0[counter] += 1);
    }

    pub fn remove(&mut self, cost: Cost) {
        cost.for_counters(|counter| self.0[counter] -= 1);
    }
}
