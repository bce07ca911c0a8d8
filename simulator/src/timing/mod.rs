//! The timing model: which events stall the machine, and for how long. `docs/timing.md` has its
//! rules. The `step` engine reports every event. Compiled code deals with hits and with most
//! predictions itself, in the fields that are public here, and reports the rest.

mod cache;
mod calls;
mod code;
mod data;
mod hierarchy;
mod layout;
mod predictor;
mod sets;

pub use code::CodeCache;
pub use data::DataCache;
pub use layout::Layout;
pub use predictor::{Choice, Predictor};
pub use sets::Line;

use crate::state::{Ledger, Site};
use crate::{Counts, Stalls};
use beltsim_machine::conasm::Verified;
use cache::Use;
use calls::Calls;
use hierarchy::OuterLevels;

pub struct Timing {
    pub layout: Layout,
    pub data: DataCache,
    pub code: CodeCache,
    /// The line and the way of the latest miss of data.
    latest_miss: (Line, usize),
    outer: OuterLevels,
    pub predictor: Predictor,
    pub calls: Calls,
    pub penalty: u64,
}

/// When an event happens, and which instruction pays for it.
pub struct Tick<'a> {
    pub site: Site,
    /// The instructions issued so far, this one included.
    pub clock: u64,
    pub ledger: &'a mut Ledger,
}

impl Tick<'_> {
    /// The clock plus the stalls so far.
    fn now(&self) -> u64 {
        self.clock + self.ledger.stalled
    }

    fn counts(&mut self) -> &mut Counts {
        self.ledger.events(self.site)
    }

    #[inline]
    fn stall_until(&mut self, cycle: u64, cause: impl Fn(&mut Stalls) -> &mut u64) {
        if cycle > self.now() {
            self.ledger.stall(self.site, cycle - self.now(), cause);
        }
    }
}

impl Timing {
    /// What [`Timing::load`] would give, for a load that makes no access. It is long past.
    pub const NO_ACCESS: u64 = 1;

    pub fn new(program: &Verified, memory_bytes: u64) -> Timing {
        let (machine, layout) = (program.machine(), Layout::new(program));
        Timing {
            data: DataCache::new(machine.l1d, Layout::MEMORY + memory_bytes),
            code: CodeCache::new(machine.l1i, layout.code_bytes),
            layout,
            latest_miss: (0, 0),
            outer: OuterLevels::new(machine),
            predictor: Predictor::new(machine.predictor),
            calls: Calls::new(machine),
            penalty: machine.predictor.penalty.into(),
        }
    }

    /// After the memory has grown.
    pub fn cover_memory(&mut self, memory_bytes: u64) {
        self.data.end = Layout::MEMORY + memory_bytes;
    }

    pub fn forget_callers(&mut self) {
        self.calls.clear();
    }

    /// An instruction needs this line of code before it can issue.
    #[inline(always)]
    pub fn fetch(&mut self, tick: &mut Tick, line: Line) {
        if !self.code.touch(tick.clock, line) {
            self.miss_code(tick, line);
        }
    }

    fn miss_code(&mut self, tick: &mut Tick, line: Line) {
        self.code.allocate(line);
        tick.counts().caches.code_misses += 1;
        let shift = self.code.shift;
        let ready = self.outer.read(tick, Layout::CODE + (u64::from(line) << shift), 1 << shift);
        tick.stall_until(ready + 1, |stalls| &mut stalls.fetch);
    }

    /// A load issues. Returns the first cycle in which it can retire.
    #[inline(always)]
    pub fn load(&mut self, tick: &mut Tick, address: u64) -> u64 {
        let soonest = tick.now() + self.data.cache.latency - 1;
        soonest.max(self.access(tick, address, Use::Read))
    }

    #[inline(always)]
    pub fn retire(&mut self, tick: &mut Tick, ready: u64) {
        if ready > tick.now() {
            tick.stall_until(ready, |stalls| &mut stalls.load);
            // That is probably what it waited for, and the next load can be spared a report.
            let (line, way) = self.latest_miss;
            self.data.note_arrival(tick, line, way);
        }
    }

    #[inline(always)]
    pub fn store(&mut self, tick: &mut Tick, address: u64) {
        self.access(tick, address, Use::Write);
    }

    /// Returns the cycle in which the line arrives.
    #[inline(always)]
    fn access(&mut self, tick: &mut Tick, address: u64, purpose: Use) -> u64 {
        let line = self.data.cache.line(address);
        let miss = match self.data.access(tick, line, purpose) {
            Ok(ready) => return ready,
            Err(miss) => miss,
        };
        tick.counts().caches.data_misses += 1;
        let shift = self.data.cache.shift;
        let ready = self.outer.read(tick, u64::from(line) << shift, 1 << shift);
        if miss.dirty {
            self.outer.write_back(tick, u64::from(miss.evicted) << shift, 1 << shift);
        }
        (self.data.cache.ready[miss.way], self.latest_miss) = (ready, (line, miss.way));
        if purpose == Use::Write {
            tick.stall_until(self.outer.queue_has_room(), |stalls| &mut stalls.store);
        }
        ready
    }

    /// A block takes one of its exits, or an indirect call finds its target.
    #[inline(always)]
    pub fn choose(&mut self, tick: &mut Tick, choice: Choice) {
        if let Some(is_wrong) = self.predictor.learn(choice) {
            self.mispredict_if(tick, is_wrong);
        }
    }

    /// A frame of which the spiller saves so many bytes makes a call.
    pub fn call(&mut self, tick: &mut Tick, saved_bytes: u64) {
        let start = self.calls.push(tick.now(), saved_bytes);
        tick.stall_until(start, |stalls| &mut stalls.spiller);
    }

    /// That call returns.
    pub fn resume(&mut self, tick: &mut Tick, saved_bytes: u64) {
        let (start, remembered) = self.calls.pop(tick.now(), saved_bytes);
        tick.stall_until(start, |stalls| &mut stalls.spiller);
        self.mispredict_if(tick, !remembered);
    }

    /// Without a branch, since the host would be as wrong about it.
    #[inline(always)]
    fn mispredict_if(&self, tick: &mut Tick, is_wrong: bool) {
        tick.counts().predictor.mispredictions += u64::from(is_wrong);
        let cycles = self.penalty * u64::from(is_wrong);
        tick.ledger.stall(tick.site, cycles, |stalls| &mut stalls.mispredict);
    }
}
