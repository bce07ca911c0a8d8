//! The order of the blocks, which keeps hot code together in the instruction cache.

use crate::schedule::{Entry, Op, Schedule};
use beltsim_machine::conasm::Label;
use cranelift_entity::{EntityRef, SecondaryMap};

/// Blocks that run in fewer than this share of the calls go last.
const COLD: f32 = 0.01;

/// Each root, in the order in which they were scheduled, followed by its side blocks.
pub fn depth_first(schedule: &Schedule) -> Vec<Label> {
    let is_side = |&label: &Label| schedule.blocks[label].entry != Entry::Join;
    let mut stack: Vec<Label> = schedule.blocks.keys().rev().filter(|l| !is_side(l)).collect();
    let mut order = Vec::with_capacity(schedule.blocks.len());
    while let Some(label) = stack.pop() {
        order.push(label);
        let targets = schedule.blocks[label].ops().flat_map(Op::targets);
        let mut sides: Vec<Label> = targets.copied().filter(is_side).collect();
        let frequency = |label: Label| schedule.blocks[label].frequency;
        sides.sort_by(|&a, &b| frequency(a).total_cmp(&frequency(b)).then(b.cmp(&a)));
        sides.dedup();
        stack.append(&mut sides);
    }
    order
}

/// A side block stays behind the block that it leaves from, since it is never hotter.
/// Returns the label that each block had.
pub fn arrange(schedule: &mut Schedule) -> Vec<Label> {
    let mut order = depth_first(schedule);
    order.sort_by_key(|&label| schedule.blocks[label].frequency < COLD);
    let mut renamed = SecondaryMap::with_default(Label::new(0));
    for (index, &label) in order.iter().enumerate() {
        renamed[label] = Label::new(index);
    }
    schedule.blocks =
        order.iter().map(|&label| std::mem::take(&mut schedule.blocks[label])).collect();
    for op in schedule.blocks.values_mut().flat_map(|block| &mut block.instructions).flatten() {
        op.targets_mut().iter_mut().for_each(|target| *target = renamed[*target]);
    }
    order
}
