//! Scheduling a tree of blocks: the trace from its root, and then a trace from each side exit.

use super::bound::bounds;
use super::code::{Ebb, Entry, Op};
use super::context::Context;
use super::exit::{Departure, Leads};
use super::list::{Problem, Scheduler};
use super::priority::Outlook;
use super::sheet::{Sheet, Time};
use super::strategy::Strategy;
use super::trace::{From, Goal, Route, Start, Trace, Work};
use super::usage::Usage;
use crate::Transform;
use crate::place::{Belt, Flight, Handover, Labels, Stored, Supply};
use crate::ssa::{BlockId, Values};
use beltsim_machine::conasm::Label;
use beltsim_machine::ops::Action;
use cranelift_entity::EntityRef;

/// How far back into its ancestors a block may write spills.
const HISTORY: Time = 12;
/// What a spill, a fill or a rescue counts for against a cycle, when schedules are compared.
const OVERHEAD: f32 = 0.02;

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

pub struct Planter<'c, 'a> {
    pub cx: &'c Context<'a>,
    pub labels: &'c Labels,
    pub first_side: Label,
    pub careful: bool,
}

struct Attempt<'c, 'a> {
    belt: Belt<'c>,
    departures: Vec<Departure<'a>>,
    cost: f32,
}

impl<'c, 'a> Planter<'c, 'a> {
    pub fn schedule(&self, root: BlockId, stored: Stored) -> Option<Tree> {
        let riders = self.labels.riders(root);
        let frequency = self.cx.frequency[root];
        let mut tree = Tree::default();
        tree.blocks.push(Ebb { params: riders.to_vec(), frequency, ..Ebb::default() });
        tree.places.push(Place::default());
        let start =
            Start { from: From::Root(root), time: 0, undone: Vec::new(), hoisted: Values::new() };
        let arrivals = self.cx.arrivals(root).zip(0..);
        let flights = arrivals.map(|(a, order)| Flight {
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
        let defer =
            !self.careful && cx.allows(Transform::DeferLoads) && cx.machine.retire_stations > 2;
        let trace = Trace::build(cx, labels, &job.start, &job.handover.flights, defer);
        // The targets of a table must all receive the same results.
        if job.handover.may_compact {
            let flights = &mut job.handover.flights;
            flights.retain(|f| f.pending.can_fault() || trace.locals.contains_key(&f.value));
        }
        let outlook = Outlook::of(&trace, bounds(cx, &trace, job.start.time));
        let problem = Problem { cx, labels, trace: &trace, outlook: &outlook };
        let history = tree.history(job.block).map(|(_, ops)| Usage::of(ops)).collect();
        let sheet = Sheet::new(job.start.time, history, cx.capacity);
        for (time, op) in tree.late_spills(job.block) {
            job.stored.learn(op, *time, cx.machine);
        }

        let ideal = expected(&trace, outlook.bounds.iter().map(|bound| bound.instructions));
        let tries = tries(tree.blocks[job.block].frequency, trace.nodes.len());
        let strategies: Vec<Strategy> = match self.careful {
            true => vec![Strategy::careful()],
            false => Strategy::all(cx.machine).take(tries.max(5)).collect(),
        };
        let priorities: Vec<_> = strategies.iter().map(|_| std::cell::OnceCell::new()).collect();
        let mut best: Option<Attempt> = None;
        for (index, (&strategy, priority)) in strategies.iter().zip(&priorities).enumerate() {
            if best.as_ref().is_some_and(|best| index >= tries || best.cost <= ideal + 1e-4) {
                break;
            }
            let priority =
                priority.get_or_init(|| outlook.priority(&trace, &cx.capacity, strategy.packing));
            let belt = Belt::new(
                cx,
                labels,
                job.handover.clone(),
                job.stored.clone(),
                sheet.clone(),
                self.careful,
            );
            if let Some((belt, departures)) =
                Scheduler::new(&problem, priority, strategy, belt).run()
            {
                let cost = cost(cx, &trace, &belt.sheet, &departures);
                if best.as_ref().is_none_or(|best| cost < best.cost) {
                    best = Some(Attempt { belt, departures, cost });
                }
            }
        }
        self.commit(&job, &trace, best?, tree, jobs);
        Some(())
    }

    fn commit(
        &self,
        job: &Job<'a>,
        trace: &Trace,
        attempt: Attempt<'_, 'a>,
        tree: &mut Tree,
        jobs: &mut Vec<Job<'a>>,
    ) {
        let Attempt { mut belt, departures, .. } = attempt;
        let start = job.start.time;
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
            for target in belt.sheet.ops[departure.op].1.targets_mut() {
                *target = Label::new(first + target.index());
            }
            let mut stored = job.stored.clone();
            for &(_, home, content) in belt.writes.iter().filter(|w| w.0 <= departure.time) {
                stored.write(home, content);
            }
            for (start, edge) in starts.into_iter().zip(exit.route.sides()) {
                let share = if handover.may_compact { 1.0 } else { edge.likelihood };
                let frequency = frequency * exit.taken * share;
                let block = tree.blocks.len();
                tree.blocks.push(Ebb { entry: Entry::Side, frequency, ..Ebb::default() });
                tree.places.push(Place {
                    start: start.time,
                    parent: Some(job.block),
                    ..Place::default()
                });
                jobs.push(Job { block, start, handover: handover.clone(), stored: stored.clone() });
            }
        }

        let is_stub = job.handover.may_compact
            && job.handover.flights.is_empty()
            && trace.nodes.len() == 1
            && matches!(trace.exits[0].route, Route::Direct(Goal::Label(_) | Goal::Return(_)));
        let block = &mut tree.blocks[job.block];
        if belt.compacts_entry {
            block.entry = Entry::CompactedSide;
        }
        let arrivals = job.handover.flights.iter().map(|f| (f.value, f.due - start, f.pending));
        block.arrivals = arrivals.collect();
        block.instructions.resize((belt.sheet.now() + 1 - start) as usize, Vec::new());
        for (time, mut op) in belt.sheet.ops {
            if let Some(bound) = op.note.bound.as_mut().filter(|_| is_stub) {
                // The block is there only to place operands.
                bound.instructions = 0;
            }
            let (block, index) = tree.locate(job.block, time);
            if block != job.block {
                tree.places[block].late_spills.push((time, op.clone()));
            }
            tree.blocks[block].instructions[index].push(op);
        }
    }
}

impl Tree {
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
    fn history(&self, block: usize) -> impl Iterator<Item = (Time, &[Op])> {
        let start = self.places[block].start;
        (start.saturating_sub(HISTORY)..start).map(move |time| {
            let (block, index) = self.locate(block, time);
            (time, &self.blocks[block].instructions[index][..])
        })
    }
}

/// How many strategies a trace is worth: more if it is hot, fewer if it is long.
fn tries(frequency: f32, nodes: usize) -> usize {
    let worth = if frequency >= 2.0 {
        12
    } else if frequency >= 0.2 {
        4
    } else {
        1
    };
    let tiny = if nodes <= 16 && frequency >= 1.0 { 24 } else { 0 };
    worth.min(1 + 4000 / nodes).max(tiny)
}

fn expected(trace: &Trace, instructions: impl Iterator<Item = u32>) -> f32 {
    trace.exits.iter().zip(instructions).map(|(exit, count)| exit.taken * count as f32).sum()
}

/// The expected instructions, with a guess at those that the side exits still need.
fn cost(cx: &Context, trace: &Trace, sheet: &Sheet, departures: &[Departure]) -> f32 {
    let mut cost = expected(trace, departures.iter().map(|exit| exit.time + 1 - sheet.start));
    for (departure, exit) in departures.iter().zip(&trace.exits) {
        if let Leads::Sides(starts, _) = &departure.leads {
            let undone = starts[0].undone.iter().filter(|work| matches!(work, Work::Inst(_)));
            let per_operation = 0.5 / cx.machine.slots.exu.min(4) as f32;
            let work = undone.count() as f32 + (exit.aside.len() - starts[0].hoisted.len()) as f32;
            cost += exit.taken * (f32::from(exit.route.goal().is_some()) + work * per_operation);
        }
    }
    let is_overhead =
        |action: &Action| matches!(action, Action::Spill(_) | Action::Fill { .. } | Action::Rescue);
    for (time, _) in sheet.ops.iter().filter(|(_, op)| is_overhead(&op.action)) {
        let next = departures.partition_point(|departure| departure.time < *time);
        cost += OVERHEAD * trace.exits[next].reached;
    }
    cost
}
