//! Making the instruction under construction legal: the fills that bring its operands into reach,
//! the spills that save what it pushes off, and the rescue that spares both.

use super::Home;
use super::belt::{Belt, Entry, Manner};
use crate::schedule::{Cost, Demand, Op, Time};
use crate::ssa::Value;
use beltsim_machine::conasm::Reason;
use beltsim_machine::ops::{Action, Phase};
use smallvec::SmallVec;

/// How many instructions back a rescue may be written.
const RESCUE_WINDOW: Time = 16;

/// Orders the reads and drops of one instruction. A read sees the drops of lower rank.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank(Phase, u32);

impl Rank {
    pub const WRITER: Rank = Rank(Phase::Writer, 0);

    pub fn drop(phase: Phase, order: u32) -> Rank {
        Rank(phase, order + 1)
    }

    /// Only calls see the earlier drops of their own phase.
    pub fn read(phase: Phase, order: u32) -> Rank {
        Rank(phase, if phase == Phase::Call { order } else { 0 })
    }

    fn fetch(index: usize) -> Rank {
        Rank(Phase::Reader, u32::MAX / 2 + index as u32)
    }

    pub fn phase(self) -> Phase {
        self.0
    }

    /// The first read that sees this drop. Drops that share it happen at the same moment.
    pub fn moment(self) -> Rank {
        match self.0 {
            Phase::Reader => Rank(Phase::Op, 0),
            Phase::Op => Rank(Phase::Call, 0),
            Phase::Call => self,
            Phase::Pick | Phase::Writer => Rank::WRITER,
        }
    }

    fn sees(self, drop: Rank) -> bool {
        drop <= self
    }
}

#[derive(Default)]
pub struct Draft {
    pub reads: Vec<(Value, Rank)>,
    pub drops: Vec<(Value, Rank)>,
    /// How many results are bound to drop in later instructions.
    pub coming: usize,
    /// It has a side exit.
    pub forks: bool,
    /// Fills and constants of the reader phase. Each also has its drop.
    fetches: Vec<(Value, Action, Option<Reason>)>,
    /// How many values that are wanted soon it pushes off.
    harm: usize,
    compaction: Option<Compaction>,
}

/// A rescue that the draft counts on.
struct Compaction {
    /// The instruction before the block's first stands for the branch to it.
    time: Time,
    takes_slot: bool,
    uncompacted: Vec<Entry>,
}

#[derive(Clone, Copy)]
pub struct Mark {
    reads: usize,
    drops: usize,
    fetches: usize,
    coming: usize,
}

#[derive(Default)]
pub(super) struct Plan {
    pub spills: SmallVec<[(Time, Value, Home); 4]>,
    pub harm: usize,
    /// The values that give up their registers.
    pub evicted: SmallVec<[Value; 4]>,
}

impl Draft {
    pub fn mark(&self) -> Mark {
        Mark {
            reads: self.reads.len(),
            drops: self.drops.len(),
            fetches: self.fetches.len(),
            coming: self.coming,
        }
    }

    pub fn uncompacted_entries(&mut self) -> impl Iterator<Item = &mut Entry> {
        self.compaction.iter_mut().flat_map(|compaction| &mut compaction.uncompacted)
    }

    /// Whether the value is filled on the promise of a spill that closing will write.
    pub fn awaits_spill(&self, value: Value) -> bool {
        self.fetches
            .iter()
            .any(|fetch| matches!(fetch, (v, Action::Fill { .. }, None) if *v == value))
    }

    pub fn touches(&self, value: Value) -> bool {
        self.reads.iter().chain(&self.drops).any(|&(touched, _)| touched == value)
    }
}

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
        for (_, action, _) in self.draft.fetches.drain(mark.fetches..) {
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
        while let Some(&(value, _)) =
            self.draft.reads.iter().find(|&&(value, rank)| !self.is_reachable(value, rank))
        {
            self.fetch(value)?;
        }
        self.plan_spills(demand)
    }

    pub(super) fn is_reachable(&self, value: Value, read: Rank) -> bool {
        let seen = || self.draft.drops.iter().filter(|&&(_, drop)| read.sees(drop));
        let position = match seen().find(|&&(dropped, _)| dropped == value) {
            Some(&(_, own)) => Some(seen().filter(|&&(_, drop)| drop > own).count()),
            None => {
                let behind = self.entries.iter().rev().position(|e| e.value == Some(value));
                behind.map(|behind| behind + seen().count())
            }
        };
        position
            .is_some_and(|position| self.has_registers() || position < self.cx.machine.operands())
    }

    fn fetch(&mut self, value: Value) -> Option<()> {
        if self.draft.drops.iter().any(|&(dropped, _)| dropped == value) {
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
        self.draft.fetches.push((value, action, reason));
        Some(())
    }

    fn plan_spills(&self, demand: &Demand) -> Option<Plan> {
        if self.has_registers() {
            return self.plan_evictions(demand);
        }
        let (length, drops) = (self.cx.machine.operands(), &self.draft.drops);
        let mut plan = Plan::default();
        if drops.len() > length {
            let lost = |&(value, rank): &(Value, Rank)| {
                let behind = drops.iter().filter(|&&(_, later)| later > rank).count();
                behind >= length && demand.is_live(value) && !self.is_recoverable(value)
            };
            if drops.iter().any(lost) {
                return None;
            }
        }
        let pushed = (self.entries.len() + drops.len()).saturating_sub(length);
        // Results in flight push values off whether or not a slot is free by then, and flow slots
        // for frame memory often are not.
        let homes = &self.labels.homes;
        let coming = if homes.any_in_frame() { self.draft.coming } else { 0 };
        let at_risk = (self.entries.len() + drops.len() + coming).saturating_sub(length);
        // A rescue can come after a value was fetched in its place.
        let examined = if self.draft.fetches.is_empty() { at_risk } else { length };
        for (index, entry) in self.entries.iter().enumerate().take(examined) {
            let Some(value) = entry.value else { continue };
            let fetch = self.draft.fetches.iter().find(|fetch| fetch.0 == value);
            let leaves = index < pushed
                || index < at_risk
                    && homes.in_frame(Home::own(value))
                    && !self.is_recoverable(value);
            if fetch.is_none() && !(leaves && demand.is_live(value)) {
                continue;
            }
            let is_constant = self.cx.selected.floating[value]
                .as_ref()
                .is_some_and(|constant| Cost::of(constant) != Cost::FLOW);
            plan.harm +=
                usize::from(!is_constant && (fetch.is_some() || self.is_wanted(value, demand)));
            if fetch.map_or_else(|| self.is_recoverable(value), |_| !self.draft.awaits_spill(value))
            {
                continue;
            }
            let spill = if fetch.is_some() {
                let own = Home::own(value);
                let in_time =
                    |time: &Time| time + self.cx.machine.latency.spill <= self.sheet.now();
                let site = self.spill_site(own, entry.since, &plan.spills).filter(in_time);
                site.map(|time| (time, value, own))
            } else {
                self.last_spill(value, entry.since, &plan, demand)
            };
            plan.spills.push(spill?);
        }
        Some(plan)
    }

    /// The spill of a value that is leaving.
    pub(super) fn last_spill(
        &self,
        value: Value,
        since: Time,
        plan: &Plan,
        demand: &Demand,
    ) -> Option<(Time, Value, Home)> {
        let own = Home::own(value);
        let site = |home, from| Some((self.spill_site(home, from, &plan.spills)?, value, home));
        let destined = self
            .destined
            .get(&value)
            .and_then(|&home| site(home, since.max(self.vacant_from(home, demand)?)));
        let is_far = !demand.is_wanted_soon(value);
        destined
            .or_else(|| site(own, since.max(self.sheet.cooler_from)).filter(|_| is_far))
            .or_else(|| site(own, since))
    }

    /// A past instruction with a slot for a spill: the last one that lets a fill follow at once,
    /// since the later it is the fewer paths run it, or else the first.
    pub(super) fn spill_site(
        &self,
        home: Home,
        from: Time,
        planned: &[(Time, Value, Home)],
    ) -> Option<Time> {
        let cost = self.spill_cost(home);
        let has_room = |&time: &Time| {
            let rivals = planned.iter().filter(|p| p.0 == time && self.spill_cost(p.2) == cost);
            self.sheet.room(time, cost) > rivals.count()
        };
        let (from, now) = (from.max(self.sheet.first), self.sheet.now());
        let split =
            (now + 1).saturating_sub(self.cx.machine.latency.spill).clamp(from.min(now), now);
        (from..split).rev().chain(split..now).find(has_room)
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
        planned.retain(|&mut (_, spilled, _)| spilled != value);
        let Some(time) = self.spill_site(home, from, &planned) else { return false };
        self.sheet.reserve(time, self.spill_cost(home));
        self.write_spill(time, value, home, reason);
        true
    }

    /// Supposes a rescue in the last instruction that can take one, if that frees a position.
    fn compact(&mut self, demand: &Demand) -> bool {
        let (start, now) = (self.sheet.start, self.sheet.now());
        let has_rescue =
            |time: &Time| self.rescues.iter().rev().take(RESCUE_WINDOW as usize).any(|t| t == time);
        let mut recent = (start.max(now.saturating_sub(RESCUE_WINDOW))..now).rev();
        let site = recent.find(|time| has_rescue(time) || self.sheet.room(*time, Cost::FLOW) > 0);
        let Some(time) = site.or(self.may_compact.then(|| start - 1)) else { return false };
        let takes_slot = time >= start && !has_rescue(&time);

        let stays = |entry: &&Entry| {
            let is_needed =
                |value| self.draft.touches(value) || self.is_worth_keeping(value, demand);
            entry.since > time || entry.read > time || entry.value.is_some_and(is_needed)
        };
        let kept: Vec<Entry> = self.entries.iter().filter(stays).copied().collect();
        if kept.len() == self.entries.len() {
            return false;
        }
        if takes_slot {
            self.sheet.reserve(time, Cost::FLOW);
        }
        let uncompacted = std::mem::replace(&mut self.entries, kept);
        self.draft.compaction = Some(Compaction { time, takes_slot, uncompacted });
        true
    }

    fn uncompact(&mut self) {
        if let Some(compaction) = self.draft.compaction.take() {
            self.entries = compaction.uncompacted;
            if compaction.takes_slot {
                self.sheet.release(compaction.time, Cost::FLOW);
            }
        }
    }

    /// The operations admitted after a rescue was supposed may have used up the values that it
    /// was for.
    fn drop_needless_rescue(&mut self, harm: usize, demand: &Demand) -> Option<Plan> {
        let compaction = self.draft.compaction.as_mut()?;
        std::mem::swap(&mut self.entries, &mut compaction.uncompacted);
        let reachable = self.draft.reads.iter().all(|&(v, rank)| self.is_reachable(v, rank));
        let plan = self.plan_spills(demand).filter(|plan| reachable && plan.harm <= harm);
        let compaction = self.draft.compaction.as_mut()?;
        std::mem::swap(&mut self.entries, &mut compaction.uncompacted);
        plan.inspect(|_| self.uncompact())
    }

    /// Finishes the instruction. It fails if results in flight push off a value that cannot be
    /// saved.
    pub fn close(&mut self, demand: &Demand) -> Option<()> {
        let now = self.sheet.now();
        let plan = self.best_plan(demand)?;
        let plan = self.drop_needless_rescue(plan.harm, demand).unwrap_or(plan);
        let compaction = self.draft.compaction.take();
        let crowded = compaction.is_some() || !plan.spills.is_empty();
        let crowding = if crowded { self.crowding(demand) } else { Reason::LongLived };
        match compaction {
            Some(Compaction { time, takes_slot: true, .. }) => {
                let mut rescue = Op::new(Action::Rescue, &[], &[]);
                rescue.note.reason = Some(crowding);
                self.sheet.write(time, rescue);
                self.rescues.push(time);
            }
            Some(Compaction { time, .. }) => self.compacts_entry |= time < self.sheet.start,
            None => {}
        }
        for (time, value, home) in plan.spills {
            self.sheet.reserve(time, self.spill_cost(home));
            self.write_spill(time, value, home, crowding);
        }
        for (value, action, reason) in self.draft.fetches.drain(..) {
            let mut op = Op::new(action, &[], &[value]);
            if let Action::Fill { from, .. } = op.action {
                op.note.reason = reason.or(Some(crowding));
                Home::of(from).into_iter().for_each(|home| self.stored.note_fill(home, now));
            }
            self.sheet.write(now, op);
        }

        let Draft { reads, drops, harm, .. } = &mut self.draft;
        for entry in &mut self.entries {
            if reads.iter().any(|&(value, _)| entry.value == Some(value)) {
                entry.read = now;
            }
            if drops.iter().any(|&(value, _)| entry.value == Some(value)) {
                entry.value = None;
            }
        }
        drops.sort_by_key(|&(_, rank)| rank);
        let dropped = drops.drain(..).map(|(v, _)| Entry { value: Some(v), since: now, read: now });
        self.entries.extend(dropped);
        reads.clear();
        *harm = 0;
        self.draft.forks = false;
        if self.has_registers() {
            self.free_registers(&plan.evicted, demand);
        }
        let excess = self.entries.len().saturating_sub(self.cx.machine.operands());
        self.entries.drain(..excess);
        self.flights.retain(|flight| flight.due != now);
        Some(())
    }
}
