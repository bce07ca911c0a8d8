//! Scheduling a whole function, tree by tree, and again where a home has moved.

use super::tree::{Tree, TreeScheduler};
use crate::backend::code::{Ebb, Entry, Home, Schedule};
use crate::backend::context::Context;
use crate::backend::labels::Labels;
use crate::backend::place::Caution;
use crate::ssa::BlockId;
use beltsim_machine::conasm::Label;
use cranelift_entity::EntityRef;
use std::ops::Range;
use strum::IntoEnumIterator;

pub struct Forest<'c, 'a> {
    cx: &'c Context<'a>,
    labels: Labels,
    pub schedule: Schedule,
    /// For each root, the labels of the other blocks of its tree.
    sides: Vec<Range<usize>>,
}

/// The headers of the pipelined loops that the belt cannot follow. Nothing else can fail.
pub type Failed = Vec<BlockId>;

impl<'c, 'a> Forest<'c, 'a> {
    pub fn schedule(cx: &'c Context<'a>) -> Result<Forest<'c, 'a>, Failed> {
        let mut forest = Forest {
            cx,
            labels: Labels::plan(cx),
            schedule: Schedule { blocks: cx.roots.iter().map(|_| Ebb::default()).collect() },
            sides: vec![0..0; cx.roots.len()],
        };
        forest.schedule_trees(0..cx.roots.len())?;
        Ok(forest)
    }

    /// Frame memory takes other slots than the scratchpad, so the trees that use a home that moves
    /// are scheduled again. The labels' contracts stand, so the other trees stay as they are.
    pub fn move_to_frame(&mut self, homes: impl Iterator<Item = Home>) -> Result<(), Failed> {
        self.labels.move_to_frame(self.cx, homes);
        let is_stale = |&tree: &usize| {
            let labels = [tree].into_iter().chain(self.sides[tree].clone()).map(Label::new);
            let mut ops = labels.flat_map(|label| self.schedule.blocks[label].ops());
            ops.any(|op| op.storage().is_some_and(|storage| self.labels.homes.has_moved(storage)))
        };
        let stale: Vec<usize> = (0..self.sides.len()).filter(is_stale).collect();
        self.schedule_trees(stale)
    }

    fn schedule_trees(&mut self, trees: impl IntoIterator<Item = usize>) -> Result<(), Failed> {
        let mut failed = Failed::new();
        for index in trees {
            let (root, blocks) = (self.cx.roots[index], &mut self.schedule.blocks);
            let first_side = blocks.next_key();
            let Some(tree) = schedule_tree(self.cx, &mut self.labels, root, first_side, false)
            else {
                let kernels = self.cx.kernels_near(root);
                assert!(!kernels.is_empty(), "the utmost caution always succeeds");
                failed.extend(kernels);
                continue;
            };
            tree.supplies.iter().for_each(|supply| self.labels.accept(supply));
            // The layout drops side blocks that nothing leads to.
            for former in self.sides[index].clone().map(Label::new) {
                blocks[former] = Ebb { entry: Entry::Side, ..Ebb::default() };
            }
            let mut grown = tree.blocks.into_iter();
            blocks[Label::new(index)] = grown.next().unwrap_or_default();
            grown.for_each(|side| _ = blocks.push(side));
            self.sides[index] = first_side.index()..blocks.len();
        }
        if failed.is_empty() { Ok(()) } else { Err(failed) }
    }
}

fn schedule_tree(
    cx: &Context,
    labels: &mut Labels,
    root: BlockId,
    first_side: Label,
    is_trial: bool,
) -> Option<Tree> {
    labels.fix(root);
    let attempt =
        |caution| TreeScheduler { cx, labels, first_side, caution, is_trial }.schedule(root);
    // Near a pipelined loop, it is better to give up the loop's plan.
    let may_try = |&caution: &Caution| caution == Caution::None || cx.kernels_near(root).is_empty();
    Caution::iter().take_while(may_try).find_map(attempt)
}

/// Schedules only a loop's header, and returns the instructions up to its branch back.
pub fn first_lap(cx: &Context, header: BlockId) -> Option<u32> {
    let mut tree =
        schedule_tree(cx, &mut Labels::plan(cx), header, Label::new(cx.roots.len()), true)?;
    tree.blocks[0].lap(cx.labels[header]?).map(|(instructions, _)| instructions)
}
