//! The belt as an operand store. Each drop pushes the oldest value off, dead or not, so the means
//! to keep a value is to close the gaps that dead ones leave: with a rescue in a past instruction,
//! or with the list of the branch to this block.

use super::draft::Rank;
use super::spills::Plan;
use super::whereabouts::{Entry, Whereabouts};
use crate::backend::code::{Cost, Home, Op, Time};
use crate::backend::trace::Demand;
use crate::backend::tuning::RESCUE_WINDOW;
use crate::ssa::Value;
use beltsim_machine::conasm::Reason;
use beltsim_machine::ops::Action;
use std::mem::{replace, swap};

pub struct Belt {
    /// The branch to this block may list the values, and so act as a rescue.
    may_compact_entry: bool,
    pub compacts_entry: bool,
    /// The instructions that hold a rescue.
    rescues: Vec<Time>,
    supposed: Option<Rescue>,
}

/// A rescue that the draft counts on.
struct Rescue {
    /// The instruction before the block's first stands for the branch to it.
    time: Time,
    takes_slot: bool,
    /// The belt without it.
    uncompacted: Vec<Entry>,
}

impl Belt {
    pub fn new(may_compact_entry: bool) -> Belt {
        Belt { may_compact_entry, compacts_entry: false, rescues: Vec::new(), supposed: None }
    }

    pub fn is_reachable(state: &Whereabouts, value: Value, read: Rank) -> bool {
        let drops = &state.draft.drops;
        let seen_after = |earlier: Option<Rank>| {
            drops.iter().filter(|&&(_, drop)| read.sees(drop) && Some(drop) > earlier).count()
        };
        match state.draft.drop_seen_by(value, read) {
            Some(own) => drops.len() <= state.length || seen_after(Some(own)) < state.length,
            None => {
                state.behind(value).is_some_and(|behind| behind + seen_after(None) < state.length)
            }
        }
    }

    /// Fails if a live value would be lost.
    pub fn plan_spills(state: &Whereabouts, demand: &Demand) -> Option<Plan> {
        let (draft, homes) = (&state.draft, &state.labels.homes);
        if draft.drops.len() > state.length && Belt::loses_own_drop(state, demand) {
            return None;
        }
        let population = state.entries.len() + draft.drops.len();
        let pushed = population.saturating_sub(state.length);
        // Results in flight push values off whether or not a slot is free by then, and flow slots
        // for frame memory often are not.
        let coming = if homes.any_in_frame() { draft.coming } else { 0 };
        let at_risk = (population + coming).saturating_sub(state.length);
        // A rescue can come after a value was fetched in its place.
        let examined = if draft.fetches.is_empty() { at_risk } else { state.length };
        let mut plan = Plan::default();
        for (index, &Entry { value, since, .. }) in state.entries.iter().enumerate().take(examined)
        {
            let Some(value) = value else { continue };
            let is_early = || homes.in_frame(Home::own(value)) && !state.is_recoverable(value);
            if let Some(fetch) = draft.fetches.iter().find(|fetch| fetch.value == value) {
                plan.harm += usize::from(!state.is_cheap_constant(value));
                if fetch.awaits_spill() {
                    plan.spills.push(state.spill_for_fill(value, since, &plan)?);
                }
            } else if (index < pushed || index < at_risk && is_early()) && demand.is_live(value) {
                plan.harm +=
                    usize::from(!state.is_cheap_constant(value) && state.is_wanted(value, demand));
                if !state.is_recoverable(value) {
                    plan.spills.push(state.last_spill(value, since, &plan, demand)?);
                }
            }
        }
        Some(plan)
    }

    /// Whether the instruction pushes off one of its own results, before that can be spilled.
    fn loses_own_drop(state: &Whereabouts, demand: &Demand) -> bool {
        state.draft.drops.iter().any(|&(value, rank): &(Value, Rank)| {
            let behind = state.draft.drops.iter().filter(|&&(_, later)| later > rank).count();
            behind >= state.length && demand.is_live(value) && !state.is_recoverable(value)
        })
    }

    pub fn supposes_rescue(&self) -> bool {
        self.supposed.is_some()
    }

    pub fn uncompacted(&mut self) -> &mut [Entry] {
        self.supposed.as_mut().map_or(&mut [], |rescue| &mut rescue.uncompacted)
    }

    /// Supposes a rescue in the last instruction that can take one, if that frees a position.
    pub fn suppose_rescue(&mut self, state: &mut Whereabouts, demand: &Demand) -> bool {
        let (start, now) = (state.sheet.start, state.sheet.now());
        let has_rescue =
            |time: &Time| self.rescues.iter().rev().take(RESCUE_WINDOW as usize).any(|t| t == time);
        let mut recent = (start.max(now.saturating_sub(RESCUE_WINDOW))..now).rev();
        let site = recent.find(|time| has_rescue(time) || state.sheet.room(*time, Cost::FLOW) > 0);
        let Some(time) = site.or(self.may_compact_entry.then(|| start - 1)) else { return false };
        let takes_slot = time >= start && !has_rescue(&time);

        let stays = |entry: &Entry| {
            let is_needed =
                |value| state.is_worth_keeping(value, demand) || state.draft.touches(value);
            entry.since > time || entry.read > time || entry.value.is_some_and(is_needed)
        };
        let Some(gap) = state.entries.iter().position(|entry| !stays(entry)) else { return false };
        let mut kept = Vec::with_capacity(state.entries.capacity());
        kept.extend_from_slice(&state.entries[..gap]);
        state.entries[gap + 1..].iter().filter(|entry| stays(entry)).for_each(|&e| kept.push(e));
        if takes_slot {
            state.sheet.reserve(time, Cost::FLOW);
        }
        let uncompacted = replace(&mut state.entries, kept);
        self.supposed = Some(Rescue { time, takes_slot, uncompacted });
        true
    }

    pub fn retract_rescue(&mut self, state: &mut Whereabouts) {
        if let Some(rescue) = self.supposed.take() {
            state.entries = rescue.uncompacted;
            if rescue.takes_slot {
                state.sheet.release(rescue.time, Cost::FLOW);
            }
        }
    }

    /// The operations admitted after a rescue was supposed may have used up the values that it
    /// was for. Gives the plan without it, if that does no more harm.
    pub fn retract_if_needless(
        &mut self,
        state: &mut Whereabouts,
        harm: usize,
        demand: &Demand,
    ) -> Option<Plan> {
        let rescue = self.supposed.as_mut()?;
        swap(&mut state.entries, &mut rescue.uncompacted);
        let reachable =
            state.draft.reads.iter().all(|r| Belt::is_reachable(state, r.value, r.rank));
        let plan = reachable.then(|| Belt::plan_spills(state, demand)).flatten();
        swap(&mut state.entries, &mut rescue.uncompacted);
        plan.filter(|plan| plan.harm <= harm).inspect(|_| self.retract_rescue(state))
    }

    pub fn write_rescue(&mut self, state: &mut Whereabouts, reason: Reason) {
        let Some(Rescue { time, takes_slot, .. }) = self.supposed.take() else { return };
        self.compacts_entry |= time < state.sheet.start;
        if takes_slot {
            let mut rescue = Op::new(Action::Rescue, &[], &[]);
            rescue.note.reason = Some(reason);
            state.sheet.write(time, rescue);
            self.rescues.push(time);
        }
    }
}
