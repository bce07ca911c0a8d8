//! The path around a loop that is pipelined.

use crate::analysis::LoopId;
use crate::backend::context::Context;
use crate::backend::tuning::{MOST_PIPELINED_BLOCKS, MOST_PIPELINED_OPERATIONS, STEADY_PATH};
use crate::ssa::{BlockId, EdgeId, Exit};
use beltsim_machine::conasm::Pipelining;
use beltsim_machine::ops::Action;

/// The likeliest path from a loop's header back to it. Any other path back re-enters through the
/// prologue.
#[derive(Clone)]
pub struct Cycle {
    /// The header first. No other has a second predecessor.
    pub blocks: Vec<BlockId>,
    pub back: EdgeId,
    /// The loop's only entry from outside, if `back` is its only branch back.
    pub sole_entry: Option<EdgeId>,
    pub is_whole_loop: bool,
    /// The chance of getting round once.
    pub chance: f32,
}

impl Cycle {
    pub fn of(cx: &Context, id: LoopId) -> Result<Cycle, Pipelining> {
        let header = cx.loops[id].header;
        let (mut blocks, mut chance, mut operations) = (vec![header], 1.0, 0);
        let back = loop {
            let from = blocks[blocks.len() - 1];
            let block = &cx.function.blocks[from];
            let is_plain = |action: &Action| {
                use Action::*;
                matches!(action, Alu { .. } | Load { .. } | Store { .. } | Pick | Check)
            };
            if !block.insts.iter().all(|inst| is_plain(&inst.action)) {
                return Err(Pipelining::HasCall);
            }
            operations += block.insts.len() + 1;
            if operations > MOST_PIPELINED_OPERATIONS || blocks.len() > MOST_PIPELINED_BLOCKS {
                return Err(Pipelining::TooLarge);
            }
            let is_table = matches!(block.exit, Exit::Table { .. });
            let Some(index) = block.exit.likeliest().filter(|_| !is_table) else {
                return Err(Pipelining::HasBranches);
            };
            let edge = &block.exit.edges()[index];
            chance *= edge.likelihood;
            if edge.target == header {
                break EdgeId { from, index };
            }
            if cx.cfg.incoming(edge.target).len() > 1
                || !cx.function.blocks[edge.target].params.is_empty()
                || !cx.loops.contains(id, edge.target)
            {
                return Err(Pipelining::HasBranches);
            }
            blocks.push(edge.target);
        };
        let others: Vec<_> = cx.cfg.incoming(header).iter().filter(|&&edge| edge != back).collect();
        let is_whole_loop = others.iter().all(|edge| !cx.loops.contains(id, edge.from));
        if !is_whole_loop && chance < STEADY_PATH {
            return Err(Pipelining::HasBranches);
        }
        let sole_entry = if let [&entry] = others[..] { Some(entry) } else { None };
        Ok(Cycle { blocks, back, sole_entry, is_whole_loop, chance })
    }

    /// How many times in a row it is expected to run.
    pub fn iterations(&self) -> f32 {
        1.0 / (1.0 - self.chance).max(1e-3)
    }
}
