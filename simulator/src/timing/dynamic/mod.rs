//! The timing model of a core that issues dynamically, and of the oracle. `docs/cores.md` has its
//! rules.
//!
//! # Method
//! An operation's times depend only on older operations, since those go first wherever two compete.
//! So each is timed once, in program order, from the times of its operands and from what the older
//! ones have booked. No cycle is ever visited, and no wrong path runs.
//!
//! [`table`] says what each operation needs, and [`pipeline`] times one. This module leads them
//! along the path that the program took.
//!
//! # Invariants
//! The cycles of dispatch never fall from one operation to the next, nor do those of commit. So
//! nothing before the latest dispatch can be booked again, and the state has a fixed size.

mod bookings;
mod books;
mod caches;
mod pipeline;
mod sampling;
mod stores;
mod table;
mod units;

pub use sampling::EXACT_OPERATIONS;

use super::top::Top;
use super::{Guesses, Mistakes, Model, longest_operation};
use crate::events::{Batch, Catalog, Stretch};
use crate::{Counts, Location, Options, Sequential, SlotCounts, Stalls};
use beltsim_machine::config::{Dynamic, Machine};
use caches::Caches;
use pipeline::{Pipeline, Progress, Times};
use sampling::Sampler;
use std::ops::ControlFlow;
use table::{Course, Op, RESOLVED, Table};
use units::Demand;

pub struct Core<'a> {
    table: Table,
    pipeline: Pipeline<'a>,
    progress: Progress,
    mistakes: Mistakes,
    return_stack: Top,
    /// Where the running frame's memory starts.
    frame: u32,
    /// The first operation that a stretch which was cut short has left untimed.
    untimed: u32,
    is_oracle: bool,
    sampler: Option<Sampler>,
    watcher: Option<PipelineWatcher<'a>>,
    longest_operation: u64,
}

/// Is shown each operation that commits from a cycle on, until it breaks.
pub struct PipelineWatcher<'a> {
    pub from: u64,
    pub show: Box<dyn FnMut(Passage) -> ControlFlow<()> + 'a>,
}

/// One operation's way through a dynamic core. Cycles count from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Passage {
    pub location: Location,
    /// Whether the compare before this branch goes with it.
    pub is_fused: bool,
    pub dispatch: u64,
    /// The first cycle in which its operands are there.
    pub ready: u64,
    pub issue: u64,
    /// The first cycle in which its result can be read.
    pub done: u64,
    pub commit: u64,
}

impl Core<'_> {
    pub fn new(
        machine: &Machine,
        sizes: Dynamic,
        options: &Options,
        catalog: &Catalog,
        memory: u64,
    ) -> Self {
        let is_oracle = options.sequential != Sequential::Core;
        let caches = (!options.ideal && !is_oracle).then(|| Caches::new(machine, sizes, memory));
        let table = Table::new(machine, catalog.program, is_oracle, caches.is_some());
        Core {
            pipeline: Pipeline::new(machine, sizes, caches),
            table,
            progress: Progress::new(),
            mistakes: Mistakes::default(),
            return_stack: Top::new(machine.predictor.return_stack),
            frame: 0,
            untimed: 0,
            is_oracle,
            sampler: (options.sequential == Sequential::SampledOracle).then(Sampler::default),
            watcher: None,
            // No latency of a unit is longer than 255 cycles, and a fetch can miss as an access can.
            longest_operation: 2 * longest_operation(machine) + 256,
        }
    }

    fn follow(&mut self, batch: &Batch, catalog: &Catalog, show: impl FnMut(&Stretch, &Op, Times)) {
        match self.pipeline.is_in_order {
            true => self.follow_as::<true>(batch, catalog, show),
            false => self.follow_as::<false>(batch, catalog, show),
        }
    }

    #[inline(never)]
    fn follow_as<const IN_ORDER: bool>(
        &mut self,
        batch: &Batch,
        catalog: &Catalog,
        mut show: impl FnMut(&Stretch, &Op, Times),
    ) {
        let (has_mistakes, mut at) = (!self.is_ideal(), self.progress);
        for pair in batch.visits().windows(2) {
            let (visit, next) = (pair[0], pair[1]);
            let (stretch, course) =
                (&catalog.stretches[visit.stretch], self.table.course(visit.stretch));
            self.frame = self.frame.wrapping_sub(course.frame_bytes * u32::from(course.returns));
            if self.return_stack.pop(course.returns.into()) > 0 && has_mistakes {
                self.pipeline.mispredict(&mut at, stretch.issued().start - 1, RESOLVED);
            }
            let mut addresses =
                batch.addresses()[visit.accesses as usize..next.accesses as usize].iter();
            let first = course.first.unwrap_or(self.untimed);
            self.untimed = course.end.max(first);
            for op in &mut self.table.ops[first as usize..self.untimed as usize] {
                // A stretch can be cut between the issue of a store and its address.
                match self.pipeline.time::<IN_ORDER>(&mut at, op, &mut addresses, self.frame) {
                    Some(times) => show(stretch, op, times),
                    None => self.untimed -= 1,
                }
            }
            at.end_group(course.is_taken);
            self.frame = self.frame.wrapping_add(course.frame_bytes * u32::from(course.calls));
            self.return_stack.push(course.calls.into());
            if has_mistakes
                && self.mistakes.before(next.choices) > self.mistakes.before(visit.choices)
            {
                self.pipeline.mispredict(&mut at, stretch.last(), course.resolver);
            }
        }
        self.progress = at;
    }

    /// Keeps only the place of the running frame.
    fn skip(&mut self, batch: &Batch) {
        for &index in batch.calling() {
            let Course { returns, calls, frame_bytes, .. } =
                self.table.course(batch.visits()[index as usize].stretch);
            self.frame = self.frame.wrapping_add(
                frame_bytes.wrapping_mul(u32::from(calls).wrapping_sub(returns.into())),
            );
        }
    }

    #[cold]
    fn follow_watched(&mut self, batch: &Batch, catalog: &Catalog) {
        let mut watcher = self.watcher.take();
        self.follow(batch, catalog, |stretch, op, times| {
            let Some(PipelineWatcher { show, .. }) =
                watcher.as_mut().filter(|watcher| times.commit > watcher.from)
            else {
                return;
            };
            let Stretch { function, label, block, .. } = *stretch;
            let location = Location { function, label, instruction: op.instruction - block };
            let [dispatch, ready, issue, done, commit] =
                [times.dispatch, times.ready, times.issue, times.done, times.commit]
                    .map(|cycle| cycle - 1);
            if show(Passage {
                location,
                is_fused: op.is_fused,
                dispatch,
                ready,
                issue,
                done,
                commit,
            })
            .is_break()
            {
                watcher = None;
            }
        });
        self.watcher = watcher;
    }
}

impl<'a> Model<'a> for Core<'a> {
    fn read(&mut self, batch: &Batch, catalog: &Catalog, is_counting: bool) {
        self.table.cover(catalog);
        let weight = match &mut self.sampler {
            Some(sampler) => sampler.weigh(batch.instructions(), is_counting),
            None => Some(is_counting.into()),
        };
        let Some(weight) = weight else { return self.skip(batch) };
        self.pipeline.books.open(self.table.instructions(), weight);
        if let Some(caches) = &mut self.pipeline.caches {
            caches.guesses.predictor.learn_all(batch.choices(), &mut self.mistakes);
        }
        match self.watcher {
            Some(_) => self.follow_watched(batch, catalog),
            None => self.follow(batch, catalog, |_, _, _| {}),
        }
    }

    fn begin(&mut self, frame: u64) {
        self.frame = frame as u32;
        self.return_stack.clear();
    }

    fn cover_memory(&mut self, bytes: u64) {
        self.pipeline.caches.iter_mut().for_each(|caches| caches.cover(bytes));
    }

    fn elapsed(&self) -> u64 {
        self.progress.commit.cycle
    }

    fn stalls(&self) -> Stalls {
        self.pipeline.books.stalls
    }

    fn horizon(&self, instructions: u64) -> u64 {
        self.pipeline
            .idle_at(&self.progress)
            .saturating_add(self.longest_operation.saturating_mul(instructions + 2))
    }

    fn charge(&self, instruction: u32, counts: &mut Counts) {
        let (op, issued) = (self.table.op(instruction), counts.instructions);
        counts.instructions = op.map_or(0, |op| op.commits);
        counts.caches.code_accesses = op.map_or(0, |op| op.fetches);
        counts.slots = match op.map_or(Demand::Nothing, |op| op.demand) {
            Demand::Nothing => SlotCounts::default(),
            Demand::Exu | Demand::Multiply | Demand::Pick => {
                SlotCounts { exu: issued, ..SlotCounts::default() }
            }
            Demand::Memory | Demand::Control => {
                SlotCounts { flow: issued, ..SlotCounts::default() }
            }
        };
        if let Some(costs) = self.pipeline.books.costs.get(instruction as usize) {
            (counts.stalls, counts.predictor.mispredictions) = (costs.stalls, costs.mispredictions);
            counts.caches += costs.caches;
        }
    }

    fn guesses(&mut self) -> Option<&mut Guesses<'a>> {
        self.pipeline.caches.as_mut().map(|caches| &mut caches.guesses)
    }

    fn is_ideal(&self) -> bool {
        self.pipeline.caches.is_none()
    }

    fn is_reread(&self, instruction: u32) -> bool {
        self.is_oracle && self.pipeline.stores.is_reread(instruction)
    }

    fn watch_pipeline(&mut self, watcher: PipelineWatcher<'a>) {
        self.watcher = Some(watcher);
    }
}
