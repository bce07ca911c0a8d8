//! What of a function has run on the interpreter, and so when and how much of it to compile.
//!
//! Most of a real function deals with errors and rare cases. So compiled code at first leaves out
//! the blocks that have never been reached, and hands its frame back when it meets one.

use crate::events::Outline;
use beltsim_machine::conasm::Label;
use cranelift_entity::PrimaryMap;
use std::cell::Cell;
use std::rc::Rc;

/// What compiling costs beyond the function's own instructions, in instructions.
const OVERHEAD: u64 = 10;
/// Parts are compiled until they add up to so many times the whole function.
const PARTS_BUDGET: u64 = 2;
/// A part is taken to be at least the whole divided by this, so that there are few.
const LEAST_PART: u64 = 4;

/// How much of a function to compile.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Extent {
    /// The blocks that have been reached. They have at least so many instructions.
    Reached(u64),
    Whole,
}

pub struct Heat {
    outline: Rc<Outline>,
    /// See [`crate::Options::compile_after`].
    compile_after: u64,
    is_reached: PrimaryMap<Label, Cell<bool>>,
    /// The instructions of the blocks that have been reached.
    reached: Cell<u64>,
    /// The instructions that it has issued here since it was last found hot.
    issued: Cell<u64>,
    /// The instructions of the parts that have been compiled.
    spent: Cell<u64>,
    /// `None` until it is hot.
    extent: Cell<Option<Extent>>,
}

impl Heat {
    pub fn new(outline: Rc<Outline>, compile_after: u64) -> Heat {
        Heat {
            is_reached: outline.blocks.values().map(|_| Cell::default()).collect(),
            outline,
            compile_after,
            reached: Cell::default(),
            issued: Cell::default(),
            spent: Cell::default(),
            extent: Cell::default(),
        }
    }

    #[inline(always)]
    pub fn reach(&self, label: Label) {
        if !self.is_reached[label].replace(true) {
            let instructions = self.outline.blocks[label].instructions.len() as u64;
            self.reached.update(|reached| reached + instructions);
        }
    }

    pub fn is_reached(&self, label: Label) -> bool {
        self.is_reached[label].get()
    }

    /// Whether so many instructions here take longer than compiling what has been reached.
    #[inline(always)]
    pub fn pays(&self, issued: u64) -> bool {
        issued > (self.reached.get() + OVERHEAD) * self.compile_after
    }

    /// A frame leaves the interpreter.
    pub fn add(&self, issued: u64) {
        self.issued.update(|earlier| earlier + issued);
        let (reached, whole) = (self.reached.get(), self.outline.instructions.len() as u64);
        if self.pays(self.issued.get()) && self.extent() != Some(Extent::Reached(reached)) {
            self.issued.set(0);
            self.spent.update(|spent| spent + reached.max(whole.div_ceil(LEAST_PART)));
            let is_part = self.spent.get() < PARTS_BUDGET * whole;
            self.extent.set(Some(if is_part { Extent::Reached(reached) } else { Extent::Whole }));
        }
    }

    pub fn extent(&self) -> Option<Extent> {
        self.extent.get()
    }
}
