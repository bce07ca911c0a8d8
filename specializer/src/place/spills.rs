//! Saving the values that an instruction pushes off, with spills in the instructions before it.

use super::Home;
use super::belt::{Belt, Entry};
use super::draft::Rank;
use super::stored::Content;
use crate::schedule::{Cost, Demand, Op, Time};
use crate::ssa::Value;
use beltsim_machine::conasm::Reason;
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

impl Belt<'_> {
    /// Fails if a live value would be lost.
    pub(super) fn plan_spills(&self, demand: &Demand) -> Option<Plan> {
        if self.has_registers() {
            return self.plan_evictions(demand);
        }
        let (draft, homes) = (&self.draft, &self.labels.homes);
        if draft.drops.len() > self.length && self.loses_own_drop(demand) {
            return None;
        }
        let population = self.entries.len() + draft.drops.len();
        let pushed = population.saturating_sub(self.length);
        // Results in flight push values off whether or not a slot is free by then, and flow slots
        // for frame memory often are not.
        let coming = if homes.any_in_frame() { draft.coming } else { 0 };
        let at_risk = (population + coming).saturating_sub(self.length);
        // A rescue can come after a value was fetched in its place.
        let examined = if draft.fetches.is_empty() { at_risk } else { self.length };
        let mut plan = Plan::default();
        for (index, &Entry { value, since, .. }) in self.entries.iter().enumerate().take(examined) {
            let Some(value) = value else { continue };
            let is_early = || homes.in_frame(Home::own(value)) && !self.is_recoverable(value);
            if let Some(fetch) = draft.fetches.iter().find(|fetch| fetch.value == value) {
                plan.harm += usize::from(!self.is_cheap_constant(value));
                if fetch.awaits_spill() {
                    plan.spills.push(self.spill_for_fill(value, since, &plan)?);
                }
            } else if (index < pushed || index < at_risk && is_early()) && demand.is_live(value) {
                plan.harm +=
                    usize::from(!self.is_cheap_constant(value) && self.is_wanted(value, demand));
                if !self.is_recoverable(value) {
                    plan.spills.push(self.last_spill(value, since, &plan, demand)?);
                }
            }
        }
        Some(plan)
    }

    /// Whether the instruction pushes off one of its own results, before that can be spilled.
    fn loses_own_drop(&self, demand: &Demand) -> bool {
        self.draft.drops.iter().any(|&(value, rank): &(Value, Rank)| {
            let behind = self.draft.drops.iter().filter(|&&(_, later)| later > rank).count();
            behind >= self.length && demand.is_live(value) && !self.is_recoverable(value)
        })
    }

    /// A spill that is early enough for the current instruction to fill the value.
    fn spill_for_fill(&self, value: Value, since: Time, plan: &Plan) -> Option<Spill> {
        let spill = self.find_slot(value, Home::own(value), since, &plan.spills)?;
        (spill.time + self.cx.machine.latency.spill <= self.sheet.now()).then_some(spill)
    }

    /// The spill of a value that is leaving.
    pub(super) fn last_spill(
        &self,
        value: Value,
        since: Time,
        plan: &Plan,
        demand: &Demand,
    ) -> Option<Spill> {
        let own = Home::own(value);
        let site = |home, from| self.find_slot(value, home, from, &plan.spills);
        let destined = self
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
    fn find_slot(&self, value: Value, home: Home, from: Time, planned: &[Spill]) -> Option<Spill> {
        let cost = self.spill_cost(home);
        let has_room = |&time: &Time| {
            let rivals =
                planned.iter().filter(|p| p.time == time && self.spill_cost(p.home) == cost);
            self.sheet.room(time, cost) > rivals.count()
        };
        let (from, now) = (from.max(self.sheet.first), self.sheet.now());
        let split =
            (now + 1).saturating_sub(self.cx.machine.latency.spill).clamp(from.min(now), now);
        let time = (from..split).rfind(has_room).or_else(|| (split..now).find(has_room))?;
        Some(Spill { time, value, home })
    }

    /// Writes a spill of a value on the belt into a past instruction.
    pub(super) fn spill_earlier(
        &mut self,
        value: Value,
        home: Home,
        from: Time,
        reason: Reason,
        demand: &Demand,
    ) -> bool {
        let mut planned = self.plan_spills(demand).unwrap_or_default().spills;
        planned.retain(|spill| spill.value != value);
        let Some(spill) = self.find_slot(value, home, from, &planned) else { return false };
        self.write_spill(spill, reason);
        true
    }

    /// Leaves nothing that a result in flight could push off unsaved.
    pub(super) fn spill_everything(&mut self, demand: &Demand) -> bool {
        let is_quiet = self.flights.is_empty() && self.draft.drops.is_empty();
        is_quiet
            && self.entries.clone().into_iter().all(|Entry { value, since, .. }| {
                let unsaved = value.filter(|&v| demand.is_live(v) && !self.is_recoverable(v));
                unsaved.is_none_or(|v| {
                    self.spill_earlier(v, Home::own(v), since, Reason::Saturated, demand)
                })
            })
    }

    pub(super) fn spill_cost(&self, home: Home) -> Cost {
        Cost::of(&Action::Spill(self.labels.homes.storage(home)))
    }

    pub(super) fn write_spill(&mut self, Spill { time, value, home }: Spill, reason: Reason) {
        self.sheet.reserve(time, self.spill_cost(home));
        let mut op = Op::new(Action::Spill(self.labels.homes.storage(home)), &[value], &[]);
        op.note.reason = Some(reason);
        self.sheet.write(time, op);
        self.note_spill(time, value, home, reason);
    }

    pub(super) fn note_spill(&mut self, time: Time, value: Value, home: Home, reason: Reason) {
        let to = self.labels.homes.storage(home);
        let content = Content::spilled(value, to, time, reason, self.cx.machine);
        self.stored.write(home, content);
        self.writes.push((time, home, content));
        for entry in self.entries.iter_mut().chain(self.draft.uncompacted_entries()) {
            if entry.value == Some(value) {
                entry.read = entry.read.max(time);
            }
        }
    }
}
