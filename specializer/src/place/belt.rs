//! Following the belt while a trace is scheduled, one instruction at a time.
//!
//! The model only ever overestimates a position: which values a rescue lists, and so where they
//! really are, is worked out when all the code is known.

use super::draft::{Draft, Rank};
use super::stored::{Content, Stored};
use super::{Handover, Home, Labels};
use crate::schedule::{Context, Cost, Demand, Op, Sheet, Time};
use crate::ssa::{Value, Values};
use beltsim_machine::conasm::{Pending, Reason};
use beltsim_machine::ops::{Action, Phase};
use rustc_hash::FxHashMap;
use strum::EnumIter;

#[derive(Clone, Copy)]
pub(super) struct Entry {
    /// `None` is a value that nothing will read.
    pub value: Option<Value>,
    /// The instruction that dropped it.
    pub since: Time,
    /// The last instruction that reads it.
    pub read: Time,
}

/// A result that has been issued and has not dropped.
#[derive(Clone, Copy, Debug)]
pub struct Flight {
    pub value: Value,
    pub pending: Pending,
    /// `Flight::UNDECIDED` for a load whose delay is still open.
    pub due: Time,
    /// Rises with the order of issue.
    pub order: u32,
    /// A side block has received it, so it holds its register before it lands.
    pub forked: bool,
}

impl Flight {
    pub const UNDECIDED: Time = Time::MAX;

    fn holds_station(&self) -> bool {
        !matches!(self.pending, Pending::Value { .. })
    }
}

/// What an operation may cost the others.
#[derive(Clone, Copy, PartialEq)]
pub enum Manner {
    Insistent,
    /// It must not push off a value that is wanted soon.
    Polite,
}

/// Results in flight land whether or not the belt has room for them by then, so a schedule can
/// fail. Each level is tried on a tree when the one before has failed.
#[derive(Clone, Copy, PartialEq, EnumIter)]
pub enum Caution {
    None,
    /// No load is deferred, and results in flight take no more than half the belt.
    FewInFlight,
    /// One operation at a time, and every live value is spilled before a result goes in flight.
    /// It is slow, and always succeeds.
    Utmost,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Refusal {
    NoSlot,
    /// An operand is out of reach, or a live value would be lost.
    Operands,
}

pub struct Belt<'c> {
    pub(super) cx: &'c Context<'c>,
    pub(super) labels: &'c Labels,
    /// The machine's belt positions, or its registers.
    pub(super) length: usize,
    /// As the current instruction finds them, oldest first.
    pub(super) entries: Vec<Entry>,
    pub(super) draft: Draft,
    pub(super) may_compact: bool,
    /// The instructions that hold a rescue.
    pub(super) rescues: Vec<Time>,
    /// The shared homes that the next branch to a label expects values in.
    pub(super) destined: FxHashMap<Value, Home>,
    /// A shared home is written only after the last exit, which may rely on what it held.
    pub(super) shared_from: Time,
    pub caution: Caution,
    next_order: u32,
    /// Values that this instruction lets go of, however soon they are wanted.
    pub(super) unwanted: Vec<Value>,
    /// Values that this instruction keeps for a spill, though no operation wants them.
    pub(super) awaited: Values,
    pub flights: Vec<Flight>,
    pub stored: Stored,
    pub sheet: Sheet,
    /// Every spill so far, to tell each side exit which of them precede it.
    pub writes: Vec<(Time, Home, Content)>,
    pub compacts_entry: bool,
}

impl<'c> Belt<'c> {
    pub fn new(
        cx: &'c Context<'c>,
        labels: &'c Labels,
        handover: &Handover,
        stored: Stored,
        sheet: Sheet,
        caution: Caution,
    ) -> Belt<'c> {
        let length = cx.machine.operands();
        let (mut entries, mut flights) = (Vec::with_capacity(length + 16), Vec::with_capacity(16));
        entries.extend_from_slice(&handover.entries);
        flights.extend_from_slice(&handover.flights);
        let mut belt = Belt {
            cx,
            labels,
            entries,
            length,
            draft: Draft::new(),
            may_compact: handover.may_compact,
            rescues: Vec::new(),
            destined: FxHashMap::default(),
            shared_from: sheet.start,
            caution,
            unwanted: Vec::new(),
            awaited: Values::new(),
            next_order: handover.flights.iter().map(|flight| flight.order + 1).max().unwrap_or(0),
            flights,
            stored,
            sheet,
            writes: Vec::new(),
            compacts_entry: false,
        };
        belt.open();
        belt
    }

    fn open(&mut self) {
        let now = self.sheet.now();
        self.draft.coming = self.bound_to_drop();
        let landing = self.flights.iter().filter(|flight| flight.due == now);
        self.draft.drops.extend(landing.map(|f| (f.value, Rank::drop(Phase::Op, f.order))));
    }

    pub fn advance(&mut self) {
        self.sheet.advance();
        self.unwanted.clear();
        self.awaited.clear();
        self.open();
    }

    pub fn free_stations(&self) -> usize {
        let held = self.flights.iter().filter(|flight| flight.holds_station()).count();
        // The label of a kernel on trial may expect more loads than any branch could hand it.
        (self.cx.machine.retire_stations as usize).saturating_sub(held)
    }

    /// How many results will drop after this instruction, whatever else is scheduled.
    pub fn bound_to_drop(&self) -> usize {
        let later = self.sheet.now() + 1..Flight::UNDECIDED;
        self.flights.iter().filter(|flight| later.contains(&flight.due)).count()
    }

    /// Whether a result is on its way that is not just a fill.
    pub fn awaits_result(&self) -> bool {
        let mut timed = self.flights.iter().filter(|flight| flight.due != Flight::UNDECIDED);
        timed.any(|flight| !matches!(flight.pending, Pending::Fill(_)))
    }

    /// How many positions the values that are wanted soon will take.
    pub fn pressure(&self, demand: &Demand) -> usize {
        self.count(|value| demand.is_wanted_soon(value)) + self.bound_to_drop()
    }

    /// Adds an operation to the current instruction, with the fills and spills that it takes, and
    /// returns its index on the sheet. A `deferred` load waits for `retire` or `fix_due`.
    pub fn admit(
        &mut self,
        op: Op,
        deferred: bool,
        demand: &Demand,
        manner: Manner,
    ) -> Result<usize, Refusal> {
        let (now, cost, phase) = (self.sheet.now(), Cost::of(&op.action), op.action.phase());
        if !self.sheet.fits(cost) || op.action.holds_station() && self.free_stations() == 0 {
            return Err(Refusal::NoSlot);
        }
        let latency = op.action.latency(self.cx.machine);
        let due = if deferred { Flight::UNDECIDED } else { now + latency - 1 };
        let flies = due != now && !deferred;
        if flies && !self.clear_to_fly(demand) {
            return Err(Refusal::NoSlot);
        }
        let order = self.next_order;
        let mark = self.draft.mark();
        self.sheet.reserve(now, cost);
        op.args.iter().for_each(|&arg| self.add_read(arg, Rank::read(phase, order)));
        if due == now {
            let ranks = (order..).map(|order| Rank::drop(phase, order));
            self.draft.drops.extend(op.results.iter().copied().zip(ranks));
        }
        self.draft.coming += usize::from(flies);
        let (flying, forks) = (self.flights.len(), self.draft.forks);
        self.draft.forks |= op.leads_aside();
        if let Some(pending) = Pending::of(&op.action) {
            self.flights.push(Flight { value: op.results[0], pending, due, order, forked: false });
        }
        if !self.settle_or_undo(mark, demand, manner) {
            self.sheet.release(now, cost);
            self.flights.truncate(flying);
            self.draft.forks = forks;
            return Err(Refusal::Operands);
        }
        self.next_order += op.results.len() as u32;
        if op.action.is_exit() {
            self.shared_from = now + 1;
        }
        Ok(self.sheet.write(now, op))
    }

    fn clear_to_fly(&mut self, demand: &Demand) -> bool {
        match self.caution {
            Caution::None => true,
            Caution::FewInFlight => self.bound_to_drop() < self.length / 2,
            Caution::Utmost => self.spill_everything(demand),
        }
    }

    /// Admits a side exit that will settle the delays of so many loads.
    pub fn admit_exit(&mut self, op: Op, loads: usize, demand: &Demand) -> Option<usize> {
        self.draft.coming += loads;
        let admitted = self.admit(op, false, demand, Manner::Insistent).ok();
        self.draft.coming -= if admitted.is_some() { 0 } else { loads };
        admitted
    }

    /// Drops a deferred load in the current instruction.
    pub fn retire(&mut self, value: Value, demand: &Demand, manner: Manner) -> bool {
        let Some(index) = self.flights.iter().position(|flight| flight.value == value) else {
            return false;
        };
        let mark = self.draft.mark();
        self.draft.drops.push((value, Rank::drop(Phase::Op, self.flights[index].order)));
        let settled = self.settle_or_undo(mark, demand, manner);
        if settled {
            self.flights[index].due = self.sheet.now();
        }
        settled
    }

    /// Has a deferred load drop in a later instruction, come what may.
    pub fn fix_due(&mut self, value: Value, due: Time) {
        self.flights.iter_mut().filter(|f| f.value == value).for_each(|flight| flight.due = due);
    }

    /// Brings back what it can of these values, for an operation of a later instruction.
    pub fn prefetch(&mut self, values: &[Value], demand: &Demand, manner: Manner) {
        if self.has_registers() && manner == Manner::Insistent {
            // Or each could take the register of the one before, for ever.
            self.hold(values, demand);
        }
        for &value in values {
            if self.is_present(value) {
                continue;
            }
            match self.fetch_action(value) {
                Some((action, reason)) if action.holds_station() => {
                    let mut op = Op::new(action, &[], &[value]);
                    op.note.reason = reason;
                    let filled =
                        self.admit(op, false, demand, manner).ok().and(self.stored.place(value));
                    filled
                        .into_iter()
                        .for_each(|home| self.stored.note_fill(home, self.sheet.now()));
                }
                Some(_) => _ = self.reach(value, demand, manner),
                None => {}
            }
        }
    }

    /// Keeps less urgent operations from pushing these values off.
    pub fn hold(&mut self, values: &[Value], demand: &Demand) {
        for &value in values {
            if self.is_reachable(value, Rank::WRITER) {
                // On a belt, the values fetched last are also the last to go.
                let manner = if self.has_registers() { Manner::Insistent } else { Manner::Polite };
                self.reach(value, demand, manner);
            }
        }
    }

    /// Has the value on the belt in the writer phase.
    pub(super) fn reach(&mut self, value: Value, demand: &Demand, manner: Manner) -> bool {
        let mark = self.draft.mark();
        self.add_read(value, Rank::WRITER);
        self.settle_or_undo(mark, demand, manner)
    }

    /// Whether it is on the belt or on its way there.
    pub fn is_present(&self, value: Value) -> bool {
        self.entries.iter().any(|entry| entry.value == Some(value))
            || self.draft.has_drop(value)
            || self.flights.iter().any(|flight| flight.value == value)
    }

    pub(super) fn is_recoverable(&self, value: Value) -> bool {
        self.stored.place(value).is_some() || self.labels.recipe(self.cx, value).is_some()
    }

    /// Whether making the value again takes no more than a reader slot.
    pub(super) fn is_cheap_constant(&self, value: Value) -> bool {
        self.cx.selected.floating[value].is_some() && !self.cx.selected.is_costly_constant(value)
    }

    /// The operation that would put the value back on the belt now.
    pub fn fetch_action(&self, value: Value) -> Option<(Action, Option<Reason>)> {
        if let Some(recipe) = self.labels.recipe(self.cx, value) {
            return Some((recipe.clone(), None));
        }
        let home = self.stored.place(value)?;
        let content = self.stored.content(home).filter(|c| c.ready <= self.sheet.now())?;
        Some((self.fill(value, home), Some(content.reason)))
    }

    pub(super) fn fill(&self, value: Value, home: Home) -> Action {
        Action::Fill { from: self.labels.homes.storage(home), ty: self.cx.function.types[value] }
    }

    /// Why values are leaving the belt or being rescued.
    pub(super) fn crowding(&self, demand: &Demand) -> Reason {
        if self.count(|value| demand.is_live(value)) >= self.length {
            Reason::Saturated
        } else {
            Reason::LongLived
        }
    }

    /// How many values on the belt pass a test, with the drops of this instruction.
    pub(super) fn count(&self, test: impl Fn(Value) -> bool) -> usize {
        let found = self.entries.iter().filter(|entry| entry.value.is_some_and(&test)).count();
        found + self.draft.drops.iter().filter(|&&(value, _)| test(value)).count()
    }

    pub(super) fn is_worth_keeping(&self, value: Value, demand: &Demand) -> bool {
        demand.is_live(value) && (!self.is_recoverable(value) || self.is_wanted(value, demand))
    }

    pub(super) fn is_wanted(&self, value: Value, demand: &Demand) -> bool {
        self.awaited.contains(&value)
            || demand.is_wanted_soon(value) && !self.unwanted.contains(&value)
    }
}
