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
    let blocks = code.blocks.values().zip(profile.blocks.values());
    for (block, profile) in blocks.filter(|(_, profile)| profile.entries() > 0) {
        for (operation, counts) in by_operation(block, profile, machine) {
            *lines.entry(sources.line(operation.note.origin)).or_default() += counts;
        }
    }
    lines
}

/// An instruction's issue is shared evenly by its operations, of which those that only copy a value
/// count last. A stall goes to those that can cause it: a late load is charged to the load, though
/// the machine stalls where that retires.
fn by_operation<'a>(
    block: &'a Block,
    profile: &BlockProfile,
    machine: &Machine,
) -> impl Iterator<Item = (&'a Operation, Counts)> {
    let mut shares = Vec::<(&Operation, Counts)>::new();
    let mut retiring = BTreeMap::<usize, Vec<usize>>::new();
    // An empty instruction waits for something, and is charged to the next one that is not.
    let mut waiting = Counts::default();
    let mut late = 0;
    for (index, instruction) in block.instructions.iter().enumerate() {
        let (counts, first) = (profile.instructions[index], shares.len());
        for operation in &instruction.operations {
            if operation.action.holds_station() {
                let due = index + operation.action.latency(machine) as usize - 1;
                retiring.entry(due).or_default().push(shares.len());
            }
            let mut own = Counts::default();
            own.add_operation(operation, counts.instructions);
            shares.push((operation, own));
        }
        match retiring.remove(&index) {
            Some(loads) => share(counts.stalls.load, &loads, &mut shares, |c| &mut c.stalls.load),
            None => late += counts.stalls.load,
        }
        waiting += counts;
        if instruction.operations.is_empty() {
            continue;
        }
        let Counts { instructions, stalls, .. } = std::mem::take(&mut waiting);
        let all: Vec<_> = (first..shares.len()).collect();
        let among = |causes: fn(&Action) -> bool| {
            let found: Vec<_> =
                all.iter().copied().filter(|&i| causes(&shares[i].0.action)).collect();
            if found.is_empty() { all.clone() } else { found }
        };
        let stores =
            among(|action| action.limit() == Some(Limit::Memory) && !action.holds_station());
        let control = among(|action| action.limit() == Some(Limit::Control));
        let work = among(|action| !is_copy(action) && !matches!(action, Action::Fill { .. }));
        share(instructions, &work, &mut shares, |c| &mut c.instructions);
        share(std::mem::take(&mut late), &all, &mut shares, |c| &mut c.stalls.load);
        share(stalls.fetch, &all, &mut shares, |c| &mut c.stalls.fetch);
        share(stalls.store, &stores, &mut shares, |c| &mut c.stalls.store);
        share(stalls.mispredict, &control, &mut shares, |c| &mut c.stalls.mispredict);
        share(stalls.spiller, &control, &mut shares, |c| &mut c.stalls.spiller);
    }
    shares.into_iter().map(|(operation, counts)| {
        (operation, Counts { cycles: counts.instructions + counts.stalls.total(), ..counts })
    })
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
