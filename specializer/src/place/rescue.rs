//! Closing the gaps between the values on the belt, with a rescue in a past instruction or with
//! the list of the branch to this block.

use super::belt::{Belt, Entry};
use super::spills::Plan;
use crate::schedule::{Cost, Demand, Op, Time};
use beltsim_machine::conasm::Reason;
use beltsim_machine::ops::Action;

/// How many instructions back a rescue may be written.
const RESCUE_WINDOW: Time = 16;

/// A rescue that the draft counts on.
pub struct Compaction {
    /// The instruction before the block's first stands for the branch to it.
    time: Time,
    takes_slot: bool,
    pub uncompacted: Vec<Entry>,
}

impl Belt<'_> {
    /// Supposes a rescue in the last instruction that can take one, if that frees a position.
    pub(super) fn compact(&mut self, demand: &Demand) -> bool {
        let (start, now) = (self.sheet.start, self.sheet.now());
        let has_rescue =
            |time: &Time| self.rescues.iter().rev().take(RESCUE_WINDOW as usize).any(|t| t == time);
        let mut recent = (start.max(now.saturating_sub(RESCUE_WINDOW))..now).rev();
        let site = recent.find(|time| has_rescue(time) || self.sheet.room(*time, Cost::FLOW) > 0);
        let Some(time) = site.or(self.may_compact.then(|| start - 1)) else { return false };
        let takes_slot = time >= start && !has_rescue(&time);

        let stays = |entry: &Entry| {
            let is_needed =
                |value| self.is_worth_keeping(value, demand) || self.draft.touches(value);
            entry.since > time || entry.read > time || entry.value.is_some_and(is_needed)
        };
        let Some(gap) = self.entries.iter().position(|entry| !stays(entry)) else { return false };
        let mut kept = Vec::with_capacity(self.entries.capacity());
        kept.extend_from_slice(&self.entries[..gap]);
        self.entries[gap + 1..].iter().filter(|entry| stays(entry)).for_each(|&e| kept.push(e));
        if takes_slot {
            self.sheet.reserve(time, Cost::FLOW);
        }
        let uncompacted = std::mem::replace(&mut self.entries, kept);
        self.draft.compaction = Some(Compaction { time, takes_slot, uncompacted });
        true
    }

    pub(super) fn uncompact(&mut self) {
        if let Some(compaction) = self.draft.compaction.take() {
            self.entries = compaction.uncompacted;
            if compaction.takes_slot {
                self.sheet.release(compaction.time, Cost::FLOW);
            }
        }
    }

    /// The operations admitted after a rescue was supposed may have used up the values that it
    /// was for.
    pub(super) fn drop_needless_rescue(&mut self, harm: usize, demand: &Demand) -> Option<Plan> {
        let compaction = self.draft.compaction.as_mut()?;
        std::mem::swap(&mut self.entries, &mut compaction.uncompacted);
        let reachable = self.draft.reads.iter().all(|r| self.is_reachable(r.value, r.rank));
        let plan = reachable.then(|| self.plan_spills(demand)).flatten();
        let plan = plan.filter(|plan| plan.harm <= harm);
        let compaction = self.draft.compaction.as_mut()?;
        std::mem::swap(&mut self.entries, &mut compaction.uncompacted);
        plan.inspect(|_| self.uncompact())
    }

    pub(super) fn write_rescue(
        &mut self,
        Compaction { time, takes_slot, .. }: Compaction,
        reason: Reason,
    ) {
        self.compacts_entry |= time < self.sheet.start;
        if takes_slot {
            let mut rescue = Op::new(Action::Rescue, &[], &[]);
            rescue.note.reason = Some(reason);
            self.sheet.write(time, rescue);
            self.rescues.push(time);
        }
    }
}
