//! The timing model of a machine whose pipeline freezes: which events stall it, and for how long.
//! `docs/timing.md` has its rules.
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
mod calls;
mod code;
mod data;
mod loads;

use super::hierarchy::{Bus, Channel, OuterLevels, Request};
use super::{Guesses, Mistakes, Model, longest_operation};
use crate::events::{Batch, Catalog};
use crate::{CacheCounts, Counts, Error, Stalls};
use agenda::{Agenda, Event, Retirement, What, When};
use beltsim_machine::config::Machine;
use calls::Calls;
use code::CodeCache;
use data::DataCache;
use loads::LateLoad;

pub struct Frozen<'a> {
    data: DataCache,
    code: CodeCache,
    outer: OuterLevels<Channel>,
    calls: Calls,
    guesses: Guesses<'a>,
    mistakes: Mistakes,
    agenda: Agenda,
    /// The loads that retire in a later batch, if at all.
    late: Vec<LateLoad>,
    books: Books,
    instructions: u64,
    /// No instruction adds more cycles than this, to the run or to the memory's backlog.
    longest_instruction: u64,
}

/// What one instruction has cost, apart from its issue.
#[derive(Clone, Copy, Default)]
struct Costs {
    stalls: Stalls,
    /// Without the accesses of the first level, which follow from the code.
    caches: CacheCounts,
    mispredictions: u64,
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
    #[inline(always)]
    fn request(&mut self) -> Request<'_> {
        Request { now: self.now, clock: self.clock, counts: &mut self.costs.caches }
    }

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

impl<'a> Frozen<'a> {
    /// `memory` is the length of the program's memory, and the most that it can grow to.
    pub fn new(
        machine: &Machine,
        catalog: &Catalog,
        memory: (u64, u64),
    ) -> Result<Frozen<'a>, Error> {
        let penalty = machine.predictor.penalty.into();
        let code = CodeCache::new(machine, catalog.program);
        Ok(Frozen {
            data: DataCache::new(machine, memory)?,
            longest_instruction: longest_instruction(machine),
            code,
            outer: OuterLevels::new(machine, Channel::new(machine.memory.bandwidth)),
            calls: Calls::new(machine),
            guesses: Guesses::new(machine),
            instructions: 0,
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
                let ready = self.outer.read(&mut tick.request(), address, bytes);
                tick.stall_until(ready + 1, |stalls| &mut stalls.fetch);
            }
            What::Transfer { bytes } => {
                let start = self.calls.channel.transfer(tick.now, bytes);
                tick.stall_until(start, |stalls| &mut stalls.spiller);
            }
            What::ForgottenReturn => tick.mispredict(penalty),
        }
    }
}

impl<'a> Model<'a> for Frozen<'a> {
    fn read(&mut self, batch: &Batch, catalog: &Catalog, is_counting: bool) {
        self.instructions += batch.instructions();
        self.code.cover(catalog);
        if std::mem::replace(&mut self.books.is_counting, is_counting) != is_counting {
            std::mem::swap(&mut self.books.costs, &mut self.books.aside);
        }
        self.books.costs.resize(self.code.instructions(), Costs::default());

        self.guesses.predictor.learn_all(batch.choices(), &mut self.mistakes);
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

    fn begin(&mut self, _frame: u64) {
        self.calls.clear();
        self.late.clear();
    }

    fn cover_memory(&mut self, bytes: u64) {
        self.data.cover(bytes);
    }

    fn elapsed(&self) -> u64 {
        self.instructions + self.books.stalled
    }

    fn stalls(&self) -> Stalls {
        Stalls { load: self.books.stalled - self.books.stalls.total(), ..self.books.stalls }
    }

    fn horizon(&self, instructions: u64) -> u64 {
        let busy = self.elapsed().max(self.outer.bus().free_at).max(self.calls.channel.free_at);
        busy.saturating_add(self.longest_instruction.saturating_mul(instructions + 1))
    }

    fn charge(&self, instruction: u32, counts: &mut Counts) {
        let Books { costs, aside, is_counting, .. } = &self.books;
        let counted = if *is_counting { costs } else { aside }.get(instruction as usize);
        let Costs { stalls, caches, mispredictions } = counted.copied().unwrap_or_default();
        (counts.stalls, counts.predictor.mispredictions) = (stalls, mispredictions);
        counts.caches += caches;
        counts.caches.code_accesses = counts.instructions * self.code.lines_of(instruction);
    }

    fn guesses(&mut self) -> Option<&mut Guesses<'a>> {
        Some(&mut self.guesses)
    }
}

/// Far too much, which is all that it must be.
fn longest_instruction(machine: &Machine) -> u64 {
    let Machine { spiller, slots, scratchpad, .. } = machine;
    let frame = 8 * machine.operands() as u64 + u64::from(scratchpad.bytes);
    let operations = u64::from(slots.reader + slots.exu + slots.flow + slots.pick + slots.writer);
    operations * (longest_operation(machine) + 2 * frame.div_ceil(spiller.bandwidth.into()))
}
