//! Shares out the counts of wide instructions among the source lines of their operations.

use super::grid::is_copy;
use super::source::{Line, Sources};
use beltsim_machine::conasm::{Block, Code, Operation};
use beltsim_machine::config::Machine;
use beltsim_machine::ops::{Action, Limit};
use beltsim_simulator::{BlockProfile, Counts, FunctionProfile};
use std::collections::BTreeMap;

/// The cycles, instructions, stalls and operations of each line, and under `None` those of no
/// line. They add up exactly to the function's.
pub fn by_line<'a>(
    code: &Code,
    profile: &FunctionProfile,
    machine: &Machine,
    sources: &'a Sources,
) -> BTreeMap<Option<Line<'a>>, Counts> {
    let mut lines = BTreeMap::<_, Counts>::new();
    let has_line = |operation: &Operation| sources.line(operation.note.origin).is_some();
    let blocks = code.blocks.values().zip(profile.blocks.values());
    for (block, profile) in blocks.filter(|(_, profile)| profile.has_run()) {
        for (operation, counts) in by_operation(block, profile, machine, &has_line) {
            *lines.entry(sources.line(operation.note.origin)).or_default() += counts;
        }
    }
    lines
}

/// An instruction's issue is shared evenly by its operations, of which those that only copy a value
/// or have no line count last. An empty instruction is charged to the results that it waits for.
/// A stall goes to those that can cause it: a late load is charged to the load, though the machine
/// stalls where that retires.
pub fn by_operation<'a>(
    block: &'a Block,
    profile: &BlockProfile,
    machine: &Machine,
    has_line: &dyn Fn(&Operation) -> bool,
) -> Vec<(&'a Operation, Counts)> {
    if machine.is_dynamic() {
        let operations = block.instructions.iter().flat_map(|each| &each.operations);
        return operations.zip(profile.instructions.iter().copied()).collect();
    }
    let length = block.instructions.len();
    let mut shares = Vec::<(&Operation, Counts)>::new();
    // The operations that issue in each instruction, and those that retire in it after a flight.
    let (mut issuing, mut retiring) = (vec![Vec::new(); length], vec![Vec::new(); length]);
    for (index, instruction) in block.instructions.iter().enumerate() {
        for operation in &instruction.operations {
            let latency = operation.action.exposed_latency(machine) as usize;
            if latency > 1 || operation.action.holds_station() {
                // What is in flight at the end of a loop retires in its next pass.
                retiring[(index + latency - 1) % length].push(shares.len());
            }
            issuing[index].push(shares.len());
            let mut own = Counts::default();
            own.add_operation(operation, profile.instructions[index].instructions);
            shares.push((operation, own));
        }
    }
    let operations: Vec<_> = shares.iter().map(|share| share.0).collect();
    let among = |all: &[usize], is_likely: &dyn Fn(&Operation) -> bool| {
        let found: Vec<_> = all.iter().copied().filter(|&i| is_likely(operations[i])).collect();
        if found.is_empty() { all.to_vec() } else { found }
    };
    let mut next = length - 1;
    for (index, &Counts { instructions, stalls, .. }) in
        profile.instructions.iter().enumerate().rev()
    {
        next = if issuing[index].is_empty() { next } else { index };
        // The next operations read what retired just before them, or in their own op phase.
        let awaited = (index..next).rev().take(1).chain([next]).map(|at| &retiring[at]);
        let awaited = awaited.filter(|_| index < next).find(|results| !results.is_empty());
        let all = awaited.unwrap_or(&issuing[next]);
        let is_work =
            |op: &Operation| !is_copy(&op.action) && !matches!(op.action, Action::Fill { .. });
        let work = among(&among(all, &is_work), has_line);
        let is_store =
            |op: &Operation| op.action.limit() == Some(Limit::Memory) && !op.action.holds_station();
        let control = among(all, &|op| op.action.limit() == Some(Limit::Control));
        let due = if retiring[index].is_empty() { &work } else { &retiring[index] };
        let loads = among(due, &|op| op.action.holds_station());
        share(instructions, &work, &mut shares, |c| &mut c.instructions);
        share(stalls.load, &loads, &mut shares, |c| &mut c.stalls.load);
        share(stalls.fetch, &work, &mut shares, |c| &mut c.stalls.fetch);
        share(stalls.store, &among(all, &is_store), &mut shares, |c| &mut c.stalls.store);
        share(stalls.mispredict, &control, &mut shares, |c| &mut c.stalls.mispredict);
        share(stalls.spiller, &control, &mut shares, |c| &mut c.stalls.spiller);
    }
    shares
        .into_iter()
        .map(|(operation, counts)| {
            (operation, Counts { cycles: counts.instructions + counts.stalls.total(), ..counts })
        })
        .collect()
}

/// In whole numbers that add up to the amount.
fn share(
    amount: u64,
    takers: &[usize],
    shares: &mut [(&Operation, Counts)],
    field: fn(&mut Counts) -> &mut u64,
) {
    let count = takers.len() as u64;
    for (rank, &taker) in (0..).zip(takers) {
        *field(&mut shares[taker].1) += amount / count + u64::from(rank < amount % count);
    }
}
