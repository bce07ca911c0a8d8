//! How work passes between the interpreter and compiled code.

use super::Interpreter;
use super::ops::{Cell, Word};
use crate::Cause;
use crate::state::{FrameLayout, Stack, State, Tag};
use beltsim_machine::conasm::{Block, Label};
use beltsim_machine::module::FunctionId;
use beltsim_machine::ops::Bits;
use strum::EnumCount;

/// A faster way to run a function, with the same results and counts.
pub trait Accelerator<'a> {
    /// The results replace the arguments in `values`. To go on from a label, `values` holds the frame
    /// instead: a [`Handed`] for each place, then one for each parameter and arrival of the label.
    fn run(
        &mut self,
        interpreter: &mut Interpreter,
        state: &mut State<'a>,
        start: Start,
        values: &mut Vec<Bits>,
    ) -> Result<(), Cause>;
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
}

impl Handed {
    /// Where this word lies for the place or value with this index.
    pub fn of(self, index: usize) -> usize {
        index * Handed::COUNT + self as usize
    }
}

/// The words of a frame that has just reached this block.
pub fn describe(cells: &[Word], frame: &FrameLayout, block: &Block) -> Vec<u64> {
    let handed =
        handed_cells(frame).take(frame.places.len() + block.params.len() + block.arrivals.len());
    let words = handed.flat_map(|(own, flight)| {
        let [own, flight] = [own, flight.unwrap_or(Cell::ZERO)].map(|cell| cells[cell.0 as usize]);
        [own.bits, own.tag.0.into(), flight.tag.0.into()]
    });
    words.collect()
}

/// The reverse of [`describe`].
pub fn restore(cells: &mut [Word], frame: &FrameLayout, words: &[u64]) {
    for ((own, flight), &[bits, tag, failure]) in handed_cells(frame).zip(words.as_chunks().0) {
        cells[own.0 as usize] = Word { bits, tag: Tag(tag as u8) };
        if let Some(flight) = flight {
            cells[flight.0 as usize] = Word { bits: 0, tag: Tag(failure as u8) };
        }
    }
}

/// The places, and then the values with their flights.
fn handed_cells(frame: &FrameLayout) -> impl Iterator<Item = (Cell, Option<Cell>)> {
    let places = (0..frame.places.len()).map(|index| (Cell::of_place(index), None));
    let values = (0..).map(|index| Cell::of_value(frame, index));
    places.chain(values.map(|cell| (cell, Some(cell.flight()))))
}
