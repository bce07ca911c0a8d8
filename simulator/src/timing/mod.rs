//! The timing model of a machine whose pipeline freezes: which events stall it, and for how long.
//! `docs/timing.md` has its rules. It reads batches of [events](crate::events), and knows nothing
//! of how they were made.
//!
//! # Method
//! Whether a choice is mispredicted, a line of code is absent or the spiller overflows depends only
//! on the order of events, and not on their cycles. So each has a pass of its own over the batch,
//! which puts its rare findings on the [`Agenda`]. The pass over the data accesses comes last. A
//! hit needs no cycle either. At any other access, the agenda is worked off up to there, which
//! gives the cycle: the instructions so far plus the stalls so far. A load that may be late puts
//! its retirement on the agenda in turn.
//!
//! # Invariant
//! The levels behind the first see their requests in the machine's own order, since only the
//! agenda and the slow accesses reach them, and those are merged by [`When`].

mod agenda;
mod cache;
mod calls;
mod code;
mod data;
mod hierarchy;
mod loads;
mod predictor;
mod prefetcher;
mod sets;

pub use predictor::{Mistakes, Predictor};
pub use prefetcher::{DataMiss, Prefetcher};

use crate::events::{Batch, Catalog};
use crate::{CacheCounts, Error, Stalls};
use agenda::{Agenda, Event, Retirement, What, When};
use beltsim_machine::config::Machine;
use calls::Calls;
use code::CodeCache;
use data::DataCache;
use hierarchy::OuterLevels;
use loads::LateLoad;

pub struct Timing<'a> {
    data: DataCache,
    code: CodeCache,
    outer: OuterLevels,
    calls: Calls,
    pub predictor: Box<dyn Predictor + 'a>,
    pub prefetcher: Option<Box<dyn Prefetcher + 'a>>,
    mistakes: Mistakes,
    agenda: Agenda,
    /// The loads that retire in a later batch, if at all.
    late: Vec<LateLoad>,
    books: Books,
    /// No instruction adds more cycles than this, to the run or to the memory's backlog.
    longest_instruction: u64,
}

/// What one instruction has cost, apart from its issue.
#[derive(Clone, Copy, Default)]
pub struct Costs {
    pub stalls: Stalls,
    /// Without the accesses of the first level, which follow from the code.
    pub caches: CacheCounts,
    pub mispredictions: u64,
}

struct Books {
    /// By the catalog's numbers.
    costs: Vec<Costs>,
    /// The same for the instructions that are not counted. The two change places while none is.
    aside: Vec<Costs>,
    is_counting: bool,
    /// Counted or not, and without those of loads, which are the rest of `stalled`. Within a batch,
    /// both lack that batch's mispredicted choices.
    stalls: Stalls,
    stalled: u64,
    penalty: u64,
}

/// The moment of an event, and the instruction that pays for it.
struct Tick<'a> {
    /// The instructions issued so far, this one included.
    clock: u64,
    /// The clock plus the stalls so far.
    now: u64,
    costs: &'a mut Costs,
    stalls: &'a mut Stalls,
    stalled: &'a mut u64,
}

impl Tick<'_> {
    #[inline]
    fn stall_until(&mut self, cycle: u64, cause: impl Fn(&mut Stalls) -> &mut u64) {
        let cycles = cycle.saturating_sub(self.now);
        *cause(&mut self.costs.stalls) += cycles;
        *cause(self.stalls) += cycles;
        *self.stalled += cycles;
        self.now += cycles;
    }

    fn mispredict(&mut self, penalty: u64) {
        self.costs.mispredictions += 1;
        self.stall_until(self.now + penalty, |stalls| &mut stalls.mispredict);
    }
}

impl Books {
    #[inline(always)]
    fn wait(&mut self, Retirement { instruction, stalled, .. }: Retirement) {
        let cycles = stalled.saturating_sub(self.stalled);
        self.costs[instruction as usize].stalls.load += cycles;
        self.stalled += cycles;
    }

    /// `mistakes` counts the batch's mispredicted choices before it.
    #[inline(always)]
    fn tick(&mut self, instruction: u32, clock: u64, mistakes: u32) -> Tick<'_> {
        Tick {
            clock,
            now: clock + self.stalled + self.penalty * u64::from(mistakes),
            costs: &mut self.costs[instruction as usize],
            stalls: &mut self.stalls,
            stalled: &mut self.stalled,
        }
    }
}

impl<'a> Timing<'a> {
    /// `memory` is the length of the program's memory, and the most that it can grow to.
    pub fn new(
        machine: &Machine,
        catalog: &Catalog,
        memory: (u64, u64),
    ) -> Result<Timing<'a>, Error> {
        let penalty = machine.predictor.penalty.into();
        let code = CodeCache::new(machine, catalog.program);
        Ok(Timing {
            data: DataCache::new(machine, memory)?,
            longest_instruction: longest_instruction(machine),
            code,
            outer: OuterLevels::new(machine),
            calls: Calls::new(machine),
            predictor: Box::new(predictor::Table::new(machine.predictor)),
            prefetcher: None,
            mistakes: Mistakes::default(),
            agenda: Agenda::new(),
            late: Vec::new(),
            books: Books {
                costs: Vec::new(),
                aside: Vec::new(),
                is_counting: true,
                stalls: Stalls::default(),
                stalled: 0,
                penalty,
            },
        })
    }

    /// Times a batch, and charges its instructions if they are counted.
    pub fn read(&mut self, batch: &Batch, catalog: &Catalog, is_counting: bool) {
        self.code.cover(catalog);
        if std::mem::replace(&mut self.books.is_counting, is_counting) != is_counting {
            std::mem::swap(&mut self.books.costs, &mut self.books.aside);
        }
        self.books.costs.resize(self.code.instructions(), Costs::default());

        self.predictor.learn_all(batch.choices(), &mut self.mistakes);
        self.agenda.clear();
        self.code.fetch_all(batch, catalog, &mut self.agenda);
        self.calls.follow_all(batch, catalog, &mut self.agenda);
        self.agenda.sort();
        self.access_all(batch, catalog);
        self.catch_up(batch, When::END);

        let penalty = self.books.penalty;
        for choice in self.mistakes.all() {
            let stretch = &catalog.stretches[batch.chooser(choice)];
            self.books.tick(stretch.last(), 0, 0).mispredict(penalty);
        }
    }

    /// Works off what is on the agenda before that moment.
    #[inline(always)]
    fn catch_up(&mut self, batch: &Batch, until: When) {
        while self.agenda.next < until {
            self.take_planned(batch);
        }
        self.retire(until);
    }

    #[inline(always)]
    fn retire(&mut self, until: When) {
        // Between two misses there is mostly one or none, which then takes no branch.
        loop {
            self.books.wait(self.agenda.retire_before(until));
            if !self.agenda.has_retirement_before(until) {
                break;
            }
        }
    }

    #[inline(never)]
    fn take_planned(&mut self, batch: &Batch) {
        let Event { when, clock, instruction, what } = self.agenda.take_next();
        if self.agenda.has_retirement_before(when) {
            self.retire(when);
        }
        let (penalty, mistakes) =
            (self.books.penalty, self.mistakes.before(batch.visits()[when.visit()].choices));
        let tick = &mut self.books.tick(instruction, batch.start + u64::from(clock), mistakes);
        match what {
            What::Fetch(line) => {
                tick.costs.caches.code_misses += 1;
                let (address, bytes) = self.code.span(line);
                let ready = self.outer.read(tick, address, bytes);
                tick.stall_until(ready + 1, |stalls| &mut stalls.fetch);
            }
            What::Transfer { bytes } => {
                let start = self.calls.channel.transfer(tick.now, bytes);
                tick.stall_until(start, |stalls| &mut stalls.spiller);
            }
            What::ForgottenReturn => tick.mispredict(penalty),
        }
    }

    /// Between batches, after the program's memory has grown.
    pub fn cover_memory(&mut self, bytes: u64) {
        self.data.cover(bytes);
    }

    /// Between batches, once no frame is left.
    pub fn forget_frames(&mut self) {
        self.calls.clear();
        self.late.clear();
    }

    /// All so far, counted or not.
    pub fn stalls(&self) -> Stalls {
        Stalls { load: self.books.stalled - self.books.stalls.total(), ..self.books.stalls }
    }

    /// The latest cycle in which so many more instructions can end, if this is the cycle now.
    pub fn horizon(&self, now: u64, instructions: u64) -> u64 {
        let busy = now.max(self.outer.free_at()).max(self.calls.channel.free_at);
        busy.saturating_add(self.longest_instruction.saturating_mul(instructions + 1))
    }

    /// What an instruction has cost, by its number in the catalog, and how many lines it fetches.
    pub fn costs(&self, instruction: u32) -> (Costs, u64) {
        let Books { costs, aside, is_counting, .. } = &self.books;
        (
            if *is_counting { costs } else { aside }
                .get(instruction as usize)
                .copied()
                .unwrap_or_default(),
            self.code.lines_of(instruction),
        )
    }
}

/// Far too much, which is all that it must be.
fn longest_instruction(machine: &Machine) -> u64 {
    let Machine { l1d, l1i, l2, memory, predictor, spiller, slots, scratchpad, .. } = machine;
    let (line, l2_latency) = l2.map_or((0, 0), |l2| (l2.line, l2.latency));
    let transfers =
        3 * u64::from(line.max(l1d.line).max(l1i.line)).div_ceil(memory.bandwidth.min(16).into());
    let miss = transfers + u64::from(memory.latency + l2_latency + l1d.latency);
    let frame = 8 * machine.operands() as u64 + u64::from(scratchpad.bytes);
    let call = 2 * (frame.div_ceil(spiller.bandwidth.into()) + u64::from(predictor.penalty));
    let operations = u64::from(slots.reader + slots.exu + slots.flow + slots.pick + slots.writer);
    operations * (miss + call)
}
