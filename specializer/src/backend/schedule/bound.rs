//! A lower bound on the instructions that a trace needs to reach each of its exits.
//! It sees slots and dependences only, so no spill, fill, rescue or check counts.

use crate::backend::code::{Cost, Time, Usage};
use crate::backend::context::Context;
use crate::backend::place::Handover;
use crate::backend::trace::{NodeId, Trace, Work};
use crate::table::table;
use beltsim_machine::conasm::{Bound, Resource};
use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

/// An operation that takes a slot for one instruction: its earliest time, and the tail of
/// instructions that must follow it.
type Job = (u32, u32);

/// The earliest instruction of each node on a machine with unlimited slots, counted from `start`.
pub fn earliest(trace: &Trace, start: Time) -> SecondaryMap<NodeId, u32> {
    let mut earliest = table::<NodeId, u32>(trace.nodes.len());
    for (id, node) in &trace.nodes {
        earliest[id] = earliest[id].max(node.release - start);
        if !matches!(node.work, Work::Check(_)) {
            for &(next, wait) in &node.successors {
                earliest[next] = earliest[next].max(earliest[id] + wait);
            }
        }
    }
    earliest
}

/// One bound for each exit.
pub fn bounds(
    cx: &Context,
    trace: &Trace,
    earliest: &SecondaryMap<NodeId, u32>,
    found: &Handover,
) -> Vec<Bound> {
    let mut bounds: Vec<Bound> = Vec::with_capacity(trace.exits.len());
    let constants = trace.locals.iter().filter_map(|(&value, &local)| {
        let constant = cx.selected.floating[value].as_ref().filter(|_| !found.holds(value))?;
        Some((Cost::of(constant), local))
    });
    let constants: SmallVec<[_; 16]> = constants.collect();
    let mut tails = table::<NodeId, Option<u32>>(trace.nodes.len());
    let mut jobs: [SmallVec<[Job; 32]>; Usage::COUNTERS] = Default::default();
    for exit in &trace.exits {
        // How long before the exit each node that it depends on must be issued.
        tails[exit.node] = Some(0);
        jobs.iter_mut().for_each(SmallVec::clear);
        let mut add = |cost: Cost, job| cost.for_counters(|counter| jobs[counter].push(job));
        add(Cost::EXIT, (earliest[exit.node], 0));
        for id in (0..exit.node.as_u32()).rev().map(NodeId::from_u32) {
            let node = &trace.nodes[id];
            if matches!(node.work, Work::Check(_)) {
                continue;
            }
            let paths =
                node.successors.iter().filter_map(|&(next, wait)| Some(tails[next]? + wait));
            tails[id] = paths.max();
            if let (Some(tail), Some(cost)) = (tails[id], node.cost) {
                add(cost, (earliest[id], tail));
            }
        }
        for &(cost, local) in &constants {
            let users = trace.values[local].wanted_by.iter();
            let tail = users.filter(|&&user| trace.reads_for_sure(user)).filter_map(|&u| tails[u]);
            if let Some(tail) = tail.max() {
                add(cost, (0, tail));
            }
        }

        let instructions = earliest[exit.node] + 1;
        let mut bound = Bound { instructions, limited_by: Resource::Dependences };
        if let Some(before) = bounds.last().filter(|b| b.instructions > instructions) {
            bound = *before;
        }
        for ((jobs, limited_by), slots) in
            jobs.iter_mut().zip(Usage::resources()).zip(cx.capacity.0)
        {
            let longest = jobs.iter().map(|(release, tail)| release + tail).max().unwrap_or(0);
            if longest + (jobs.len() as u32).div_ceil(slots.into()) <= bound.instructions {
                continue;
            }
            let instructions = makespan(jobs, slots.into());
            if instructions > bound.instructions {
                bound = Bound { instructions, limited_by };
            }
        }
        bounds.push(bound);
    }
    bounds
}

/// The shortest schedule of jobs on equal slots. Always taking the longest tail first is optimal.
fn makespan(jobs: &mut [Job], slots: usize) -> u32 {
    jobs.sort_unstable();
    let mut waiting = jobs.iter().peekable();
    let mut ready = std::collections::BinaryHeap::with_capacity(jobs.len());
    let (mut time, mut end) = (0, 0);
    while !ready.is_empty() || waiting.peek().is_some() {
        if let Some(&&(release, _)) = waiting.peek().filter(|_| ready.is_empty()) {
            time = release.max(time);
        }
        while let Some(&(_, tail)) = waiting.next_if(|&&(release, _)| release <= time) {
            ready.push(tail);
        }
        time += 1;
        for tail in std::iter::from_fn(|| ready.pop()).take(slots) {
            end = end.max(time + tail);
        }
    }
    end
}
