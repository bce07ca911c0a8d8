//! Finding a home and a slot for the spill of a value, in the instructions before the current one.

use super::whereabouts::Whereabouts;
use crate::backend::code::{Cost, Home, Time};
use crate::backend::trace::Demand;
use crate::ssa::Value;
use beltsim_machine::ops::Action;
use smallvec::SmallVec;

#[derive(Clone, Copy)]
pub struct Spill {
    pub time: Time,
    pub value: Value,
    pub home: Home,
}

/// What closing the draft would take.
#[derive(Default)]
pub struct Plan {
    pub spills: SmallVec<[Spill; 4]>,
    /// How many values that are wanted soon it pushes off.
    pub harm: usize,
    /// The values that give up their registers.
    pub evicted: SmallVec<[Value; 4]>,
}

impl Whereabouts<'_> {
    /// A spill that is early enough for the current instruction to fill the value.
    pub fn spill_for_fill(&self, value: Value, since: Time, plan: &Plan) -> Option<Spill> {
        let spill = self.find_slot(value, Home::own(value), since, &plan.spills)?;
        (spill.time + self.cx.machine.latency.spill <= self.sheet.now()).then_some(spill)
    }

    /// The spill of a value that is leaving.
    pub fn last_spill(
        &self,
        value: Value,
        since: Time,
        plan: &Plan,
        demand: &Demand,
    ) -> Option<Spill> {
        let own = Home::own(value);
        let site = |home, from| self.find_slot(value, home, from, &plan.spills);
        let destined = self
            .spilled
            .destined
            .get(&value)
            .and_then(|&home| site(home, since.max(self.vacant_from(home, demand)?)));
        // A value that can wait is spilled where fewer paths run it.
        let can_wait = || self.sheet.cooler_from > since && !demand.is_wanted_soon(value);
        destined
            .or_else(|| can_wait().then(|| site(own, self.sheet.cooler_from))?)
            .or_else(|| site(own, since))
    }

    /// A past instruction with a slot for a spill: the last one that lets a fill follow at once,
    /// since the later it is the fewer paths run it, or else the first.
    pub fn find_slot(
        &self,
        value: Value,
        home: Home,
        from: Time,
        planned: &[Spill],
    ) -> Option<Spill> {
        let cost = self.spill_cost(home);
        let has_room = |&time: &Time| {
            let rivals =
                planned.iter().filter(|p| p.time == time && self.spill_cost(p.home) == cost);
            self.sheet.room(time, cost) > rivals.count()
        };
        let (from, now) = (from.max(self.sheet.first), self.sheet.now());
        let split =
            (now + 1).saturating_sub(self.cx.machine.latency.spill).clamp(from.min(now), now);
        let before = |&end: &Time| self.sheet.last_with_room(from..end, cost);
        let time = std::iter::successors(before(&split), before)
            .find(has_room)
            .or_else(|| (split..now).find(has_room))?;
        Some(Spill { time, value, home })
    }

    pub fn spill_cost(&self, home: Home) -> Cost {
        Cost::of(&Action::Spill(self.labels.homes.storage(home)))
    }

    /// The live value that would be lost if the home were overwritten.
    pub fn tenant(&self, home: Home, demand: &Demand) -> Option<Value> {
        let value = self.spilled.stored.content(home)?.value;
        let relies = self.spilled.stored.place(value) == Some(home) && demand.is_live(value);
        (relies && self.labels.recipe(self.cx, value).is_none()).then_some(value)
    }

    /// The first instruction in which the home may be overwritten, if what it holds is dead.
    pub fn vacant_from(&self, home: Home, demand: &Demand) -> Option<Time> {
        if !home.is_shared() {
            return Some(0);
        }
        match self.spilled.stored.content(home) {
            Some(old) if demand.is_live(old.value) || self.draft.touches(old.value) => None,
            old => Some(self.spilled.shared_from.max(old.map_or(0, |old| old.free))),
        }
    }
}
