//! Times one operation after another, from dispatch to commit. Cycles count from 1.

use super::bookings::Queue;
use super::caches::Caches;
use super::stores::Stores;
use super::table::{Access, Op};
use super::units::Units;
use crate::timing::sets::{Line, NO_LINE};
use crate::{CacheCounts, DataMiss, Stalls};
use beltsim_machine::config::{Dynamic, IssueOrder, Machine};
use std::hint::select_unpredictable;
use std::slice::Iter;

pub struct Pipeline<'a> {
    /// By register: the first cycle in which its value can be read.
    registers: Box<[u64]>,
    /// The first cycle in which the next operation can be dispatched, as far as the front end goes.
    front: u64,
    /// The same after the last misprediction, and after the last miss of code.
    refilled: u64,
    fetched: u64,
    /// The line of code that is at hand.
    line: Line,
    /// When the last branch, call or return was done.
    resolved: u64,
    /// The cycle of the last issue if the next cannot come sooner, and else 0.
    issued: u64,
    /// The cycle of the last commit.
    pub committed: u64,
    dispatches: Queue,
    /// It is long enough to say how many commit together too.
    commits: Queue,
    loads: Queue,
    pub stores: Stores,
    units: Units,
    /// `None` if memory and prediction are perfect.
    pub caches: Option<Caches<'a>>,
    pub books: Books,
    width: usize,
    window: usize,
    is_in_order: bool,
    penalty: u64,
}

#[derive(Clone, Copy)]
pub struct Times {
    pub dispatch: u64,
    pub ready: u64,
    pub issue: u64,
    pub done: u64,
    pub commit: u64,
}

#[derive(Default)]
pub struct Books {
    /// By the catalog's instruction.
    pub costs: Vec<Costs>,
    /// Counted or not.
    pub stalls: Stalls,
    /// What a cycle counts for.
    weight: u64,
    uncounted: CacheCounts,
}

#[derive(Clone, Copy, Default)]
pub struct Costs {
    pub stalls: Stalls,
    /// Without the accesses of data, which follow from the code.
    pub caches: CacheCounts,
    pub mispredictions: u64,
}

impl Books {
    pub fn open(&mut self, instructions: usize, weight: u64) {
        self.costs.resize(instructions, Costs::default());
        self.weight = weight;
    }

    #[inline(always)]
    fn caches(&mut self, op: &Op) -> &mut CacheCounts {
        if self.weight == 0 {
            &mut self.uncounted
        } else {
            &mut self.costs[op.instruction as usize].caches
        }
    }
}

impl<'a> Pipeline<'a> {
    pub fn new(
        machine: &Machine,
        Dynamic { width, window, core }: Dynamic,
        registers: usize,
        caches: Option<Caches<'a>>,
    ) -> Self {
        let is_in_order = core.issue == IssueOrder::InOrder;
        Pipeline {
            registers: vec![0; registers].into(),
            front: 1,
            refilled: 0,
            fetched: 0,
            line: NO_LINE,
            resolved: 0,
            issued: 0,
            committed: 0,
            dispatches: Queue::new(width),
            commits: Queue::new(width.max(window)),
            loads: Queue::new(core.load_queue),
            stores: Stores::new(core.store_queue),
            units: Units::new(machine, is_in_order.then_some(width)),
            caches,
            books: Books::default(),
            width: width as usize,
            window: window as usize,
            is_in_order,
            penalty: machine.predictor.penalty.into(),
        }
    }

    /// `frame` is where the running frame's memory starts. `None` if the op lacks its address.
    #[inline(always)]
    pub fn time(&mut self, op: &mut Op, addresses: &mut Iter<u32>, frame: u32) -> Option<Times> {
        let Some(access) = op.access else {
            let dispatch = self.dispatch(op, 0);
            let times = self.issue(op, dispatch, 0);
            return Some(self.commit(op, times));
        };
        let address = match access.offset {
            Some(offset) => frame.wrapping_add(offset),
            None => *addresses.next()?,
        };
        Some(if access.writes {
            self.store(op, access, address)
        } else {
            self.load(op, access, address)
        })
    }

    #[inline(always)]
    fn load(&mut self, op: &mut Op, access: Access, address: u32) -> Times {
        let dispatch = self.dispatch(op, self.loads.free_at());
        let found = self.stores.search(address, access.bytes, dispatch);
        let mut times = self.issue(op, dispatch, found.done);
        let arrival = self.reach(op, access, address, times);
        times.done = times.done.max(select_unpredictable(found.is_whole, 0, arrival + 1));
        let times = self.commit(op, times);
        self.loads.push(times.commit, op.takes_place);
        times
    }

    /// It asks for its line when it issues, and commits without waiting for that.
    #[inline(always)]
    fn store(&mut self, op: &mut Op, access: Access, address: u32) -> Times {
        let dispatch = self.dispatch(op, self.stores.queue.free_at());
        let times = self.issue(op, dispatch, 0);
        let arrival = self.reach(op, access, address, times);
        let times = self.commit(op, times);
        self.stores.push(
            op.instruction,
            address,
            access.bytes,
            times.done,
            times.commit.max(arrival),
        );
        times
    }

    /// The cycle in which the first level has the line.
    #[inline(always)]
    fn reach(&mut self, op: &Op, Access { writes, .. }: Access, address: u32, times: Times) -> u64 {
        let access = DataMiss { address: address.into(), instruction: op.instruction, writes };
        self.caches.as_mut().map_or(0, |caches| {
            caches.access(access, [times.dispatch, times.issue], self.books.caches(op))
        })
    }

    #[inline(always)]
    fn dispatch(&mut self, op: &Op, has_place: u64) -> u64 {
        let mut cycle = self.front.max(self.dispatches.free_at());
        if op.line != self.line
            && let Some(caches) = &mut self.caches
        {
            let arrived = caches.fetch(op.line, cycle, self.books.caches(op));
            if arrived > cycle {
                (cycle, self.fetched) = (arrived, arrived);
            }
        }
        self.line = op.line;
        self.front = cycle.max(has_place).max(self.commits.free_of(self.window));
        self.dispatches.push(self.front, op.takes_place);
        self.front
    }

    /// Leaves out the commit.
    #[inline(always)]
    fn issue(&mut self, op: &Op, dispatch: u64, stored: u64) -> Times {
        let operands = op
            .sources
            .iter()
            .fold(stored, |latest, &source| latest.max(self.registers[source as usize]));
        let ready = operands.max(dispatch.max(self.issued));
        let issue = self.units.book(op.demand, ready);
        self.issued = if self.is_in_order { issue } else { 0 };
        Times { dispatch, ready, issue, done: issue + u64::from(op.latency), commit: 0 }
    }

    #[inline(always)]
    fn commit(&mut self, op: &mut Op, mut times: Times) -> Times {
        self.registers[op.result as usize] = times.done;
        self.resolved = select_unpredictable(op.resolves, times.done, self.resolved);
        times.commit = (times.done - 1)
            .max(times.dispatch)
            .max(self.committed)
            .max(self.commits.free_of(self.width));
        self.commits.push(times.commit, op.takes_place);
        if times.commit > self.committed + 1 {
            self.charge_stall(op, times);
        }
        op.commits += select_unpredictable(times.commit > self.committed, self.books.weight, 0);
        self.committed = times.commit;
        times
    }

    /// Nothing has committed since the operation before this one. While the window was empty, that
    /// is the fault of the front end or the store queue. The rest goes first to a miss, then to a wait
    /// for a unit, and last to the latencies of this operation and of those that it has waited for.
    #[inline(never)]
    fn charge_stall(&mut self, op: &Op, Times { dispatch, ready, issue, done, commit }: Times) {
        let (mut stalls, mut now) = (Stalls::default(), self.committed + 1);
        let mut until = |cycle: u64| {
            let cycles = cycle.min(commit).saturating_sub(now);
            now += cycles;
            cycles
        };
        (stalls.mispredict, stalls.fetch, stalls.store) =
            (until(self.refilled), until(self.fetched), until(dispatch));
        let (start, late) =
            (dispatch.max(self.committed + 1), done - issue - u64::from(op.latency));
        (stalls.load, stalls.units) = (until(start + late), until(start + late + issue - ready));
        stalls.operands = until(commit);
        self.books.stalls += stalls;
        self.books.costs[op.instruction as usize].stalls += stalls.times(self.books.weight);
    }

    /// After a taken branch, fetch goes on in the next cycle.
    #[inline(always)]
    pub fn end_group(&mut self, is_taken: bool) {
        self.front += u64::from(is_taken);
        self.line = select_unpredictable(is_taken, NO_LINE, self.line);
    }

    /// The refill starts once the last branch, call or return is done.
    pub fn mispredict(&mut self, instruction: u32) {
        self.books.costs[instruction as usize].mispredictions += self.books.weight;
        self.refilled = self.resolved + self.penalty;
        self.front = self.front.max(self.refilled);
    }

    /// A cycle by which all that has been booked is over.
    pub fn idle_at(&self) -> u64 {
        let memory = self.caches.as_ref().map_or(0, Caches::idle_at);
        self.committed.max(self.front).max(self.stores.queue.last()).max(memory)
    }
}
