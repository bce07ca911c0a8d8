//! A function's operations sorted by phase, which is all the preparation that `step` needs.

use crate::state::{Outline, State};
use crate::trace::Producer;
use beltsim_machine::conasm::{Code, Operation};
use beltsim_machine::module::FunctionId;
use beltsim_machine::ops::{Action, Phase};
use std::rc::Rc;

pub struct Function<'a> {
    pub code: &'a Code,
    pub outline: Rc<Outline>,
    /// Block by block, as the outline numbers them.
    pub instructions: Vec<Instruction<'a>>,
    /// Where each operation is written, by its [`Decoded::number`].
    pub producers: Vec<Producer>,
}

/// Each list is in written order.
#[derive(Default)]
pub struct Instruction<'a> {
    pub readers: Vec<Decoded<'a>>,
    pub ops: Vec<Decoded<'a>>,
    pub calls: Vec<Decoded<'a>>,
    pub picks: Vec<Decoded<'a>>,
    pub writers: Vec<Decoded<'a>>,
    pub exits: Vec<Decoded<'a>>,
}

pub struct Decoded<'a> {
    pub operation: &'a Operation,
    /// In its instruction, as written.
    pub index: u32,
    /// In its function.
    pub number: u32,
    pub latency: u32,
    /// For a spill or a fill, the index of its place in the frame.
    pub place: usize,
}

impl<'a> Function<'a> {
    pub fn decode(state: &mut State<'a>, function: FunctionId) -> Function<'a> {
        let (outline, program) = (state.outline(function), state.program);
        let code = program.module().bodies[function].code().expect("only code is decoded");
        let (mut instructions, mut producers) = (Vec::new(), Vec::new());
        for (label, block) in &code.blocks {
            for (instruction, written) in (0..).zip(&block.instructions) {
                let mut sorted = Instruction::default();
                for (index, operation) in (0..).zip(&written.operations) {
                    let action = &operation.action;
                    let list = match action.phase() {
                        Phase::Reader => &mut sorted.readers,
                        Phase::Op => &mut sorted.ops,
                        Phase::Call => &mut sorted.calls,
                        Phase::Pick => &mut sorted.picks,
                        Phase::Writer if action.is_exit() => &mut sorted.exits,
                        Phase::Writer => &mut sorted.writers,
                    };
                    let place = match *action {
                        Action::Spill(place) | Action::Fill { from: place, .. } => {
                            outline.frame.index(place)
                        }
                        _ => 0,
                    };
                    let (number, latency) =
                        (producers.len() as u32, action.latency(program.machine()));
                    list.push(Decoded { operation, index, number, latency, place });
                    producers.push(Producer { label, instruction, operation: index });
                }
                instructions.push(sorted);
            }
        }
        Function { code, outline, instructions, producers }
    }
}
