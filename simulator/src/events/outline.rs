//! A function's instructions, exits and calls, numbered in the same way for all engines.

use super::StretchId;
use crate::state::FrameLayout;
use beltsim_machine::conasm::resolved::ResolvedCode;
use beltsim_machine::conasm::{Block, Label};
use beltsim_machine::module::FunctionId;
use beltsim_machine::ops::Action;
use cranelift_entity::PrimaryMap;
use std::ops::Range;

pub struct Outline {
    pub function: FunctionId,
    /// The code in the form that runs without a belt.
    pub resolved: ResolvedCode,
    pub blocks: PrimaryMap<Label, BlockOutline>,
    /// Block by block, and sorted within each.
    pub exits: Vec<Exit>,
    /// The numbers of its instructions in the catalog.
    pub instructions: Range<u32>,
    /// One for each exit, in the same order, and then one for each call.
    pub stretches: Range<u32>,
    pub frame: FrameLayout,
    /// Whether an exception that leaves a callee comes to rest here.
    pub catches: bool,
}

pub struct BlockOutline {
    /// Counted in the function, as are the others.
    pub instructions: Range<u32>,
    pub exits: Range<usize>,
    pub first_call: u32,
    /// By its number in the catalog.
    pub first_access: u32,
}

/// A way out of a block. A `fault` is none, since the function does not go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Exit {
    pub instruction: u32,
    pub operation: u32,
    /// `None` for a return.
    pub target: Option<Label>,
}

impl Outline {
    /// The exit's index in `exits`.
    pub fn find(&self, label: Label, exit: Exit) -> usize {
        let range = self.blocks[label].exits.clone();
        range.start + self.exits[range].binary_search(&exit).expect("every exit is listed")
    }

    /// The stretch that ends at an exit.
    pub fn up_to_exit(&self, exit: usize) -> StretchId {
        StretchId::from_u32(self.stretches.start + exit as u32)
    }

    /// The stretch that ends at a block's call, after so many others.
    pub fn up_to_call(&self, label: Label, earlier: u32) -> StretchId {
        self.up_to_exit(self.exits.len() + (self.blocks[label].first_call + earlier) as usize)
    }
}

impl Exit {
    /// Sorted, with one for each distinct target of a table.
    pub(super) fn all_of(block: &Block) -> Vec<Exit> {
        let mut exits = Vec::new();
        for (instruction, issued) in (0..).zip(&block.instructions) {
            for (operation, written) in (0..).zip(&issued.operations) {
                exits.extend(Exit::targets(&written.action).map(|target| Exit {
                    instruction,
                    operation,
                    target,
                }));
            }
        }
        exits.sort_unstable();
        exits.dedup();
        exits
    }

    /// Where an operation may lead, once for each entry of a table.
    pub fn targets(action: &Action) -> impl Iterator<Item = Option<Label>> {
        action
            .targets()
            .iter()
            .copied()
            .map(Some)
            .chain(matches!(action, Action::Return { .. }).then_some(None))
    }

    /// Whether an engine must see if a pause is due after it. Every loop has a backward branch and
    /// every call polls as it arrives, so a return need do so only lest records overflow.
    pub fn polls(self, from: Label, keeps_records: bool) -> bool {
        self.target.map_or(keeps_records, |target| target <= from)
    }
}
