//! What the scheduler can ask of placement.

use super::Handover;
use super::belt::Belt;
use super::draft::{Draft, Rank};
use super::store::Store;
use super::whereabouts::{Spilled, Whereabouts};
use crate::backend::code::{Cost, InFlight, Op, Sheet, Time};
use crate::backend::context::Context;
use crate::backend::labels::{Labels, Stored};
use crate::backend::trace::Demand;
use crate::ssa::Value;
use beltsim_machine::conasm::Pending;
use beltsim_machine::config::OperandStore;
use beltsim_machine::ops::Phase;
use rustc_hash::FxHashMap;
use strum::EnumIter;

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

pub struct Placer<'c> {
    pub state: Whereabouts<'c>,
    pub(super) store: Store,
    pub caution: Caution,
    /// For [`InFlight::order`].
    next_order: u32,
}

impl<'c> Placer<'c> {
    pub fn new(
        cx: &'c Context<'c>,
        labels: &'c Labels,
        handover: &Handover,
        stored: Stored,
        sheet: Sheet,
        caution: Caution,
    ) -> Placer<'c> {
        let length = cx.machine.operands();
        let (mut entries, mut flights) = (Vec::with_capacity(length + 16), Vec::with_capacity(16));
        entries.extend_from_slice(&handover.entries);
        flights.extend_from_slice(&handover.flights);
        let spilled = Spilled {
            stored,
            writes: Vec::new(),
            destined: FxHashMap::default(),
            last_unsaved: Default::default(),
            shared_from: sheet.start,
        };
        let mut placer = Placer {
            next_order: flights.iter().map(|flight| flight.order + 1).max().unwrap_or(0),
            state: Whereabouts {
                cx,
                labels,
                length,
                entries,
                flights,
                spilled,
                sheet,
                draft: Draft::new(),
            },
            store: match cx.machine.operand_store() {
                OperandStore::Belt(_) => Store::Belt(Belt::new(handover.may_compact)),
                OperandStore::Registers(_) => Store::Registers,
            },
            caution,
        };
        placer.open();
        placer
    }

    /// Whether the branch to this block must list the values that it receives.
    pub fn compacts_entry(&self) -> bool {
        matches!(&self.store, Store::Belt(belt) if belt.compacts_entry)
    }

    fn open(&mut self) {
        let now = self.state.sheet.now();
        self.state.draft.coming = self.state.bound_to_drop();
        let landing = self.state.flights.iter().filter(|flight| flight.due == now);
        self.state.draft.drops.extend(landing.map(|f| (f.value, Rank::drop(Phase::Op, f.order))));
    }

    pub fn advance(&mut self) {
        self.state.sheet.advance();
        self.state.draft.unwanted.clear();
        self.state.draft.awaited.clear();
        self.open();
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
        let (now, cost, phase) = (self.state.sheet.now(), Cost::of(&op.action), op.action.phase());
        if !self.state.sheet.fits(cost)
            || op.action.holds_station() && self.state.free_stations() == 0
        {
            return Err(Refusal::NoSlot);
        }
        let latency = op.action.latency(self.state.cx.machine);
        let due = if deferred { InFlight::UNDECIDED } else { now + latency - 1 };
        let flies = due != now && !deferred;
        if flies && !self.clear_to_fly(demand) {
            return Err(Refusal::NoSlot);
        }
        let order = self.next_order;
        let mark = self.state.draft.mark();
        self.state.sheet.reserve(now, cost);
        op.args.iter().for_each(|&arg| self.state.add_read(arg, Rank::read(phase, order)));
        if due == now {
            let ranks = (order..).map(|order| Rank::drop(phase, order));
            self.state.draft.drops.extend(op.results.iter().copied().zip(ranks));
        }
        self.state.draft.coming += usize::from(flies);
        let (flying, forks) = (self.state.flights.len(), self.state.draft.forks);
        self.state.draft.forks |= op.leads_aside();
        if let Some(pending) = Pending::of(&op.action) {
            self.state.flights.push(InFlight {
                value: op.results[0],
                pending,
                due,
                order,
                forked: false,
            });
        }
        if !self.settle_or_undo(mark, demand, manner) {
            self.state.sheet.release(now, cost);
            self.state.flights.truncate(flying);
            self.state.draft.forks = forks;
            return Err(Refusal::Operands);
        }
        self.next_order += op.results.len() as u32;
        if op.action.is_exit() {
            self.state.spilled.shared_from = now + 1;
        }
        Ok(self.state.sheet.write(now, op))
    }

    fn clear_to_fly(&mut self, demand: &Demand) -> bool {
        match self.caution {
            Caution::None => true,
            Caution::FewInFlight => self.state.bound_to_drop() < self.state.length / 2,
            Caution::Utmost => self.spill_everything(demand),
        }
    }

    /// Admits a side exit that will settle the delays of so many loads.
    pub fn admit_exit(&mut self, op: Op, loads: usize, demand: &Demand) -> Option<usize> {
        self.state.draft.coming += loads;
        let admitted = self.admit(op, false, demand, Manner::Insistent).ok();
        self.state.draft.coming -= if admitted.is_some() { 0 } else { loads };
        admitted
    }

    /// Drops a deferred load in the current instruction.
    pub fn retire(&mut self, value: Value, demand: &Demand, manner: Manner) -> bool {
        let Some(index) = self.state.flights.iter().position(|flight| flight.value == value) else {
            return false;
        };
        let mark = self.state.draft.mark();
        self.state
            .draft
            .drops
            .push((value, Rank::drop(Phase::Op, self.state.flights[index].order)));
        let settled = self.settle_or_undo(mark, demand, manner);
        if settled {
            self.state.flights[index].due = self.state.sheet.now();
        }
        settled
    }

    /// Has a deferred load drop in a later instruction, come what may.
    pub fn fix_due(&mut self, value: Value, due: Time) {
        self.state
            .flights
            .iter_mut()
            .filter(|f| f.value == value)
            .for_each(|flight| flight.due = due);
    }

    /// Brings back what it can of these values, for an operation of a later instruction.
    pub fn prefetch(&mut self, values: &[Value], demand: &Demand, manner: Manner) {
        if self.store.may_evict_newest() && manner == Manner::Insistent {
            self.hold(values, demand);
        }
        for &value in values {
            if self.state.is_present(value) {
                continue;
            }
            match self.state.fetch_action(value) {
                Some((action, reason)) if action.holds_station() => {
                    let mut op = Op::new(action, &[], &[value]);
                    op.note.reason = reason;
                    let filled = self
                        .admit(op, false, demand, manner)
                        .ok()
                        .and(self.state.spilled.stored.place(value));
                    filled.into_iter().for_each(|home| {
                        self.state.spilled.stored.note_fill(home, self.state.sheet.now())
                    });
                }
                Some(_) => _ = self.reach(value, demand, manner),
                None => {}
            }
        }
    }

    /// Keeps less urgent operations from pushing these values off.
    pub fn hold(&mut self, values: &[Value], demand: &Demand) {
        for &value in values {
            if self.store.is_reachable(&self.state, value, Rank::WRITER) {
                let manner =
                    if self.store.may_evict_newest() { Manner::Insistent } else { Manner::Polite };
                self.reach(value, demand, manner);
            }
        }
    }

    /// Has the value on the belt in the writer phase.
    pub fn reach(&mut self, value: Value, demand: &Demand, manner: Manner) -> bool {
        let mark = self.state.draft.mark();
        self.state.add_read(value, Rank::WRITER);
        self.settle_or_undo(mark, demand, manner)
    }
}
