//! Scheduling a tree of blocks: the trace from its root, and then a trace from each side exit.

use super::bound::{bounds, earliest};
use super::effort::Effort;
use super::exit::{Departure, Leads};
use super::list::Problem;
use super::search::{Attempt, Search};
use super::strategy::Strategy;
use crate::backend::code::{Ebb, Entry, InFlight, Op, Sheet, Time, Usage};
use crate::backend::context::Context;
use crate::backend::labels::{Goal, Labels, Stored, Supply};
use crate::backend::place::{Caution, Handover, Placer};
use crate::backend::trace::{Entrance, Outlook, Route, Start, Trace};
use crate::backend::tuning::SPILL_HISTORY;
use crate::ssa::{BlockId, Values};
use beltsim_machine::conasm::Label;
use cranelift_entity::EntityRef;

/// The root's block comes first. The others get labels from `first_side` on.
#[derive(Default)]
pub struct Tree {
    pub blocks: Vec<Ebb>,
    pub supplies: Vec<Supply>,
    places: Vec<Place>,
}

/// Where a block stands in its tree.
#[derive(Default)]
struct Place {
    start: Time,
    parent: Option<usize>,
    /// The spills that its descendants have written into it.
    late_spills: Vec<(Time, Op)>,
}

/// A trace that is yet to be scheduled.
struct Job<'a> {
    block: usize,
    start: Start<'a>,
    handover: Handover,
    stored: Stored,
}

pub struct TreeScheduler<'c, 'a> {
    pub cx: &'c Context<'a>,
    pub labels: &'c Labels,
    pub first_side: Label,
    pub caution: Caution,
    /// Only the trace from the root is wanted, and only roughly.
    pub is_trial: bool,
}

impl<'c, 'a> TreeScheduler<'c, 'a> {
    pub fn schedule(&self, root: BlockId) -> Option<Tree> {
        let stored = self.labels.stored(root);
        let riders = self.labels.riders(root);
        let frequency = self.cx.frequency[root];
        let mut tree = Tree::default();
        tree.blocks.push(Ebb { params: riders.to_vec(), frequency, ..Ebb::default() });
        tree.places.push(Place::default());
        let start = Start {
            from: Entrance::Root(root),
            time: 0,
            undone: Vec::new(),
            hoisted: Values::new(),
        };
        let arrivals = self.cx.arrivals(root).zip(0..);
        let flights = arrivals.map(|(a, order)| InFlight {
            value: a.param,
            pending: a.pending,
            due: a.due,
            order,
            forked: false,
        });
        let handover = Handover::at_label(riders, flights.collect());
        let mut jobs = vec![Job { block: 0, start, handover, stored }];
        while let Some(job) = jobs.pop() {
            self.schedule_trace(job, &mut tree, &mut jobs)?;
            if self.is_trial {
                break;
            }
        }
        Some(tree)
    }

    fn schedule_trace(
        &self,
        mut job: Job<'a>,
        tree: &mut Tree,
        jobs: &mut Vec<Job<'a>>,
    ) -> Option<()> {
        let (cx, labels) = (self.cx, self.labels);
        let defer = self.caution == Caution::None
            && cx.rules.deferred_loads
            && cx.machine.retire_stations > 2;
        let trace = Trace::build(cx, labels, &job.start, &job.handover.flights, defer);
        // The targets of a table must all receive the same results.
        if job.handover.may_compact {
            let flights = &mut job.handover.flights;
            flights.retain(|f| f.pending.can_fault() || trace.locals.contains_key(&f.value));
        }
        let earliest = earliest(&trace, job.start.time);
        let outlook = Outlook::of(&trace, &earliest, bounds(cx, &trace, &earliest, &job.handover));
        let problem = Problem { cx, labels, trace: &trace, outlook: &outlook };
        let history: Vec<_> = tree.history(job.block).map(Usage::of).collect();
        for (time, op) in tree.late_spills(job.block) {
            job.stored.learn(op, *time, cx.machine);
        }
        job.stored.keep_only(|value| trace.locals.contains_key(&value));

        let placer = || {
            let sheet = Sheet::new(job.start.time, &history, cx.capacity, trace.nodes.len());
            Placer::new(cx, labels, &job.handover, job.stored.clone(), sheet, self.caution)
        };
        let (search, frequency) = (Search::new(), tree.blocks[job.block].frequency);
        let effort = if self.is_trial {
            Effort::trial(&trace)
        } else {
            Effort::worth(cx, &trace, frequency)
        };
        let best = match self.caution {
            Caution::Utmost => {
                search.best(&problem, [Strategy::careful()].into_iter(), effort, placer)
            }
            _ => search.best(&problem, Strategy::all(cx.machine), effort, placer),
        };
        let Attempt { mut placer, departures, .. } = best?;
        self.open_sides(&job, &trace, &mut placer, departures, tree, jobs);
        tree.fill_in(&job, &trace, placer);
        Some(())
    }

    /// Gives each side exit its blocks, and a job for each.
    fn open_sides(
        &self,
        job: &Job<'a>,
        trace: &Trace,
        placer: &mut Placer,
        departures: Vec<Departure<'a>>,
        tree: &mut Tree,
        jobs: &mut Vec<Job<'a>>,
    ) {
        let frequency = tree.blocks[job.block].frequency;
        for (departure, exit) in departures.into_iter().zip(&trace.exits) {
            let (starts, handover) = match departure.leads {
                Leads::Sides(starts, handover) => (starts, handover),
                Leads::Goal(supply) => {
                    tree.supplies.extend(supply);
                    continue;
                }
                Leads::Undecided { .. } => unreachable!("every instruction was closed"),
            };
            let first = self.first_side.index() + tree.blocks.len() - 1;
            for target in placer.state.sheet.ops[departure.op].1.targets_mut() {
                *target = Label::new(first + target.index());
            }
            let mut stored = job.stored.clone();
            for &(_, home, content) in
                placer.state.spilled.writes.iter().filter(|w| w.0 <= departure.time)
            {
                stored.write(home, content);
            }
            let states = std::iter::repeat_n((handover, stored), starts.len());
            for ((start, edge), (handover, stored)) in
                starts.into_iter().zip(exit.route.sides()).zip(states)
            {
                let share = if handover.may_compact { 1.0 } else { edge.likelihood };
                let frequency = frequency * exit.taken * share;
                let block = tree.blocks.len();
                tree.blocks.push(Ebb { entry: Entry::Side, frequency, ..Ebb::default() });
                tree.places.push(Place {
                    start: start.time,
                    parent: Some(job.block),
                    ..Place::default()
                });
                jobs.push(Job { block, start, handover, stored });
            }
        }
    }
}

impl Tree {
    /// Moves the operations from the sheet into the job's block, and late spills into its ancestors.
    fn fill_in(&mut self, job: &Job, trace: &Trace, placer: Placer) {
        let start = job.start.time;
        let block = &mut self.blocks[job.block];
        if placer.compacts_entry() {
            block.entry = Entry::CompactedSide;
        }
        let arrivals = job.handover.flights.iter().map(|f| (f.value, f.due - start, f.pending));
        block.arrivals = arrivals.collect();
        let sizes = (start..=placer.state.sheet.now()).map(|time| placer.state.sheet.count(time));
        block.instructions = sizes.map(Vec::with_capacity).collect();

        let only_places_operands = job.handover.may_compact
            && job.handover.flights.is_empty()
            && trace.nodes.len() == 1
            && matches!(trace.exits[0].route, Route::Direct(Goal::Label(_) | Goal::Return(_)));
        for (time, mut op) in placer.state.sheet.ops {
            if let Some(bound) = op.note.bound.as_mut().filter(|_| only_places_operands) {
                bound.instructions = 0;
            }
            let (block, index) = self.locate(job.block, time);
            if block != job.block {
                self.places[block].late_spills.push((time, op.clone()));
            }
            self.blocks[block].instructions[index].push(op);
        }
    }

    /// The instruction with this time on the way to a block.
    fn locate(&self, mut block: usize, time: Time) -> (usize, usize) {
        while let Place { start, parent: Some(parent), .. } = self.places[block]
            && start > time
        {
            block = parent;
        }
        (block, (time - self.places[block].start) as usize)
    }

    /// What other side blocks have spilled on the way to this one. To spill it again could put off
    /// the time from which they may fill it.
    fn late_spills(&self, block: usize) -> impl Iterator<Item = &(Time, Op)> {
        let steps = std::iter::successors(Some(&self.places[block]), |place| {
            Some(&self.places[place.parent?])
        });
        steps.flat_map(|place| {
            let spills = place.parent.iter().flat_map(|&parent| &self.places[parent].late_spills);
            spills.filter(|(time, _)| *time < place.start)
        })
    }

    /// The last instructions before a block, oldest first.
    fn history(&self, block: usize) -> impl Iterator<Item = &[Op]> {
        let start = self.places[block].start;
        (start.saturating_sub(SPILL_HISTORY)..start).map(move |time| {
            let (block, index) = self.locate(block, time);
            &self.blocks[block].instructions[index][..]
        })
    }
}
