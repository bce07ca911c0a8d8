//! How the interpreter hands work to compiled code.

use super::Interpreter;
use super::ops::{Cell, Word};
use crate::Stop;
use crate::state::{FrameLayout, Stack, State};
use beltsim_machine::conasm::{Block, Label};
use beltsim_machine::module::FunctionId;
use strum::EnumCount;

/// A faster way to run a function, with the same results and counts.
pub trait Accelerator<'a> {
    /// Like [`Interpreter::run`]. To go on from a label, `values` holds the frame instead of arguments:
    /// a [`Handed`] for each place, then one for each parameter and arrival of the label.
    fn run(
        &mut self,
        interpreter: &mut Interpreter,
        state: &mut State<'a>,
        start: Start,
        values: &mut Vec<u64>,
    ) -> Result<(), Stop>;
}

#[derive(Clone, Copy)]
pub struct Start {
    pub function: FunctionId,
    /// `None` for a call.
    pub label: Option<Label>,
    /// Without the function's own frame.
    pub callers: Stack,
}

/// The words that describe one value of a frame.
#[derive(Clone, Copy, EnumCount)]
pub enum Handed {
    /// For a load in flight, its address.
    Bits,
    Tag,
    /// The tag of the fault at its retirement.
    Failure,
    /// The cycle in which its data arrives.
    Ready,
}

impl Handed {
    /// Where this word lies for the place or value with this index.
    pub fn of(self, index: usize) -> usize {
        index * Handed::COUNT + self as usize
    }
}

/// The words of a frame that has just reached this block.
pub fn describe(cells: &[Word], frame: &FrameLayout, block: &Block) -> Vec<u64> {
    let values = 0..block.params.len() + block.arrivals.len();
    let values = values.map(|index| Cell::of_value(frame, index));
    let words = (0..frame.places.len()).map(Cell::of_place).chain(values).flat_map(|cell| {
        let [own, flight] = [cell, cell.flight()].map(|cell| cells[cell.0 as usize]);
        [own.bits, own.tag.0.into(), flight.tag.0.into(), flight.bits]
    });
    words.collect()
}
