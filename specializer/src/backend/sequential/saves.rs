//! Saving and restoring the preserved registers that a function writes.
//!
//! They are saved on the edges into the *covered* blocks: those that write one, and all that can
//! follow them. So a path that returns early saves nothing, as in Chow's shrink-wrapping.

use super::flow::{BasicBlock, Flow, jump, operation, written};
use crate::backend::tuning::{LONGEST_COPIED_RETURN, MOST_SAVE_PLACES};
use beltsim_machine::conasm::{Label, Note, Reason};
use beltsim_machine::ops::{Action, Convention};
use cranelift_entity::EntityRef;
use std::collections::BTreeSet;

pub fn add(flow: &mut Flow, convention: Convention) {
    let preserved = |block: &BasicBlock| {
        let all = block.operations.iter().flat_map(written);
        all.filter(|register| convention.preserved().contains(register)).collect::<Vec<_>>()
    };
    let used: BTreeSet<_> = flow.blocks.values().flat_map(preserved).collect();
    let each = |action: fn(u16) -> Action, origin| {
        let note = Note { origin, reason: Some(Reason::Convention), bound: None };
        used.iter().map(move |&register| operation(action(register), &[], &[], note))
    };
    let saves = |block: &BasicBlock| {
        each(Action::Save, block.operations.iter().find_map(|op| op.note.origin))
    };
    let only_returns = |block: &BasicBlock| {
        returns(block)
            && block.operations.len() <= LONGEST_COPIED_RETURN
            && preserved(block).is_empty()
    };

    let writers = flow.blocks.keys().filter(|&label| !preserved(&flow.blocks[label]).is_empty());
    let (mut covered, entry) = (reach(flow, writers.collect()), Label::new(0));
    let outside: Vec<_> = flow.blocks.keys().filter(|label| !covered.contains(label)).collect();
    let mut entered: BTreeSet<_> = outside
        .iter()
        .flat_map(|&label| flow.successors(label))
        .filter(|next| covered.contains(next))
        .collect();
    if covered.contains(&entry)
        || entered.iter().filter(|&&label| !only_returns(&flow.blocks[label])).count()
            > MOST_SAVE_PLACES
    {
        (covered, entered) = (flow.blocks.keys().collect(), BTreeSet::new());
        let first = saves(&flow.blocks[entry]);
        flow.blocks[entry].operations.splice(0..0, first);
    }
    let mut doors = std::collections::BTreeMap::new();
    for target in entered {
        let mut door = flow.blocks[target].clone();
        if !only_returns(&door) {
            door.operations = saves(&door).chain([jump(target, Note::default())]).collect();
            (door.frequency, door.chance) = (door.frequency.min(flow.blocks[entry].frequency), 0.0);
        }
        doors.insert(target, flow.blocks.push(door));
    }
    for label in outside {
        let targets =
            flow.blocks[label].operations.iter_mut().flat_map(|op| op.action.targets_mut());
        targets.for_each(|target| *target = doors.get(target).copied().unwrap_or(*target));
    }
    for label in covered {
        if returns(&flow.blocks[label]) {
            let operations = &mut flow.blocks[label].operations;
            let last = operations.len() - 1;
            operations.splice(last..last, each(Action::Restore, operations[last].note.origin));
        }
    }
}

fn returns(block: &BasicBlock) -> bool {
    block.operations.last().is_some_and(|last| matches!(last.action, Action::Return { .. }))
}

/// These blocks, and all that can follow them.
fn reach(flow: &Flow, mut pending: Vec<Label>) -> BTreeSet<Label> {
    let mut reached = BTreeSet::new();
    while let Some(label) = pending.pop() {
        if reached.insert(label) {
            pending.extend(flow.successors(label));
        }
    }
    reached
}
