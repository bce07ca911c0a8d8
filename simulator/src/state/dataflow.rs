//! Resolved conAsm without the scratchpad traffic that the host need not repeat. Spills and fills
//! are counted from the code as written, so here they may be mere renaming.

use super::FrameLayout;
use beltsim_machine::conasm::resolved::{Event, Issue, ResolvedBlock, ResolvedCode};
use beltsim_machine::conasm::{Block, Code, Label};
use beltsim_machine::ops::{Action, Storage};
use cranelift_entity::SecondaryMap;
use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;

pub fn simplify(resolved: &mut ResolvedCode, code: &Code, frame: &FrameLayout) {
    for (label, block) in &mut resolved.blocks {
        forward_spills(block, &code.blocks[label]);
    }
    // The places whose contents may be filled after each label.
    let mut live = SecondaryMap::with_default(FixedBitSet::with_capacity(frame.places.len()));
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (label, block) in resolved.blocks.iter().rev() {
            let found = live_at_entry(block, &code.blocks[label], frame, &live, |_| {});
            changed |= std::mem::replace(&mut live[label], found) != live[label];
        }
    }
    for (label, block) in &mut resolved.blocks {
        let mut dead = FixedBitSet::with_capacity(block.events.len());
        live_at_entry(block, &code.blocks[label], frame, &live, |event| dead.insert(event));
        let mut indexes = 0..;
        block.events.retain(|_| !indexes.next().is_some_and(|index| dead[index]));
    }
}

/// A fill of what the same block has spilled becomes that value.
fn forward_spills(block: &mut ResolvedBlock, written: &Block) {
    let (mut held, mut renamed) = (FxHashMap::default(), SecondaryMap::<_, Option<_>>::new());
    block.events.retain_mut(|event| {
        let Event::Issue(issue) = event else { return true };
        let Issue { operands, edges, .. } = issue;
        for value in operands.iter_mut().chain(edges.iter_mut().flat_map(|edge| &mut edge.params)) {
            *value = renamed[*value].unwrap_or(*value);
        }
        match issue.operation_in(written).action {
            Action::Spill(Storage::Scratch(address)) => _ = held.insert(address, issue.operands[0]),
            Action::Fill { from: Storage::Scratch(address), .. } => {
                renamed[issue.results[0]] = held.get(&address).copied();
                return !held.contains_key(&address);
            }
            _ => {}
        }
        true
    });
}

/// Also reports each event that is a spill which no fill reads.
fn live_at_entry(
    block: &ResolvedBlock,
    written: &Block,
    frame: &FrameLayout,
    labels: &SecondaryMap<Label, FixedBitSet>,
    mut dead_spill: impl FnMut(usize),
) -> FixedBitSet {
    let mut live = FixedBitSet::with_capacity(frame.places.len());
    for (index, event) in block.events.iter().enumerate().rev() {
        let Event::Issue(issue) = event else { continue };
        match issue.operation_in(written).action {
            Action::Fill { from: place @ Storage::Scratch(_), .. } => {
                live.insert(frame.index(place))
            }
            Action::Spill(place @ Storage::Scratch(_)) if live[frame.index(place)] => {
                live.remove(frame.index(place))
            }
            Action::Spill(Storage::Scratch(_)) => dead_spill(index),
            _ => issue.edges.iter().for_each(|edge| live.union_with(&labels[edge.target])),
        }
    }
    live
}
