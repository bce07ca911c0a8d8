//! The timing model: which events stall the machine, and for how long. `docs/timing.md` has its
//! rules. The `step` engine reports every event. Compiled code deals with hits itself, in the
//! fields that are public here, and reports the rest.

mod cache;
mod calls;
mod hierarchy;
mod layout;
mod predictor;

pub use cache::{FirstLevel, Way};
pub use layout::Layout;
pub use predictor::{Choice, Predictor};

use crate::state::{Ledger, Site};
use crate::{Counts, Stalls};
use beltsim_machine::conasm::Verified;
use cache::Use;
use calls::Calls;
use hierarchy::OuterLevels;

pub struct Timing {
    pub layout: Layout,
    pub data: FirstLevel,
    pub code: FirstLevel,
    outer: OuterLevels,
    pub predictor: Predictor,
    pub calls: Calls,
    penalty: u64,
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
    /// `None` if the host has no memory left.
    pub fn new(program: &Verified, memory_bytes: u64) -> Option<Timing> {
        let (machine, layout) = (program.machine(), Layout::new(program));
        Some(Timing {
            data: FirstLevel::new(machine.l1d, Layout::MEMORY + memory_bytes)?,
            code: FirstLevel::new(machine.l1i.into(), layout.code_bytes)?,
            layout,
            outer: OuterLevels::new(machine),
            predictor: Predictor::new(machine.predictor),
            calls: Calls::new(machine),
            penalty: machine.predictor.penalty.into(),
        })
    }

    /// After the memory has grown. `None` if the host has no memory left.
    pub fn cover_memory(&mut self, memory_bytes: u64) -> Option<()> {
        self.data.cover(Layout::MEMORY + memory_bytes)
    }

    pub fn forget_callers(&mut self) {
        self.calls.clear();
    }

    /// An instruction needs this line of code before it can issue.
    #[inline(always)]
    pub fn fetch(&mut self, tick: &mut Tick, line: u64) {
        let address = line << self.code.shift();
        if let Err(miss) = self.code.access(tick, address, Use::Read) {
            self.code_miss(tick, address, miss);
        }
    }

    fn code_miss(&mut self, tick: &mut Tick, address: u64, miss: cache::Miss) {
        tick.counts().caches.code_misses += 1;
        let ready = self.outer.read(tick, Layout::CODE + address, 1 << self.code.shift());
        self.code.fill(miss, 0);
        tick.stall_until(ready + 1, |stalls| &mut stalls.fetch);
    }

    /// A load issues. Returns the first cycle in which it can retire.
    #[inline(always)]
    pub fn load(&mut self, tick: &mut Tick, address: u64) -> u64 {
        let arrival = self.data.access(tick, address, Use::Read);
        let arrival = arrival.unwrap_or_else(|miss| self.data_miss(tick, address, miss));
        arrival.max(tick.now() + self.data.latency() - 1)
    }

    #[inline]
    pub fn retire(&mut self, tick: &mut Tick, ready: u64) {
        tick.stall_until(ready, |stalls| &mut stalls.load);
    }

    #[inline(always)]
    pub fn store(&mut self, tick: &mut Tick, address: u64) {
        if let Err(miss) = self.data.access(tick, address, Use::Write) {
            self.data_miss(tick, address, miss);
            tick.stall_until(self.outer.queue_has_room(), |stalls| &mut stalls.store);
        }
    }

    fn data_miss(&mut self, tick: &mut Tick, address: u64, miss: cache::Miss) -> u64 {
        tick.counts().caches.data_misses += 1;
        let bytes = 1 << self.data.shift();
        let ready = self.outer.read(tick, address & !(bytes - 1), bytes);
        if let Some(dirty) = miss.dirty_victim {
            self.outer.write_back(tick, dirty, bytes);
        }
        self.data.fill(miss, ready);
        ready
    }

    /// A block takes one of its exits, or an indirect call finds its target.
    #[inline]
    pub fn choose(&mut self, tick: &mut Tick, choice: Choice) {
        if !self.predictor.learn(choice) {
            self.mispredict(tick);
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
        if !remembered {
            self.mispredict(tick);
        }
    }

    fn mispredict(&self, tick: &mut Tick) {
        tick.counts().predictor.mispredictions += 1;
        tick.stall_until(tick.now() + self.penalty, |stalls| &mut stalls.mispredict);
    }
}
