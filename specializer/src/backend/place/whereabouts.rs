//! Where each value is, at one point of a trace. It is the same for belts and registers.

use super::draft::{Draft, Rank, Read};
use crate::backend::code::{Home, InFlight, Sheet, Time};
use crate::backend::context::Context;
use crate::backend::labels::{Content, Labels, Stored};
use crate::backend::trace::Demand;
use crate::ssa::Value;
use beltsim_machine::conasm::{Pending, Reason};
use beltsim_machine::ops::Action;
use rustc_hash::FxHashMap;

/// A position on the belt, or a register that is taken.
#[derive(Clone, Copy)]
pub struct Entry {
    /// `None` is a value that nothing will read.
    pub value: Option<Value>,
    /// The instruction that dropped it.
    pub since: Time,
    /// The last instruction that reads it.
    pub read: Time,
}

pub struct Whereabouts<'c> {
    pub(super) cx: &'c Context<'c>,
    pub(super) labels: &'c Labels,
    /// The machine's belt positions, or its registers.
    pub(super) length: usize,
    /// As the current instruction finds them, the first to go first.
    pub(super) entries: Vec<Entry>,
    pub flights: Vec<InFlight>,
    pub spilled: Spilled,
    /// The instructions so far, and the current one.
    pub sheet: Sheet,
    pub(super) draft: Draft,
}

/// The scratchpad and frame memory.
pub struct Spilled {
    pub stored: Stored,
    /// Every spill so far, to tell each side exit which of them precede it.
    pub writes: Vec<(Time, Home, Content)>,
    /// The shared homes that the next branch to a label expects values in.
    pub(super) destined: FxHashMap<Value, Home>,
    /// A shared home is written only after the last exit, which may rely on what it held.
    pub(super) shared_from: Time,
    /// An index into what a branch needs saved.
    pub(super) last_unsaved: std::cell::Cell<usize>,
}

impl Whereabouts<'_> {
    pub fn free_stations(&self) -> usize {
        let held = self.flights.iter().filter(|flight| flight.holds_station()).count();
        // The label of a kernel on trial may expect more loads than any branch could hand it.
        (self.cx.machine.retire_stations as usize).saturating_sub(held)
    }

    /// How many results will drop after this instruction, whatever else is scheduled.
    pub fn bound_to_drop(&self) -> usize {
        let later = self.sheet.now() + 1..InFlight::UNDECIDED;
        self.flights.iter().filter(|flight| later.contains(&flight.due)).count()
    }

    /// Whether a result is on its way that is not just a fill.
    pub fn awaits_result(&self) -> bool {
        let mut timed = self.flights.iter().filter(|flight| flight.due != InFlight::UNDECIDED);
        timed.any(|flight| !matches!(flight.pending, Pending::Fill(_)))
    }

    /// How many positions the values that are wanted soon will take.
    pub fn pressure(&self, demand: &Demand) -> usize {
        self.count(|value| demand.is_wanted_soon(value)) + self.bound_to_drop()
    }

    /// Whether it is on the belt or on its way there.
    pub fn is_present(&self, value: Value) -> bool {
        self.entries.iter().any(|entry| entry.value == Some(value))
            || self.draft.has_drop(value)
            || self.flights.iter().any(|flight| flight.value == value)
    }

    pub fn is_recoverable(&self, value: Value) -> bool {
        self.spilled.stored.place(value).is_some() || self.labels.recipe(self.cx, value).is_some()
    }

    /// Whether making the value again takes no more than a reader slot.
    pub fn is_cheap_constant(&self, value: Value) -> bool {
        self.cx.selected.floating[value].is_some() && !self.cx.selected.is_costly_constant(value)
    }

    /// The operation that would put the value back on the belt now.
    pub fn fetch_action(&self, value: Value) -> Option<(Action, Option<Reason>)> {
        if let Some(recipe) = self.labels.recipe(self.cx, value) {
            return Some((recipe.clone(), None));
        }
        let home = self.spilled.stored.place(value)?;
        let content = self.spilled.stored.content(home).filter(|c| c.ready <= self.sheet.now())?;
        Some((self.fill(value, home), Some(content.reason)))
    }

    pub fn fill(&self, value: Value, home: Home) -> Action {
        Action::Fill { from: self.labels.homes.storage(home), ty: self.cx.function.types[value] }
    }

    /// Why values are leaving the belt or being rescued.
    pub fn crowding(&self, demand: &Demand) -> Reason {
        if self.count(|value| demand.is_live(value)) >= self.length {
            Reason::Saturated
        } else {
            Reason::LongLived
        }
    }

    /// How many values on the belt pass a test, with the drops of this instruction.
    pub fn count(&self, test: impl Fn(Value) -> bool) -> usize {
        let found = self.entries.iter().filter(|entry| entry.value.is_some_and(&test)).count();
        found + self.draft.drops.iter().filter(|&&(value, _)| test(value)).count()
    }

    pub fn is_worth_keeping(&self, value: Value, demand: &Demand) -> bool {
        demand.is_live(value) && (!self.is_recoverable(value) || self.is_wanted(value, demand))
    }

    pub fn is_wanted(&self, value: Value, demand: &Demand) -> bool {
        self.draft.awaited.contains(&value)
            || demand.is_wanted_soon(value) && !self.draft.unwanted.contains(&value)
    }

    /// The value's position as the current instruction finds the belt.
    pub fn behind(&self, value: Value) -> Option<usize> {
        self.entries.iter().rev().position(|entry| entry.value == Some(value))
    }

    pub fn add_read(&mut self, value: Value, rank: Rank) {
        let behind =
            self.draft.drop_seen_by(value, rank).map_or_else(|| self.behind(value), |_| Some(0));
        let margin = behind.map_or(0, |behind| self.length.saturating_sub(behind));
        self.draft.reads.push(Read { value, rank, margin });
    }
}
