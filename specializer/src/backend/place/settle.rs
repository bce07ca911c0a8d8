//! Making the instruction under construction legal: the fills that bring its operands into reach,
//! the spills that save what it pushes off, and the rescue that spares both.

use super::belt::Belt;
use super::draft::{Draft, Fetch, Mark, Rank, Read};
use super::placer::{Manner, Placer};
use super::spills::{Plan, Spill};
use super::whereabouts::Entry;
use crate::backend::code::{Cost, Home, Op, Time};
use crate::backend::labels::Content;
use crate::backend::trace::Demand;
use crate::ssa::Value;
use beltsim_machine::conasm::Reason;
use beltsim_machine::ops::{Action, Phase};

impl Placer<'_> {
    /// Keeps what was added to the draft since the mark, if the instruction can bear it.
    pub(super) fn settle_or_undo(&mut self, mark: Mark, demand: &Demand, manner: Manner) -> bool {
        let had_rescue = self.supposes_rescue();
        let (plan, before) = (self.best_plan(demand), self.state.draft.harm);
        if let Some(plan) = plan.filter(|plan| manner == Manner::Insistent || plan.harm <= before) {
            self.state.draft.harm = plan.harm;
            return true;
        }
        self.undo(mark);
        if !had_rescue {
            self.retract_rescue();
        }
        false
    }

    fn supposes_rescue(&mut self) -> bool {
        self.store.belt().is_some_and(|belt| belt.supposes_rescue())
    }

    fn retract_rescue(&mut self) {
        self.store.belt().into_iter().for_each(|belt| belt.retract_rescue(&mut self.state));
    }

    /// Plans without a new rescue, and with one if that does less harm.
    fn best_plan(&mut self, demand: &Demand) -> Option<Plan> {
        let mark = self.state.draft.mark();
        let plain = self.plan(demand);
        let harm = plain.as_ref().map_or(usize::MAX, |plan| plan.harm);
        let belt = self.store.belt().filter(|belt| harm > 0 && !belt.supposes_rescue());
        if !belt.is_some_and(|belt| belt.suppose_rescue(&mut self.state, demand)) {
            return plain;
        }
        self.undo(mark);
        if let Some(plan) = self.plan(demand).filter(|plan| plan.harm < harm) {
            return Some(plan);
        }
        self.undo(mark);
        self.retract_rescue();
        self.plan(demand)
    }

    fn undo(&mut self, mark: Mark) {
        for Fetch { action, .. } in self.state.draft.fetches.drain(mark.fetches..) {
            self.state.sheet.release(self.state.sheet.now(), Cost::of(&action));
        }
        self.state.draft.coming = mark.coming;
        self.state.draft.reads.truncate(mark.reads);
        self.state.draft.drops.truncate(mark.drops);
    }

    fn plan(&mut self, demand: &Demand) -> Option<Plan> {
        while let Some(value) = self.first_out_of_reach() {
            self.fetch(value)?;
        }
        self.store.make_room(&self.state, demand)
    }

    fn first_out_of_reach(&self) -> Option<Value> {
        let drops = self.state.draft.drops.len();
        let mut in_doubt = self.state.draft.reads.iter().filter(|read| read.margin <= drops);
        in_doubt
            .find(|read| !self.store.is_reachable(&self.state, read.value, read.rank))
            .map(|read| read.value)
    }

    fn fetch(&mut self, value: Value) -> Option<()> {
        if self.state.draft.has_drop(value) {
            return None;
        }
        let (action, reason) = self.state.fetch_action(value).or_else(|| {
            // It is only now being pushed off, and `plan_spills` may yet save it in time.
            let unsaved = !self.state.is_recoverable(value);
            let present = self.state.entries.iter().any(|entry| entry.value == Some(value));
            (unsaved && present).then(|| (self.state.fill(value, Home::own(value)), None))
        })?;
        let cost = Cost::of(&action);
        if action.phase() != Phase::Reader || !self.state.sheet.fits(cost) {
            return None;
        }
        self.state.sheet.reserve(self.state.sheet.now(), cost);
        self.state.draft.drops.push((value, Rank::fetch(self.state.draft.fetches.len())));
        self.state.draft.fetches.push(Fetch { value, action, reason });
        Some(())
    }

    /// Finishes the instruction. It fails if results in flight push off a value that cannot be
    /// saved.
    pub fn close(&mut self, demand: &Demand) -> Option<()> {
        let plan = self.best_plan(demand)?;
        let belt = self.store.belt();
        let plainer =
            belt.and_then(|belt| belt.retract_if_needless(&mut self.state, plan.harm, demand));
        let plan = plainer.unwrap_or(plan);
        self.carry_out(&plan, demand);
        self.shift();
        self.store.let_go(&mut self.state, &plan, demand);
        let now = self.state.sheet.now();
        self.state.flights.retain(|flight| flight.due != now);
        Some(())
    }

    /// Writes the rescue, the spills and the fetches that the draft counts on.
    fn carry_out(&mut self, plan: &Plan, demand: &Demand) {
        let now = self.state.sheet.now();
        let is_crowded = self.supposes_rescue() || !plan.spills.is_empty();
        let crowding = if is_crowded { self.state.crowding(demand) } else { Reason::LongLived };
        self.store.belt().into_iter().for_each(|belt| belt.write_rescue(&mut self.state, crowding));
        plan.spills.iter().for_each(|&spill| self.write_spill(spill, crowding));
        for Fetch { value, action, reason } in self.state.draft.fetches.drain(..) {
            let mut op = Op::new(action, &[], &[value]);
            if let Some(from) = op.storage() {
                op.note.reason = reason.or(Some(crowding));
                Home::of(from)
                    .into_iter()
                    .for_each(|home| self.state.spilled.stored.note_fill(home, now));
            }
            self.state.sheet.write(now, op);
        }
    }

    /// Puts the draft's drops on the belt, and empties it.
    fn shift(&mut self) {
        let (now, Draft { reads, drops, harm, forks, .. }) =
            (self.state.sheet.now(), &mut self.state.draft);
        for Read { value, .. } in reads.drain(..) {
            if let Some(entry) =
                self.state.entries.iter_mut().rfind(|entry| entry.value == Some(value))
            {
                entry.read = now;
            }
        }
        drops.sort_by_key(|&(_, rank)| rank);
        for (value, _) in drops.drain(..) {
            if let Some(older) =
                self.state.entries.iter_mut().find(|entry| entry.value == Some(value))
            {
                older.value = None;
            }
            self.state.entries.push(Entry { value: Some(value), since: now, read: now });
        }
        (*harm, *forks) = (0, false);
    }

    /// Writes a spill of a value on the belt into a past instruction.
    pub fn spill_earlier(
        &mut self,
        value: Value,
        home: Home,
        from: Time,
        reason: Reason,
        demand: &Demand,
    ) -> bool {
        let mut planned = self.store.make_room(&self.state, demand).unwrap_or_default().spills;
        planned.retain(|spill| spill.value != value);
        let Some(spill) = self.state.find_slot(value, home, from, &planned) else { return false };
        self.write_spill(spill, reason);
        true
    }

    /// Leaves nothing that a result in flight could push off unsaved.
    pub fn spill_everything(&mut self, demand: &Demand) -> bool {
        let is_quiet = self.state.flights.is_empty() && self.state.draft.drops.is_empty();
        is_quiet
            && self.state.entries.clone().into_iter().all(|Entry { value, since, .. }| {
                let unsaved = value.filter(|&v| demand.is_live(v) && !self.state.is_recoverable(v));
                unsaved.is_none_or(|v| {
                    self.spill_earlier(v, Home::own(v), since, Reason::Saturated, demand)
                })
            })
    }

    pub fn write_spill(&mut self, Spill { time, value, home }: Spill, reason: Reason) {
        self.state.sheet.reserve(time, self.state.spill_cost(home));
        let mut op = Op::new(Action::Spill(self.state.labels.homes.storage(home)), &[value], &[]);
        op.note.reason = Some(reason);
        self.state.sheet.write(time, op);
        self.note_spill(time, value, home, reason);
    }

    pub fn note_spill(&mut self, time: Time, value: Value, home: Home, reason: Reason) {
        let to = self.state.labels.homes.storage(home);
        let content = Content::spilled(value, to, time, reason, self.state.cx.machine);
        self.state.spilled.stored.write(home, content);
        self.state.spilled.writes.push((time, home, content));
        let uncompacted = self.store.belt().into_iter().flat_map(Belt::uncompacted);
        for entry in self.state.entries.iter_mut().chain(uncompacted) {
            if entry.value == Some(value) {
                entry.read = entry.read.max(time);
            }
        }
    }
}
