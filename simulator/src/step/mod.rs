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

use crate::state::{Stack, State, Tag};
use crate::timing::{Tick, Timing};
use crate::{Cause, Stop};
use beltsim_machine::conasm::Place;
use beltsim_machine::module::FunctionId;
use beltsim_machine::ops::Type;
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
    clock: u64,
    /// The arguments of a call, or its results.
    passed: Vec<u64>,
    /// Copies of what every stage asks about.
    is_observed: bool,
    is_timed: bool,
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
        values: &mut Vec<u64>,
    ) -> Result<(), Stop> {
        let mut run = Run {
            frame: self.frame(state, function, stack)?,
            callers: Vec::new(),
            clock: state.clock,
            passed: std::mem::take(values),
            is_observed: self.tracer.is_some(),
            is_timed: state.timing.is_some(),
            step: self,
            state,
        };
        let outcome = run.until_finished().map_err(|cause| run.unwind(cause));
        run.state.clock = run.clock;
        *values = run.passed;
        run.step.spare.push(run.frame);
        outcome
    }
}

impl Run<'_, '_> {
    fn until_finished(&mut self) -> Result<(), Cause> {
        let mut next = self.receive_arguments()?;
        while next != Next::Finished {
            next = self.within(&self.frame.function.clone(), next)?;
        }
        Ok(())
    }

    /// Runs instructions until a call or a return.
    fn within(&mut self, function: &Function, mut next: Next) -> Result<Next, Cause> {
        loop {
            let instruction = &function.instructions[self.frame.site.index as usize];
            if next != Next::Calls {
                self.issue(function);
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
    fn issue(&mut self, function: &Function) {
        self.clock += 1;
        self.frame.issued += 1;
        self.frame.calls_done = 0;
        self.frame.operands.tidy();
        if self.is_timed {
            for line in function.outline.fetches[self.frame.site.index as usize].clone() {
                self.time(|timing, tick| timing.fetch(tick, line));
            }
        }
        self.frame.cycle = self.clock + self.state.ledger.stalled - 1;
    }

    /// Every frame is left in the middle of its block.
    fn unwind(&mut self, cause: Cause) -> Stop {
        let mut location = None;
        for frame in self.callers.iter().chain([&self.frame]).rev() {
            self.state.ledger.set_counting(frame.counted);
            // A frame has no visit before its first instruction.
            if frame.issued > 0 {
                location.get_or_insert(self.state.ledger.stop_at(frame.site));
            }
        }
        Stop { cause, location }
    }

    #[inline]
    fn read(&self, place: Place) -> Value {
        self.frame.operands.read(place)
    }

    #[inline]
    fn time<T: Default>(&mut self, event: impl FnOnce(&mut Timing, &mut Tick) -> T) -> T {
        if self.is_timed {
            self.state.time(self.frame.site, self.clock, event)
        } else {
            T::default()
        }
    }

    #[inline]
    fn new_value(&mut self, maker: Maker, ty: Type, bits: u64, tag: Tag) -> Value {
        self.step.values_made += 1;
        Value::new(self.step.values_made, maker, ty, bits, tag)
    }
}
