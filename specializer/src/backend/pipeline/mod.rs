//! Software pipelining of inner loops, by modulo scheduling.
//!
//! **In:** a selected function. **Out:** a [`Verdict`] on each inner loop, and the function with each
//! pipelined loop rewritten into a prologue and a kernel that has a timetable.
//!
//! # Problem
//! To start an iteration every *interval* instructions, sooner than the one before has finished,
//! without more values alive than the belt holds.
//!
//! # Method
//! [`cycle`] picks the path around the loop, and [`graph`] finds its dependences and from them the
//! minimum interval. From there upward, [`modulo`] seeks a timetable, and [`trial`] has the real
//! scheduler follow it on a copy of the loop. The first that pays and fits is [rewritten](rewrite).
//!
//! # Invariant
//! A loop's stores, checks and exits all stay in their own iteration. The rest is speculative, and
//! so may run any number of iterations ahead. That needs a prologue, but no epilogue: an exit
//! simply discards the work done for iterations that never come.
//!
//! # Example
//! `b[i] = a[i] + 1` takes 4 instructions, since the load takes 3. At an interval of 1, the kernel
//! adds and stores for iteration `i` while it loads for `i + 3`. The prologue issues the first
//! three loads, and each branch to the kernel hands on those that are still in flight.

mod cycle;
mod graph;
mod modulo;
mod rewrite;
mod trial;

use crate::Transform;
use crate::backend::code::Schedule;
use crate::backend::context::Context;
use crate::backend::select::Selected;
use crate::backend::tuning::{INTERVALS_TRIED, REPLANS};
use crate::ssa::BlockId;
use beltsim_machine::conasm::{Bound, LoopNote, Origin, Pipelining};
use cycle::Cycle;
use graph::Graph;
use modulo::Modulo;
use std::cell::LazyCell;
use trial::Trial;

/// What became of an inner loop.
pub struct Verdict {
    pub header: BlockId,
    pub minimum: Option<Bound>,
    waits_for: Option<Origin>,
    pub outcome: Pipelining,
    plan: Option<(Cycle, Graph, Plan)>,
    replans: u32,
}

/// How a loop's iterations overlap.
struct Plan {
    interval: u32,
    /// For each node of the loop's graph.
    times: Vec<i32>,
    invariants_ride: bool,
}

/// Decides on each inner loop, and changes nothing.
pub fn plan(cx: &Context) -> Vec<Verdict> {
    let inner = cx.loops.inner();
    let verdicts = inner.map(|id| {
        let header = cx.loops[id].header;
        match Cycle::of(cx, id) {
            Ok(cycle) => plan_loop(cx, cycle, 0),
            Err(outcome) => {
                Verdict { header, minimum: None, waits_for: None, outcome, plan: None, replans: 0 }
            }
        }
    });
    verdicts.collect()
}

fn plan_loop(cx: &Context, cycle: Cycle, shortest: u32) -> Verdict {
    let graph = Graph::of(cx, &cycle);
    let minimum = graph.minimum_interval(cx);
    let waits_for = graph.limiting_store(cx, minimum);
    let found = find_plan(cx, &cycle, &graph, minimum.instructions, shortest);
    let outcome = match found {
        Ok(_) => Pipelining::Pipelined,
        Err(outcome) if cycle.is_whole_loop => outcome,
        Err(_) => Pipelining::HasBranches,
    };
    let header = cycle.blocks[0];
    let plan = found.ok().map(|plan| (cycle, graph, plan));
    Verdict { header, minimum: Some(minimum), waits_for, outcome, plan, replans: 0 }
}

/// The first plan from the `shortest` interval on that pays and that the belt can follow.
fn find_plan(
    cx: &Context,
    cycle: &Cycle,
    graph: &Graph,
    minimum: u32,
    shortest: u32,
) -> Result<Plan, Pipelining> {
    if !(cx.allows(Transform::Pipeline)
        && cx.allows(Transform::ExtendBlocks)
        && cx.rules.speculation)
    {
        return Err(Pipelining::SwitchedOff);
    }
    let trial = Trial::extract(cx, cycle);
    // The loop is scheduled as it stands only if its longest chain leaves the answer open.
    let (chain, plain) = (graph.longest_chain(), LazyCell::new(|| trial.plain_interval()));
    let beats_plain = |cycles: f32| cycles < chain as f32 || cycles < *plain as f32;
    if !beats_plain(minimum as f32) {
        return Err(Pipelining::NotNeeded);
    }
    let modulo = Modulo::new(graph);
    let mut outcome = if shortest > 0 { Pipelining::Pressure } else { Pipelining::NoGain };
    let longer = |&interval: &u32| Some(interval + 1 + interval / 12);
    let intervals =
        std::iter::successors(Some(minimum.max(shortest)), longer).take(INTERVALS_TRIED);
    for interval in intervals.take_while(|&interval| beats_plain(interval as f32)) {
        for times in timetables(cx, &modulo, interval) {
            let prologue = graph.prologue_length(&times, interval, &cx.capacity);
            if !beats_plain(interval as f32 + prologue as f32 / cycle.iterations()) {
                continue;
            }
            outcome = Pipelining::Pressure;
            if let Some(invariants_ride) = trial.fit(graph, interval, &times) {
                return Ok(Plan { interval, times, invariants_ride });
            }
        }
    }
    Err(outcome)
}

/// A timetable for all the exu slots, and then for fewer, which spreads the drops more evenly.
fn timetables(cx: &Context, modulo: &Modulo, interval: u32) -> impl Iterator<Item = Vec<i32>> {
    let halve = |&width: &u8| (width > 1).then_some(width / 2);
    let widths = std::iter::successors(Some(cx.machine.slots.exu as u8), halve);
    let mut last = Vec::new();
    widths
        .map(|width| cx.capacity.with_exu(width))
        .filter_map(move |slots| modulo.schedule(interval, &slots))
        .filter(move |times| std::mem::replace(&mut last, times.clone()) != *times)
}

impl Verdict {
    pub fn has_one_plan_left(&self) -> bool {
        self.replans + 1 == REPLANS
    }

    /// Gives up a plan that did not hold among the rest of the function.
    pub fn withdraw(&mut self, cx: &Context) {
        let Some((cycle, _, plan)) = self.plan.take() else { return };
        self.outcome = Pipelining::Pressure;
        if self.replans < REPLANS {
            *self =
                Verdict { replans: self.replans + 1, ..plan_loop(cx, cycle, plan.interval + 1) };
        }
    }
}

/// The function with the plans carried out, if there are any.
pub fn apply(cx: &Context, verdicts: &[Verdict]) -> Option<Selected> {
    let mut plans: Vec<_> = verdicts.iter().filter_map(|verdict| verdict.plan.as_ref()).collect();
    plans.first()?;
    // Rewriting moves a header's exit, which may be the entry of a later loop.
    plans.sort_by_key(|(cycle, ..)| std::cmp::Reverse(cx.cfg.position(cycle.blocks[0])));
    let mut selected = cx.selected.clone();
    for (cycle, graph, plan) in plans {
        rewrite::overlap(&mut selected, cycle, graph, plan, cx.machine);
    }
    Some(selected)
}

/// Records on each inner loop's block how it fared.
pub fn annotate(cx: &Context, verdicts: &[Verdict], schedule: &mut Schedule) {
    for verdict in verdicts {
        let jumps = cx.function.blocks[verdict.header].exit.edges().first().map(|edge| edge.target);
        let root = jumps.filter(|_| verdict.plan.is_some()).unwrap_or(verdict.header);
        let Some(label) = cx.labels[root] else { continue };
        let block = &mut schedule.blocks[label];
        let Some((interval, back)) = block.lap(label) else { continue };
        if verdict.plan.is_some() {
            back.note.bound = verdict.minimum;
        }
        let Some(minimum) = verdict.minimum.or(back.note.bound) else { continue };
        block.loop_note = Some(LoopNote {
            minimum,
            interval,
            pipelining: verdict.outcome,
            waits_for: verdict.waits_for,
        });
    }
}
