//! Moves the test at the top of a loop to its bottom, which saves a jump in every iteration.
//!
//! The latch gets a copy of the header, and the header itself is left to guard the entry.

use crate::analysis::{Cfg, Loops};
use crate::opt::tuning::MAX_ROTATED_INSTS;
use crate::ssa::{Exit, Function};

pub fn loops(function: &mut Function) -> bool {
    let cfg = Cfg::of(function);
    let loops = Loops::of(&cfg);
    let mut latches = Vec::new();
    for id in loops.ids() {
        let header = &function.blocks[loops[id].header];
        let Exit::Branch { edges, .. } = &header.exit else { continue };
        if let Some(edge) = loops.only_latch(id, &cfg)
            && matches!(function.blocks[edge.from].exit, Exit::Jump(_))
            && header.insts.len() <= MAX_ROTATED_INSTS
            && edges.iter().any(|edge| !loops.contains(id, edge.target))
            && edges.iter().all(|edge| loops.headed_by(edge.target).is_none())
        {
            latches.push(edge);
        }
    }
    function.copy_targets(&latches)
}
