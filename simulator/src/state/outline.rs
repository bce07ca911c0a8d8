//! A function's instructions and exits, numbered in the same way for all engines.

use super::{FrameLayout, Site};
use crate::Location;
use crate::timing::{Choice, Line, Timing};
use beltsim_machine::conasm::{Label, Verified};
use beltsim_machine::module::FunctionId;
use beltsim_machine::ops::Action;
use cranelift_entity::{EntityRef, PrimaryMap};
use std::ops::Range;

pub struct Outline {
    pub function: FunctionId,
    pub blocks: PrimaryMap<Label, BlockOutline>,
    /// Block by block, and sorted within each.
    pub exits: Vec<Exit>,
    pub instructions: usize,
    /// For each instruction, the lines of code that it fetches. Empty in an ideal run.
    pub fetches: Vec<Range<Line>>,
    pub frame: FrameLayout,
}

pub struct BlockOutline {
    pub instructions: Range<u32>,
    pub exits: Range<usize>,
}

/// A way out of a block. A `fault` is none, since it ends the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Exit {
    pub instruction: u32,
    pub operation: u32,
    /// `None` for a return.
    pub target: Option<Label>,
}

impl Outline {
    pub fn new(program: &Verified, function: FunctionId, timing: Option<&Timing>) -> Outline {
        let code = program.module().bodies[function].code().expect("only code has an outline");
        let (mut blocks, mut exits, mut instructions) = (PrimaryMap::new(), Vec::new(), 0);
        for block in code.blocks.values() {
            let mut own = Vec::new();
            for (instruction, issued) in (0..).zip(&block.instructions) {
                for (operation, written) in (0..).zip(&issued.operations) {
                    own.extend(Exit::targets(&written.action).map(|target| Exit {
                        instruction,
                        operation,
                        target,
                    }));
                }
            }
            own.sort_unstable();
            own.dedup();
            let range = exits.len()..exits.len() + own.len();
            let first = instructions as u32;
            instructions += block.instructions.len();
            blocks.push(BlockOutline { instructions: first..instructions as u32, exits: range });
            exits.append(&mut own);
        }
        let fetches = timing.map(|timing| timing.layout.fetches(function, code, program.machine()));
        let frame = FrameLayout::new(program, function, code);
        Outline {
            function,
            blocks,
            exits,
            instructions,
            fetches: fetches.unwrap_or_default(),
            frame,
        }
    }

    pub fn site(&self, label: Label, instruction: u32) -> Site {
        Site { function: self.function, index: self.blocks[label].instructions.start + instruction }
    }

    pub fn locate(&self, site: Site) -> Location {
        let blocks = self.blocks.values().as_slice();
        let label =
            Label::new(blocks.partition_point(|block| block.instructions.start <= site.index) - 1);
        let instruction = site.index - self.blocks[label].instructions.start;
        Location { function: self.function, label, instruction }
    }

    /// The exit's index in `exits`.
    pub fn find(&self, label: Label, exit: Exit) -> usize {
        let range = self.blocks[label].exits.clone();
        range.start + self.exits[range].binary_search(&exit).expect("every exit is listed")
    }

    /// What the predictor must foresee when the block takes this exit, unless it has no other.
    pub fn choice(&self, label: Label, exit: usize) -> Option<Choice> {
        let exits = &self.blocks[label].exits;
        // Counted from the end, since an untrained entry predicts outcome 0.
        (exits.len() > 1)
            .then(|| Choice::of_exit(self.site(label, 0), (exits.end - 1 - exit) as u32))
    }
}

impl Exit {
    /// Where an operation may lead, once for each entry of a table.
    pub fn targets(action: &Action) -> impl Iterator<Item = Option<Label>> {
        let labels = match action {
            Action::Branch { target, .. } => std::slice::from_ref(target),
            Action::Table(targets) => targets,
            _ => &[],
        };
        labels
            .iter()
            .copied()
            .map(Some)
            .chain(matches!(action, Action::Return { .. }).then_some(None))
    }

    /// Every loop has a backward branch, so a forward one need not test the cycle limit.
    pub fn tests_limit(self, from: Label) -> bool {
        self.target.is_none_or(|target| target <= from)
    }
}
