//! Scheduling: from selected SSA to wide instructions.
//!
//! A function is cut at its joins into trees of blocks. Each tree is covered by traces, and each
//! trace is list scheduled into an extended basic block while `place` follows the belt.

mod bound;
mod code;
mod context;
mod demand;
mod exit;
mod list;
mod liveness;
mod priority;
mod sheet;
mod strategy;
mod trace;
mod tree;
mod usage;

pub use code::{Ebb, Entry, Op, Schedule};
pub use context::Context;
pub use demand::Demand;
pub use sheet::{Sheet, Time};
pub use trace::Goal;
pub use usage::Cost;

use crate::place::{Homes, Labels};
use beltsim_machine::conasm::Label;
use cranelift_entity::EntityRef;
use tree::Planter;

pub fn schedule(cx: &Context, homes: Homes) -> Schedule {
    let mut labels = Labels::plan(cx, homes);
    let mut schedule = Schedule { blocks: cx.roots.iter().map(|_| Ebb::default()).collect() };
    for (index, &root) in cx.roots.iter().enumerate() {
        let stored = labels.fix(root);
        let first_side = schedule.blocks.next_key();
        let attempt = |careful| {
            Planter { cx, labels: &labels, first_side, careful }.schedule(root, stored.clone())
        };
        let tree = attempt(false).or_else(|| attempt(true));
        let tree = tree.expect("the careful strategy always succeeds");
        tree.supplies.iter().for_each(|supply| labels.accept(supply));
        let mut blocks = tree.blocks.into_iter();
        schedule.blocks[Label::new(index)] = blocks.next().unwrap_or_default();
        blocks.for_each(|block| _ = schedule.blocks.push(block));
    }
    schedule
}
