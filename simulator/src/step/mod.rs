//! The `step` engine, which is the definition of the machine: a real belt, one phase at a time.

mod calls;
mod decode;
mod exits;
mod frame;
mod observe;
mod operands;
mod phases;
mod value;

pub use observe::Tracer;

use crate::Cause;
use crate::state::{Halt, Progress, Stack, State, Tag};
use beltsim_machine::conasm::Place;
use beltsim_machine::module::FunctionId;
use beltsim_machine::ops::{Bits, Type};
use cranelift_entity::SecondaryMap;
use decode::Function;
use frame::Frame;
use std::rc::Rc;
use value::{Maker, Value};

/// What lasts from one invocation to the next.
#[derive(Default)]
pub struct Step<'a> {
    functions: SecondaryMap<FunctionId, Option<Rc<Function>>>,
    /// Frames that have returned, whose memory is used again.
    spare: Vec<Frame>,
    values_made: u64,
    pub tracer: Option<Tracer<'a>>,
}

/// One invocation.
struct Run<'r, 'a> {
    step: &'r mut Step<'a>,
    state: &'r mut State<'a>,
    frame: Frame,
    callers: Vec<Frame>,
    /// The instructions issued so far, the running one included.
    clock: u64,
    /// The arguments of a call, or its results.
    passed: Vec<Bits>,
    is_observed: bool,
}

/// Where the run goes on.
#[derive(PartialEq)]
enum Next {
    /// At the start of an instruction.
    Instruction,
    /// There, in a function that has just been called.
    Entry,
    /// In the call phase, since a call has returned.
    Calls,
    /// The outermost frame has returned.
    Finished,
}

impl<'a> Step<'a> {
    /// Runs a function that has code. Its results replace its arguments in `values`.
    pub fn run(
        &mut self,
        state: &mut State<'a>,
        function: FunctionId,
        stack: Stack,
        values: &mut Vec<Bits>,
    ) -> Result<(), Cause> {
        let mut run = Run {
            frame: self.frame(state, function, stack)?,
            callers: Vec::new(),
            clock: state.recorder.instructions(),
            passed: std::mem::take(values),
            is_observed: self.tracer.is_some(),
            step: self,
            state,
        };
        let outcome = run.until_finished();
        *values = run.passed;
        run.step.spare.push(run.frame);
        outcome
    }
}

impl Run<'_, '_> {
    fn until_finished(&mut self) -> Result<(), Cause> {
        let mut next = self.receive_arguments();
        loop {
            next = match next.or_else(|cause| self.unwind(cause))? {
                Next::Finished => return Ok(()),
                next => self.within(&self.frame.function.clone(), next),
            };
        }
    }

    /// Runs instructions until a call or a return.
    fn within(&mut self, function: &Function, mut next: Next) -> Result<Next, Cause> {
        loop {
            let instruction = &function.instructions[self.frame.instruction as usize];
            if next != Next::Calls {
                self.issue();
                self.reader_phase(&instruction.readers)?;
                self.op_phase(&instruction.ops)?;
            }
            if let Some(call) = instruction.calls.get(self.frame.calls_done) {
                return self.call(call);
            }
            self.pick_phase(&instruction.picks)?;
            self.writer_phase(&instruction.writers)?;
            next = self.exits(function, &instruction.exits)?;
            if next != Next::Instruction {
                return Ok(next);
            }
        }
    }

    #[inline]
    fn issue(&mut self) {
        self.clock += 1;
        self.frame.issued += 1;
        (self.frame.calls_done, self.frame.progress) = (0, Progress::Open);
        self.frame.operands.tidy();
        if self.is_observed {
            self.note_issue();
        }
    }

    /// Leaves frames until one catches the cause, or none is left.
    #[cold]
    fn unwind(&mut self, cause: Cause) -> Result<Next, Cause> {
        loop {
            let Frame { ref function, calls, progress, issued, .. } = self.frame;
            if progress == Progress::Calling && self.state.catch(&function.outline, cause) {
                return self.receive_zeros();
            }
            // A frame has no visit before its first instruction.
            if issued > 0 {
                self.state.halt(
                    &function.outline,
                    Halt { location: self.frame.location(), calls, progress },
                    cause,
                );
            }
            if !self.pop_frame() {
                return Err(cause);
            }
        }
    }

    #[inline]
    fn read(&self, place: Place) -> Value {
        self.frame.operands.read(place)
    }

    #[inline]
    fn new_value(&mut self, maker: Maker, ty: Type, bits: Bits, tag: Tag) -> Value {
        self.step.values_made += 1;
        Value::new(self.step.values_made, maker, ty, bits, tag)
    }
}
