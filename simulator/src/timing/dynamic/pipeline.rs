//! Times one operation after another, from dispatch to commit. Cycles count from 1.

use super::bookings::{Queue, Stage, filled};
use super::books::Books;
use super::caches::Caches;
use super::stores::Stores;
use super::table::{Access, Kind, Op, Register};
use super::units::Units;
use crate::DataMiss;
use crate::timing::sets::{Line, NO_LINE};
use beltsim_machine::config::{Dynamic, IssueOrder, Machine};
use std::hint::select_unpredictable;
use std::slice::Iter;

pub struct Pipeline<'a> {
    /// By register: the first cycle in which its value can be read.
    registers: Box<[u64; 1 << Register::BITS]>,
    window: Queue,
    loads: Queue,
    pub stores: Stores,
    units: Units,
    /// `None` if memory and prediction are perfect.
    pub caches: Option<Caches<'a>>,
    pub books: Books,
    width: u32,
    pub is_in_order: bool,
    penalty: u64,
}

/// What changes with every operation. It lies apart, so that a loop can keep it in the host's registers.
#[derive(Clone, Copy)]
pub struct Progress {
    dispatch: Stage,
    pub commit: Stage,
    /// On a core that issues in order, the cycle of the last issue.
    issued: u64,
    /// The line of code that is at hand.
    line: Line,
}

#[derive(Clone, Copy)]
pub struct Times {
    pub dispatch: u64,
    pub ready: u64,
    pub issue: u64,
    pub done: u64,
    pub commit: u64,
}

impl Progress {
    pub fn new() -> Progress {
        Progress { dispatch: Stage::default(), commit: Stage::default(), issued: 0, line: NO_LINE }
    }

    /// After a taken branch, fetch goes on in the next cycle.
    #[inline(always)]
    pub fn end_group(&mut self, is_taken: bool) {
        self.dispatch.end_cycle_if(is_taken);
        self.line = select_unpredictable(is_taken, NO_LINE, self.line);
    }
}

impl<'a> Pipeline<'a> {
    pub fn new(
        machine: &Machine,
        Dynamic { width, window, core }: Dynamic,
        caches: Option<Caches<'a>>,
    ) -> Self {
        let is_in_order = core.issue == IssueOrder::InOrder;
        Pipeline {
            registers: filled(0),
            window: Queue::new(window),
            loads: Queue::new(core.load_queue),
            stores: Stores::new(core.store_queue),
            units: Units::new(machine, is_in_order.then_some(width)),
            caches,
            books: Books::default(),
            width,
            is_in_order,
            penalty: machine.predictor.penalty.into(),
        }
    }

    /// `None` if the op lacks its address.
    #[inline(always)]
    pub fn time<const IN_ORDER: bool>(
        &mut self,
        at: &mut Progress,
        op: &mut Op,
        addresses: &mut Iter<u32>,
        frame: u32,
    ) -> Option<Times> {
        let [first, second, third] = op.sources.map(usize::from);
        let operands = self.registers[first].max(self.registers[second]);
        let times = match op.kind {
            Kind::Plain => {
                let dispatch = self.dispatch(at, op, 0);
                self.issue::<IN_ORDER>(at, op, dispatch, operands)
            }
            Kind::Load => {
                let (address, dispatch) = (
                    op.access.address(addresses, frame)?,
                    self.dispatch(at, op, self.loads.free_at()),
                );
                let found = self.stores.search(address, op.access.bytes, dispatch);
                let mut times = self.issue::<IN_ORDER>(at, op, dispatch, operands.max(found.done));
                let arrival = self.reach(op, address, false, times);
                times.done = times.done.max(select_unpredictable(found.is_whole, 0, arrival + 1));
                let times = self.commit(at, op, times);
                self.loads.push(times.commit);
                return Some(times);
            }
            // It asks for its line when it issues, and commits without waiting for that.
            Kind::Store => {
                let (address, dispatch) = (
                    op.access.address(addresses, frame)?,
                    self.dispatch(at, op, self.stores.queue.free_at()),
                );
                let times =
                    self.issue::<IN_ORDER>(at, op, dispatch, operands.max(self.registers[third]));
                let arrival = self.reach(op, address, true, times);
                let times = self.commit(at, op, times);
                self.stores.push(
                    op.instruction,
                    address,
                    op.access.bytes,
                    times.done,
                    times.commit.max(arrival),
                );
                return Some(times);
            }
            Kind::Pick => {
                let dispatch = self.dispatch(at, op, 0);
                self.issue::<IN_ORDER>(at, op, dispatch, operands.max(self.registers[third]))
            }
            Kind::Free | Kind::FreeLoad | Kind::FreeStore => {
                return self.hand_on(at, op, addresses, frame);
            }
        };
        Some(self.commit(at, op, times))
    }

    /// Under the oracle, what is no work only hands on the time of its operand.
    #[inline(always)]
    fn hand_on(
        &mut self,
        at: &Progress,
        op: &Op,
        addresses: &mut Iter<u32>,
        frame: u32,
    ) -> Option<Times> {
        let (mut done, now, access @ Access { bytes, .. }) =
            (self.registers[usize::from(op.sources[0])], at.commit.cycle, op.access);
        match op.kind {
            Kind::FreeStore => self.stores.push(
                op.instruction,
                access.address(addresses, frame)?,
                bytes,
                done,
                now,
            ),
            Kind::FreeLoad => {
                done = self
                    .stores
                    .search(access.address(addresses, frame)?, bytes, at.dispatch.cycle)
                    .done
            }
            _ => {}
        }
        self.registers[usize::from(op.result)] = done;
        Some(Times { dispatch: now, ready: now, issue: now, done: now, commit: now })
    }

    /// The cycle in which the first level has the line.
    #[inline(always)]
    fn reach(&mut self, op: &Op, address: u32, writes: bool, times: Times) -> u64 {
        let Some(caches) = &mut self.caches else { return 0 };
        let access = DataMiss { address: address.into(), instruction: op.instruction, writes };
        caches.access(access, [times.dispatch, times.issue], || self.books.caches(op))
    }

    #[inline(always)]
    fn dispatch(&mut self, at: &mut Progress, op: &mut Op, has_place: u64) -> u64 {
        if op.line != at.line {
            at.line = op.line;
            if let Some(caches) = &mut self.caches {
                op.fetches += self.books.weight;
                if let Some(arrived) =
                    caches.fetch(op.line, at.dispatch.open(), || self.books.caches(op))
                {
                    self.books.fetched = arrived;
                    at.dispatch.close_until(arrived);
                }
            }
        }
        at.dispatch.pass(has_place.max(self.window.free_at()), self.width)
    }

    /// Leaves out the commit.
    #[inline(always)]
    fn issue<const IN_ORDER: bool>(
        &mut self,
        at: &mut Progress,
        op: &Op,
        dispatch: u64,
        operands: u64,
    ) -> Times {
        let ready = operands.max(dispatch).max(if IN_ORDER { at.issued } else { 0 });
        let issue = self.units.book(op.demand, ready);
        if IN_ORDER {
            at.issued = issue;
        }
        Times { dispatch, ready, issue, done: issue + u64::from(op.latency), commit: 0 }
    }

    #[inline(always)]
    fn commit(&mut self, at: &mut Progress, op: &mut Op, mut times: Times) -> Times {
        self.registers[usize::from(op.result)] = times.done;
        let before = at.commit.cycle;
        times.commit = at.commit.pass((times.done - 1).max(times.dispatch), self.width);
        op.commits += select_unpredictable(times.commit > before, self.books.weight, 0);
        self.window.push(times.commit);
        if times.commit > before + 1 {
            self.books.stall(op, before + 1, times);
        }
        times
    }

    /// The refill starts once the op is done that has written this register.
    #[inline(always)]
    pub fn mispredict(&mut self, at: &mut Progress, instruction: u32, resolver: Register) {
        self.books.costs[instruction as usize].mispredictions += self.books.weight;
        self.books.refilled = self.registers[usize::from(resolver)] + self.penalty;
        at.dispatch.close_until(self.books.refilled.max(1));
    }

    /// A cycle by which all that has been booked is over.
    pub fn idle_at(&self, at: &Progress) -> u64 {
        let memory = self.caches.as_ref().map_or(0, Caches::idle_at);
        at.commit.cycle.max(at.dispatch.open()).max(self.stores.drained).max(memory)
    }
}
