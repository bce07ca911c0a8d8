//! Making the instruction under construction legal: the fills that bring its operands into reach,
//! the spills that save what it pushes off, and the rescue that spares both.

use super::Home;
use super::belt::{Belt, Entry, Manner};
use super::draft::{Draft, Fetch, Mark, Rank, Read};
use super::spills::Plan;
use crate::schedule::{Cost, Demand, Op};
use crate::ssa::Value;
use beltsim_machine::conasm::Reason;
use beltsim_machine::ops::Phase;

impl Belt<'_> {
    /// Keeps what was added to the draft since the mark, if the instruction can bear it.
    pub(super) fn settle_or_undo(&mut self, mark: Mark, demand: &Demand, manner: Manner) -> bool {
        let had_compaction = self.draft.compaction.is_some();
        let strict = manner == Manner::Polite;
        match self.best_plan(demand).filter(|plan| !strict || plan.harm <= self.draft.harm) {
            Some(plan) => {
                self.draft.harm = plan.harm;
                true
            }
            None => {
                self.undo(mark);
                if !had_compaction {
                    self.uncompact();
                }
                false
            }
        }
    }

    fn undo(&mut self, mark: Mark) {
        for Fetch { action, .. } in self.draft.fetches.drain(mark.fetches..) {
            self.sheet.release(self.sheet.now(), Cost::of(&action));
        }
        self.draft.coming = mark.coming;
        self.draft.reads.truncate(mark.reads);
        self.draft.drops.truncate(mark.drops);
    }

    /// Plans without a new rescue, and with one if that does less harm.
    fn best_plan(&mut self, demand: &Demand) -> Option<Plan> {
        let mark = self.draft.mark();
        let plain = self.plan(demand);
        let harm = plain.as_ref().map_or(usize::MAX, |plan| plan.harm);
        if harm == 0
            || self.has_registers()
            || self.draft.compaction.is_some()
            || !self.compact(demand)
        {
            return plain;
        }
        self.undo(mark);
        if let Some(plan) = self.plan(demand).filter(|plan| plan.harm < harm) {
            return Some(plan);
        }
        self.undo(mark);
        self.uncompact();
        self.plan(demand)
    }

    fn plan(&mut self, demand: &Demand) -> Option<Plan> {
        while let Some(value) = self.first_out_of_reach() {
            self.fetch(value)?;
        }
        self.plan_spills(demand)
    }

    pub(super) fn add_read(&mut self, value: Value, rank: Rank) {
        let is_seen = |&(dropped, drop): &(Value, Rank)| dropped == value && rank.sees(drop);
        let behind =
            if self.draft.drops.iter().any(is_seen) { Some(0) } else { self.behind(value) };
        let margin = behind.map_or(0, |behind| self.length.saturating_sub(behind));
        self.draft.reads.push(Read { value, rank, margin });
    }

    fn first_out_of_reach(&self) -> Option<Value> {
        let drops = self.draft.drops.len();
        let mut in_doubt = self.draft.reads.iter().filter(|read| read.margin <= drops);
        in_doubt.find(|read| !self.is_reachable(read.value, read.rank)).map(|read| read.value)
    }

    /// The value's position as the current instruction finds the belt.
    fn behind(&self, value: Value) -> Option<usize> {
        self.entries.iter().rev().position(|entry| entry.value == Some(value))
    }

    pub(super) fn is_reachable(&self, value: Value, read: Rank) -> bool {
        let drops = &self.draft.drops;
        let seen_after = |earlier: Option<Rank>| {
            drops.iter().filter(|&&(_, drop)| read.sees(drop) && Some(drop) > earlier).count()
        };
        match drops.iter().find(|&&(dropped, drop)| dropped == value && read.sees(drop)) {
            Some(&(_, own)) => {
                drops.len() <= self.length
                    || self.has_registers()
                    || seen_after(Some(own)) < self.length
            }
            None => self.behind(value).is_some_and(|behind| {
                self.has_registers() || behind + seen_after(None) < self.length
            }),
        }
    }

    fn fetch(&mut self, value: Value) -> Option<()> {
        if self.draft.has_drop(value) {
            return None;
        }
        let (action, reason) = self.fetch_action(value).or_else(|| {
            // It is only now being pushed off, and `plan_spills` may yet save it in time.
            let unsaved = !self.is_recoverable(value);
            let present = self.entries.iter().any(|entry| entry.value == Some(value));
            (unsaved && present).then(|| (self.fill(value, Home::own(value)), None))
        })?;
        let cost = Cost::of(&action);
        if action.phase() != Phase::Reader || !self.sheet.fits(cost) {
            return None;
        }
        self.sheet.reserve(self.sheet.now(), cost);
        self.draft.drops.push((value, Rank::fetch(self.draft.fetches.len())));
        self.draft.fetches.push(Fetch { value, action, reason });
        Some(())
    }

    /// Finishes the instruction. It fails if results in flight push off a value that cannot be
    /// saved.
    pub fn close(&mut self, demand: &Demand) -> Option<()> {
        let plan = self.best_plan(demand)?;
        let plan = self.drop_needless_rescue(plan.harm, demand).unwrap_or(plan);
        self.carry_out(&plan, demand);
        self.shift();
        if self.has_registers() {
            self.free_registers(&plan.evicted, demand);
        }
        self.entries.drain(..self.entries.len().saturating_sub(self.length));
        let now = self.sheet.now();
        self.flights.retain(|flight| flight.due != now);
        Some(())
    }

    /// Writes the rescue, the spills and the fetches that the draft counts on.
    fn carry_out(&mut self, plan: &Plan, demand: &Demand) {
        let (now, compaction) = (self.sheet.now(), self.draft.compaction.take());
        let is_crowded = compaction.is_some() || !plan.spills.is_empty();
        let crowding = if is_crowded { self.crowding(demand) } else { Reason::LongLived };
        if let Some(compaction) = compaction {
            self.write_rescue(compaction, crowding);
        }
        plan.spills.iter().for_each(|&spill| self.write_spill(spill, crowding));
        for Fetch { value, action, reason } in self.draft.fetches.drain(..) {
            let mut op = Op::new(action, &[], &[value]);
            if let Some(from) = op.storage() {
                op.note.reason = reason.or(Some(crowding));
                Home::of(from).into_iter().for_each(|home| self.stored.note_fill(home, now));
            }
            self.sheet.write(now, op);
        }
    }

    /// Puts the draft's drops on the belt, and empties it.
    fn shift(&mut self) {
        let (now, Draft { reads, drops, harm, forks, .. }) = (self.sheet.now(), &mut self.draft);
        for Read { value, .. } in reads.drain(..) {
            if let Some(entry) = self.entries.iter_mut().rfind(|entry| entry.value == Some(value)) {
                entry.read = now;
            }
        }
        drops.sort_by_key(|&(_, rank)| rank);
        for (value, _) in drops.drain(..) {
            if let Some(older) = self.entries.iter_mut().find(|entry| entry.value == Some(value)) {
                older.value = None;
            }
            self.entries.push(Entry { value: Some(value), since: now, read: now });
        }
        (*harm, *forks) = (0, false);
    }
}
