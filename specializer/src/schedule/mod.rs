//! Scheduling: from selected SSA to wide instructions.
//!
//! A function is cut at its joins into trees of blocks. Each tree is covered by traces, and each
//! trace is list scheduled into an extended basic block while `place` follows the belt.

mod bound;
mod code;
mod context;
mod demand;
mod exit;
mod fetch;
mod kernel;
mod list;
mod liveness;
mod priority;
mod search;
mod sheet;
mod strategy;
mod trace;
mod tree;
mod usage;

pub use code::{Ebb, Entry, Op, Schedule};
pub use context::Context;
pub use demand::Demand;
pub use liveness::{Distance, detour};
pub use sheet::{Sheet, Time};
pub use trace::{Goal, witnesses};
pub use usage::{Cost, Usage};

use crate::place::{Homes, Labels};
use crate::ssa::BlockId;
use beltsim_machine::conasm::Label;
use cranelift_entity::EntityRef;
use tree::{Planter, Tree};

/// It fails only on pipelined loops that the belt cannot follow, and names their headers.
pub fn schedule(cx: &Context, homes: Homes) -> Result<Schedule, Vec<BlockId>> {
    let mut labels = Labels::plan(cx, homes);
    let mut schedule = Schedule { blocks: cx.roots.iter().map(|_| Ebb::default()).collect() };
    let mut failed = Vec::new();
    for (index, &root) in cx.roots.iter().enumerate() {
        let Some(tree) = schedule_tree(cx, &mut labels, root, schedule.blocks.next_key(), false)
        else {
            let kernels = cx.kernels_near(root);
            assert!(!kernels.is_empty(), "the careful strategy always succeeds");
            failed.extend(kernels);
            continue;
        };
        tree.supplies.iter().for_each(|supply| labels.accept(supply));
        let mut blocks = tree.blocks.into_iter();
        schedule.blocks[Label::new(index)] = blocks.next().unwrap_or_default();
        blocks.for_each(|block| _ = schedule.blocks.push(block));
    }
    if failed.is_empty() { Ok(schedule) } else { Err(failed) }
}

fn schedule_tree(
    cx: &Context,
    labels: &mut Labels,
    root: BlockId,
    first_side: Label,
    is_trial: bool,
) -> Option<Tree> {
    let stored = labels.fix(root);
    let attempt = |careful| {
        Planter { cx, labels, first_side, careful, is_trial }.schedule(root, stored.clone())
    };
    attempt(false).or_else(|| cx.kernels_near(root).is_empty().then(|| attempt(true))?)
}

/// Schedules only a loop's header, and returns the instructions up to its branch back.
pub fn first_lap(cx: &Context, header: BlockId) -> Option<u32> {
    let mut labels = Labels::plan(cx, Homes::default());
    let mut tree = schedule_tree(cx, &mut labels, header, Label::new(cx.roots.len()), true)?;
    tree.blocks[0].lap(cx.labels[header]?).map(|(instructions, _)| instructions)
}
