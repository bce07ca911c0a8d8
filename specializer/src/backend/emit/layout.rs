//! The order of the blocks, which keeps hot code together in the instruction cache.

use crate::backend::code::Schedule;
use crate::backend::tuning::COLD_SHARE;
use beltsim_machine::conasm::Label;
use cranelift_entity::{EntityRef, SecondaryMap};

/// A side block stays behind the block that it leaves from, since it is never hotter.
/// Returns the label that each block had.
pub fn arrange(schedule: &mut Schedule) -> Vec<Label> {
    let mut order = schedule.depth_first();
    order.sort_by_key(|&label| schedule.blocks[label].frequency < COLD_SHARE);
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
