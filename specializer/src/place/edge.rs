//! Putting values in the homes where a label expects them.

use super::belt::{Belt, Entry, Manner};
use super::draft::Rank;
use super::{Home, Needs};
use crate::schedule::{Demand, Op, Time};
use crate::ssa::{BlockId, Value, Values};
use beltsim_machine::conasm::Reason;
use beltsim_machine::ops::Action;
use smallvec::SmallVec;

impl Belt<'_> {
    /// From now on, values that fall off go straight to the homes that this branch needs.
    pub fn head_for(&mut self, saved: &[(Value, Home)]) {
        self.destined.clear();
        self.destined.extend(saved.iter().copied().filter(|(_, home)| home.is_shared()));
    }

    pub fn has_saved(&self, needs: &Needs) -> bool {
        needs.saved.iter().all(|&(value, home)| self.stored.holds(home, value))
    }

    /// Whether a branch in this instruction would let the label fill when it wants to.
    pub fn is_timely(&self, target: BlockId, needs: &Needs) -> bool {
        let entered = self.sheet.now() + 1;
        needs.saved.iter().all(|&(_, home)| {
            let ready = self.stored.content(home).map_or(0, |content| content.ready);
            ready <= entered
                || self.labels.patience(target, home).is_none_or(|p| ready <= entered + p)
        })
    }

    /// Saves what it can of what a branch needs saved. Politely, it leaves alone the homes whose
    /// values are still live.
    pub fn save(&mut self, needs: &Needs, demand: &Demand, manner: Manner) {
        let mut blocked = false;
        for &(value, home) in &needs.saved {
            if self.stored.holds(home, value) || self.draft.awaits_spill(value) {
                continue;
            }
            let tenant = self.tenant(home, demand);
            if manner == Manner::Polite && tenant.is_some() {
                continue;
            }
            if !self.save_one(value, home, tenant, demand, manner) && !blocked {
                // Fetching for several at once could push off each other's operands for ever.
                blocked = true;
                let operands: Values = [value].into_iter().chain(tenant).collect();
                // Or the rescue that makes room for one could drop the other.
                if tenant.is_some() {
                    self.awaited.clone_from(&operands);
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
            if !self.is_recoverable(value) && !self.draft.awaits_spill(value) {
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
        let since = self.entries.iter().find(|e| e.value == Some(value)).map(|entry| entry.since);
        let now = self.sheet.now();
        let is_open = match home.is_shared() {
            true => self.shared_from <= now,
            false => self.is_recoverable(value) || self.is_reachable(value, Rank::WRITER),
        };
        let may_now = is_open && self.sheet.fits(self.spill_cost(home));
        // Unless it must, it does not go back to instructions that run more often.
        let floor = if may_now { self.sheet.cooler_from } else { 0 };
        if let (Some(since), Some(vacant)) = (since, self.vacant_from(home, demand))
            && self.spill_earlier(value, home, since.max(vacant).max(floor), Reason::Join, demand)
        {
            return true;
        }
        if !may_now {
            return false;
        }
        // The tenant moves to the belt, and from there to a home of its own if it falls off.
        let mut op = Op::new(Action::Spill(self.labels.homes.storage(home)), &[value], &[]);
        op.args.extend(tenant);
        op.note.reason = Some(Reason::Join);
        let Ok(index) = self.admit(op, false, demand, manner) else { return false };
        self.sheet.ops[index].1.args.truncate(1);
        self.note_spill(now, value, home, Reason::Join);
        true
    }

    /// Makes room for these operands, at the expense of every other value that can be spilled.
    pub fn clear_for(&mut self, operands: &[Value], demand: &Demand) {
        let missing = operands.iter().filter(|&&value| !self.is_present(value)).count();
        let live = |entry: &&Entry| entry.value.is_some_and(|v| self.is_worth_keeping(v, demand));
        let kept: SmallVec<[Entry; 32]> = self.entries.iter().filter(live).copied().collect();
        let excess = (kept.len() + missing + 1).saturating_sub(self.length);
        let others = kept.iter().filter_map(|entry| Some((entry.value?, entry.since)));
        for (value, since) in others.filter(|(value, _)| !operands.contains(value)).take(excess) {
            if !self.is_recoverable(value) && !self.draft.awaits_spill(value) {
                self.spill_earlier(value, Home::own(value), since, Reason::Saturated, demand);
            }
            self.unwanted.push(value);
        }
    }

    /// The live value that would be lost if the home were overwritten.
    fn tenant(&self, home: Home, demand: &Demand) -> Option<Value> {
        let value = self.stored.content(home)?.value;
        let relies = self.stored.place(value) == Some(home) && demand.is_live(value);
        (relies && self.labels.recipe(self.cx, value).is_none()).then_some(value)
    }

    /// The first instruction in which the home may be overwritten, if what it holds is dead.
    pub(super) fn vacant_from(&self, home: Home, demand: &Demand) -> Option<Time> {
        if !home.is_shared() {
            return Some(0);
        }
        match self.stored.content(home) {
            Some(old) if demand.is_live(old.value) || self.draft.touches(old.value) => None,
            old => Some(self.shared_from.max(old.map_or(0, |old| old.free))),
        }
    }
}
