//! Runs the functions that have not yet paid for their compilation. Like compiled code, it works
//! from resolved conAsm and so needs no belt, which makes it several times as fast as `step`.

mod execute;
mod handover;
mod heat;
mod lower;
mod ops;

pub use handover::{Accelerator, Handed, Start};
pub use heat::{Extent, Heat};

use crate::Cause;
use crate::state::{Progress, State};
use beltsim_machine::conasm::Label;
use beltsim_machine::module::FunctionId;
use beltsim_machine::ops::Bits;
use cranelift_entity::SecondaryMap;
use execute::Frame;
use ops::{Function, Word};
use std::rc::Rc;

/// Its calls nest on the host's stack, so deeper ones are left to compiled code.
const MAX_DEPTH: usize = 512;

pub struct Interpreter {
    functions: SecondaryMap<FunctionId, Option<Rc<Function>>>,
    /// The cells of frames that have returned, which are used again.
    spare: Vec<Vec<Word>>,
    depth: usize,
    /// See [`crate::Options::compile_after`]. With `None` it runs nothing.
    compile_after: Option<u64>,
    /// Whether the host has refused to run compiled code.
    pub is_alone: bool,
}

impl Interpreter {
    pub fn new(compile_after: Option<u64>) -> Interpreter {
        Interpreter {
            functions: SecondaryMap::new(),
            spare: Vec::new(),
            depth: 0,
            compile_after,
            is_alone: false,
        }
    }

    /// Whether it can take another frame.
    pub fn has_room(&self) -> bool {
        self.compile_after.is_some() && self.depth < MAX_DEPTH
    }

    /// Whether the next call of a function should run here.
    pub fn takes(&self, function: FunctionId) -> bool {
        self.has_room() && (self.is_alone || self.heat(function).and_then(Heat::extent).is_none())
    }

    /// Takes over all that is not compiled yet, unless it is to run nothing. Says whether it does.
    pub fn go_on_alone(&mut self) -> bool {
        self.is_alone = self.compile_after.is_some();
        self.is_alone
    }

    /// `None` if it has not run here.
    pub fn heat(&self, function: FunctionId) -> Option<&Heat> {
        self.functions[function].as_deref().map(|function| &function.heat)
    }

    /// Runs a function that has code, as [`Accelerator::run`] does.
    pub fn run<'a>(
        &mut self,
        state: &mut State<'a>,
        accelerator: &mut dyn Accelerator<'a>,
        Start { function, label, callers }: Start,
        values: &mut Vec<Bits>,
    ) -> Result<(), Cause> {
        let compile_after = self.compile_after.expect("it has room");
        let lower = || Rc::new(lower::lower(state, function, compile_after));
        let function = self.functions[function].get_or_insert_with(lower).clone();
        let stack = callers.push(&function.outline.frame)?;
        if label.is_none() {
            state.poll()?;
        }
        let mut cells = self.spare.pop().unwrap_or_default();
        cells.resize(cells.len().max(function.cells), Word::default());
        if label.is_some() {
            handover::restore(&mut cells, &function.outline.frame, values);
        } else {
            for &(argument, cell) in &function.arguments {
                cells[cell.0 as usize] = Word::plain(values[argument]);
            }
        }
        self.depth += 1;
        let (label, progress) = (label.unwrap_or(Label::from_u32(0)), Progress::Open);
        let frame = Frame {
            interpreter: self,
            state,
            accelerator,
            function: &function,
            stack,
            values,
            calls: 0,
            progress,
        };
        let outcome = frame.run(&mut cells, label);
        self.depth -= 1;
        self.spare.push(cells);
        outcome
    }
}
