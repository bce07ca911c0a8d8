//! The operand store of a register machine. Nothing falls off it: a value leaves only when more
//! are live than there are registers, and then it is the one whose next use is furthest away.
//!
//! This only keeps count. Which register holds a value is decided when all the code is known.

use super::belt::{Belt, Flight};
use super::draft::Rank;
use super::spills::Plan;
use crate::schedule::Demand;
use crate::ssa::Value;
use smallvec::SmallVec;
use std::cmp::Reverse;

/// A value that holds a register during some of the current instruction.
#[derive(Clone, Copy)]
struct Occupant {
    value: Value,
    /// Its index among the entries, if the instruction finds it in a register.
    entry: Option<usize>,
    /// `None` is before the instruction.
    written: Option<Rank>,
    last_needed: Option<Rank>,
    /// It keeps its register after the instruction.
    stays: bool,
}

impl Occupant {
    fn is_there(&self, moment: Rank) -> bool {
        self.written <= Some(moment) && (self.stays || self.last_needed >= Some(moment))
    }

    fn can_leave_before(&self, moment: Rank) -> bool {
        self.stays && self.last_needed < Some(moment) && self.written < Some(moment)
    }
}

impl Belt<'_> {
    pub(super) fn has_registers(&self) -> bool {
        self.cx.machine.registers.is_some()
    }

    /// Chooses who must leave for the draft to fit at each moment at which it writes registers.
    pub(super) fn plan_evictions(&self, demand: &Demand) -> Option<Plan> {
        let registers = self.length;
        let mut plan = Plan::default();
        if self.entries.len() + self.draft.drops.len() + self.flights.len() <= registers {
            return Some(plan);
        }
        let mut moments: SmallVec<[Rank; 8]> =
            self.draft.drops.iter().map(|&(_, rank)| rank.moment()).collect();
        moments.extend(self.flights.iter().any(|f| self.reserves_now(f)).then_some(Rank::WRITER));
        moments.sort();
        moments.dedup();

        let mut occupants = self.occupants(demand);
        for moment in moments {
            let present = occupants.iter().filter(|occupant| occupant.is_there(moment)).count();
            let excess = (present + self.reserved_at(moment)).saturating_sub(registers);
            if excess == 0 {
                continue;
            }
            let mut victims: Vec<_> =
                occupants.iter_mut().filter(|o| o.can_leave_before(moment)).collect();
            victims.sort_by_cached_key(|o| (o.entry.is_none(), self.loss(o.value, demand)));
            let evicted = victims.into_iter().filter(|o| self.evict(o, &mut plan, demand));
            if evicted.take(excess).map(|occupant| occupant.stays = false).count() < excess {
                return None;
            }
        }
        Some(plan)
    }

    fn occupants(&self, demand: &Demand) -> Vec<Occupant> {
        let (reads, drops) = (&self.draft.reads, &self.draft.drops);
        let last_read =
            |value| reads.iter().filter(|read| read.value == value).map(|r| r.rank).max();
        let found = self.entries.iter().enumerate().filter_map(|(index, entry)| {
            let value = entry.value?;
            let stays = self.stays(value, demand) && drops.iter().all(|drop| drop.0 != value);
            let last_needed = last_read(value);
            Some(Occupant { value, entry: Some(index), written: None, last_needed, stays })
        });
        let written = drops.iter().map(|&(value, rank)| {
            let is_forked = self.flights.iter().any(|f| f.value == value && f.forked);
            // The results of one call are written together, though they drop one by one.
            let together = drops.iter().map(|drop| drop.1).filter(|r| r.phase() == rank.phase());
            Occupant {
                value,
                entry: None,
                written: (!is_forked).then(|| rank.moment()),
                last_needed: last_read(value).max(together.max().map(Rank::moment)),
                stays: self.stays(value, demand),
            }
        });
        found.chain(written).collect()
    }

    /// A result in flight needs no register yet, until a side exit takes it along: it must then
    /// find the same one free on both paths.
    fn reserved_at(&self, moment: Rank) -> usize {
        let flying = self.flights.iter().filter(|flight| flight.due > self.sheet.now());
        flying.filter(|f| f.forked || moment == Rank::WRITER && self.reserves_now(f)).count()
    }

    /// A spill to frame memory takes a flow slot, and none may be free by the time a result lands.
    /// So with such spills about, room is made when it is issued.
    fn reserves_now(&self, flight: &Flight) -> bool {
        self.draft.forks || self.labels.homes.any_in_frame() && flight.due != Flight::UNDECIDED
    }

    /// A dead `con` stays while there is room, since a side block may want it.
    fn stays(&self, value: Value, demand: &Demand) -> bool {
        demand.is_live(value) || self.cx.selected.is_costly_constant(value)
    }

    /// Whether giving up the value costs no more than a reader slot.
    fn is_trifling(&self, value: Value, demand: &Demand) -> bool {
        !demand.is_live(value) || self.is_cheap_constant(value)
    }

    /// The value with the least is evicted first.
    fn loss(&self, value: Value, demand: &Demand) -> impl Ord + use<> {
        let next_use = demand.next_use(value).map(Reverse);
        (!self.is_trifling(value, demand), next_use, !self.is_recoverable(value))
    }

    /// Fails if the value would be lost.
    fn evict(&self, occupant: &Occupant, plan: &mut Plan, demand: &Demand) -> bool {
        let value = occupant.value;
        if !self.is_recoverable(value) {
            let since = occupant.entry.map(|index| self.entries[index].since);
            let Some(spill) = since.and_then(|since| self.last_spill(value, since, plan, demand))
            else {
                return false;
            };
            plan.spills.push(spill);
        }
        plan.harm += usize::from(!self.is_trifling(value, demand) && self.is_wanted(value, demand));
        plan.evicted.push(value);
        true
    }

    /// Ends an instruction. The values that are left stand in the order in which they would go.
    pub(super) fn free_registers(&mut self, evicted: &[Value], demand: &Demand) {
        let mut entries = std::mem::take(&mut self.entries);
        let stays = |value| self.stays(value, demand) && !evicted.contains(&value);
        entries.retain(|entry| entry.value.is_some_and(stays));
        if entries.len() * 2 > self.length {
            entries.sort_by_cached_key(|entry| entry.value.map(|value| self.loss(value, demand)));
        }
        self.entries = entries;
    }
}
