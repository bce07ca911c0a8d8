//! Runs the functions that have not yet paid for their compilation. Like compiled code, it works
//! from resolved conAsm and so needs no belt, which makes it several times as fast as `step`.

mod execute;
mod handover;
mod lower;
mod ops;

pub use handover::{Accelerator, Handed, Start};

use crate::Stop;
use crate::state::{Stack, State};
use beltsim_machine::module::FunctionId;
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
}

impl Interpreter {
    pub fn new(compile_after: Option<u64>) -> Interpreter {
        Interpreter { functions: SecondaryMap::new(), spare: Vec::new(), depth: 0, compile_after }
    }

    /// Whether the next call of a function should run here.
    pub fn takes(&self, function: FunctionId) -> bool {
        let is_hot = |function: &Function| function.issued.get() > self.allowance(function);
        self.compile_after.is_some()
            && self.depth < MAX_DEPTH
            && !self.functions[function].as_deref().is_some_and(is_hot)
    }

    /// How many instructions a function may issue here before compiling it pays.
    fn allowance(&self, function: &Function) -> u64 {
        function.outline.instructions as u64 * self.compile_after.unwrap_or(0)
    }

    /// Runs a function that has code. Its results replace its arguments in `values`.
    pub fn run<'a>(
        &mut self,
        state: &mut State<'a>,
        accelerator: &mut dyn Accelerator<'a>,
        function: FunctionId,
        callers: Stack,
        values: &mut Vec<u64>,
    ) -> Result<(), Stop> {
        let lowered = &mut self.functions[function];
        let function =
            lowered.get_or_insert_with(|| Rc::new(lower::lower(state, function))).clone();
        let stack = callers.push(&function.outline.frame)?;
        let mut cells = self.spare.pop().unwrap_or_default();
        cells.resize(cells.len().max(function.cells), Word::default());
        for &(argument, cell) in &function.arguments {
            cells[cell.0 as usize] = Word::plain(values[argument]);
        }
        self.depth += 1;
        let frame =
            Frame { interpreter: self, state, accelerator, function: &function, stack, values };
        let outcome = frame.run(&mut cells);
        self.depth -= 1;
        self.spare.push(cells);
        outcome
    }
}
