//! Putting values in the homes where a label expects them.

use super::draft::Rank;
use super::placer::{Manner, Placer};
use super::whereabouts::{Entry, Spilled};
use crate::backend::code::{Home, Op};
use crate::backend::labels::Needs;
use crate::backend::trace::Demand;
use crate::backend::tuning::SAVES_IN_VIEW;
use crate::ssa::{BlockId, Value, Values};
use beltsim_machine::conasm::Reason;
use beltsim_machine::ops::Action;
use smallvec::SmallVec;

impl Placer<'_> {
    /// From now on, values that fall off go straight to the homes that this branch needs.
    pub fn head_for(&mut self, saved: &[(Value, Home)]) {
        self.state.spilled.destined.clear();
        self.state
            .spilled
            .destined
            .extend(saved.iter().copied().filter(|(_, home)| home.is_shared()));
    }

    pub fn has_saved(&self, needs: &Needs) -> bool {
        self.first_unsaved(needs).is_none()
    }

    /// The search goes round from where it last ended, so a long list is not passed again and again.
    fn first_unsaved(&self, needs: &Needs) -> Option<usize> {
        let Spilled { stored, last_unsaved, .. } = &self.state.spilled;
        let start = last_unsaved.get().min(needs.saved.len());
        let is_unsaved = |&index: &usize| !stored.holds(needs.saved[index].1, needs.saved[index].0);
        (start..needs.saved.len())
            .chain(0..start)
            .find(is_unsaved)
            .inspect(|&index| last_unsaved.set(index))
    }

    /// Whether a branch in this instruction would let the label fill when it wants to.
    pub fn is_timely(&self, target: BlockId, needs: &Needs) -> bool {
        let entered = self.state.sheet.now() + 1;
        needs.saved.iter().all(|&(_, home)| {
            let ready = self.state.spilled.stored.content(home).map_or(0, |content| content.ready);
            ready <= entered
                || self.state.labels.patience(target, home).is_none_or(|p| ready <= entered + p)
        })
    }

    /// Saves what it can of what a branch needs saved. Politely, it leaves alone the homes whose
    /// values are still live.
    pub fn save(&mut self, needs: &Needs, demand: &Demand, manner: Manner) {
        let mut blocked = false;
        let first = if needs.saved.len() > SAVES_IN_VIEW {
            self.first_unsaved(needs).unwrap_or(0)
        } else {
            0
        };
        for &(value, home) in needs.saved[first..].iter().take(SAVES_IN_VIEW) {
            if self.state.spilled.stored.holds(home, value) || self.state.draft.awaits_spill(value)
            {
                continue;
            }
            let tenant = self.state.tenant(home, demand);
            if manner == Manner::Polite && tenant.is_some() {
                continue;
            }
            if !self.save_one(value, home, tenant, demand, manner) && !blocked {
                // Fetching for several at once could push off each other's operands for ever.
                blocked = true;
                let operands: Values = [value].into_iter().chain(tenant).collect();
                // Or the rescue that makes room for one could drop the other.
                if tenant.is_some() {
                    self.state.draft.awaited.clone_from(&operands);
                }
                self.prefetch(&operands, demand, manner);
                self.hold(&operands, demand);
            }
        }
    }

    /// Spills these riders of the branch just admitted wherever a slot is spare. A spill that no
    /// fill comes to read is removed again.
    pub fn save_if_free(&mut self, riders: &[Value], demand: &Demand) {
        for &value in riders {
            if !self.state.is_recoverable(value) && !self.state.draft.awaits_spill(value) {
                self.save_one(value, Home::own(value), None, demand, Manner::Polite);
            }
        }
    }

    fn save_one(
        &mut self,
        value: Value,
        home: Home,
        tenant: Option<Value>,
        demand: &Demand,
        manner: Manner,
    ) -> bool {
        let since =
            self.state.entries.iter().find(|e| e.value == Some(value)).map(|entry| entry.since);
        let now = self.state.sheet.now();
        let is_open = match home.is_shared() {
            true => self.state.spilled.shared_from <= now,
            false => {
                self.state.is_recoverable(value)
                    || self.store.is_reachable(&self.state, value, Rank::WRITER)
            }
        };
        let may_now = is_open && self.state.sheet.fits(self.state.spill_cost(home));
        // Unless it must, it does not go back to instructions that run more often.
        let floor = if may_now { self.state.sheet.cooler_from } else { 0 };
        if let (Some(since), Some(vacant)) = (since, self.state.vacant_from(home, demand))
            && self.spill_earlier(value, home, since.max(vacant).max(floor), Reason::Join, demand)
        {
            return true;
        }
        if !may_now {
            return false;
        }
        // The tenant moves to the belt, and from there to a home of its own if it falls off.
        let mut op = Op::new(Action::Spill(self.state.labels.homes.storage(home)), &[value], &[]);
        op.args.extend(tenant);
        op.note.reason = Some(Reason::Join);
        let Ok(index) = self.admit(op, false, demand, manner) else { return false };
        self.state.sheet.ops[index].1.args.truncate(1);
        self.note_spill(now, value, home, Reason::Join);
        true
    }

    /// Makes room for these operands, at the expense of every other value that can be spilled.
    pub fn clear_for(&mut self, operands: &[Value], demand: &Demand) {
        let missing = operands.iter().filter(|&&value| !self.state.is_present(value)).count();
        let live =
            |entry: &&Entry| entry.value.is_some_and(|v| self.state.is_worth_keeping(v, demand));
        let kept: SmallVec<[Entry; 32]> = self.state.entries.iter().filter(live).copied().collect();
        let excess = (kept.len() + missing + 1).saturating_sub(self.state.length);
        let others = kept.iter().filter_map(|entry| Some((entry.value?, entry.since)));
        for (value, since) in others.filter(|(value, _)| !operands.contains(value)).take(excess) {
            if !self.state.is_recoverable(value) && !self.state.draft.awaits_spill(value) {
                self.spill_earlier(value, Home::own(value), since, Reason::Saturated, demand);
            }
            self.state.draft.unwanted.push(value);
        }
    }
}
