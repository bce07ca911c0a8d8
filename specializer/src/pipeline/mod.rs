//! Software pipelining of inner loops.
//!
//! A loop's stores, checks and exits all stay in their own iteration. The rest is speculative, and
//! so may run any number of iterations ahead. That needs a prologue, but no epilogue: an exit
//! simply discards the work done for iterations that never come.

mod cycle;
mod graph;
mod modulo;
mod rewrite;
mod trial;

use crate::Transform;
use crate::schedule::{Context, Schedule};
use crate::select::Selected;
use crate::ssa::{BlockId, Value};
use beltsim_machine::conasm::{Bound, LoopNote, Pending, Pipelining};
use cycle::Cycle;
use graph::Graph;
use modulo::Modulo;
use std::cell::LazyCell;
use trial::Trial;

/// How many intervals are tried. Long ones are spaced more widely.
const INTERVALS: usize = 10;
/// How often a plan that does not hold among the rest of the function is replaced by another.
const REPLANS: u32 = 2;

/// The overlapped body of a loop. Its label is the block that this belongs to.
#[derive(Clone, Debug)]
pub struct Kernel {
    /// The header of the loop in the source, which now holds the prologue.
    pub prologue: BlockId,
    pub interval: u32,
    /// Whether values from before the loop ride, and are not filled where they are used.
    pub invariants_ride: bool,
    /// The instruction of each inst and each branch, in the order of the blocks.
    pub timetable: Vec<u32>,
    /// The parameters that are still in flight at the label, in the order in which they retire.
    pub arrivals: Vec<Arrival>,
}

#[derive(Clone, Copy, Debug)]
pub struct Arrival {
    pub param: Value,
    pub pending: Pending,
    pub due: u32,
    /// How many instructions before the branch the kernel issues it.
    pub lead: u32,
}

/// What became of an inner loop.
pub struct Verdict {
    pub header: BlockId,
    pub minimum: Option<Bound>,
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
            Err(outcome) => Verdict { header, minimum: None, outcome, plan: None, replans: 0 },
        }
    });
    verdicts.collect()
}

fn plan_loop(cx: &Context, cycle: Cycle, shortest: u32) -> Verdict {
    let graph = Graph::of(cx, &cycle);
    let minimum = graph.minimum_interval(cx);
    let found = find_plan(cx, &cycle, &graph, minimum.instructions, shortest);
    let outcome = match found {
        Ok(_) => Pipelining::Pipelined,
        Err(outcome) if cycle.is_whole_loop => outcome,
        Err(_) => Pipelining::HasBranches,
    };
    let header = cycle.blocks[0];
    let plan = found.ok().map(|plan| (cycle, graph, plan));
    Verdict { header, minimum: Some(minimum), outcome, plan, replans: 0 }
}

/// The first plan from the `shortest` interval on that pays and that the belt can follow.
fn find_plan(
    cx: &Context,
    cycle: &Cycle,
    graph: &Graph,
    minimum: u32,
    shortest: u32,
) -> Result<Plan, Pipelining> {
    let needs = [Transform::Pipeline, Transform::Speculate, Transform::ExtendBlocks];
    if !needs.into_iter().all(|transform| cx.allows(transform)) {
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
    let intervals = std::iter::successors(Some(minimum.max(shortest)), longer).take(INTERVALS);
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
        block.loop_note = Some(LoopNote { minimum, interval, pipelining: verdict.outcome });
    }
}
