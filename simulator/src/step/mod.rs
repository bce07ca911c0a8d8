//! The `step` engine, which is the definition of the machine: a real belt, one phase at a time.

mod control;
mod decode;
mod frame;
mod observe;
mod phases;

pub use observe::Tracer;

use crate::state::{Stack, State, Tag};
use crate::timing::{Tick, Timing};
use crate::{Cause, Stop};
use beltsim_machine::module::FunctionId;
use beltsim_machine::ops::Type;
use cranelift_entity::SecondaryMap;
use decode::{Decoded, Function};
use frame::{Frame, Value, Values};
use std::rc::Rc;

/// What lasts from one invocation to the next.
#[derive(Default)]
pub struct Step<'a> {
    functions: SecondaryMap<FunctionId, Option<Rc<Function<'a>>>>,
    /// Left by frames that have returned.
    spare: Vec<Values>,
    last_id: u32,
    pub tracer: Option<Tracer<'a>>,
}

/// One invocation.
struct Run<'r, 'a> {
    step: &'r mut Step<'a>,
    state: &'r mut State<'a>,
    frame: Frame<'a>,
    callers: Vec<Frame<'a>>,
    clock: u64,
    /// What the current stage is about to drop, with the registers that it goes to.
    drops: Vec<(Value, Option<u16>)>,
    /// The arguments of a call, or its results.
    passed: Vec<u64>,
}

/// Where the running frame, which may be another one by now, goes on.
enum Next {
    Instruction,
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
        let frame = self.frame(state, function, stack).map_err(Stop::outside)?;
        let (clock, passed) = (state.clock, std::mem::take(values));
        let mut run =
            Run { step: self, state, frame, callers: Vec::new(), clock, drops: Vec::new(), passed };
        let outcome = run.until_finished().map_err(|cause| run.unwind(cause));
        run.state.clock = run.clock;
        *values = run.passed;
        outcome
    }
}

impl Run<'_, '_> {
    fn until_finished(&mut self) -> Result<(), Cause> {
        let mut next = self.receive_arguments()?;
        loop {
            let function = self.frame.function.clone();
            let instruction = &function.instructions[self.frame.site.index as usize];
            match next {
                Next::Finished => return Ok(()),
                Next::Calls => {}
                Next::Instruction => {
                    self.issue();
                    self.reader_phase(&instruction.readers)?;
                    self.op_phase(&instruction.ops)?;
                }
            }
            next = if let Some(call) = instruction.calls.get(self.frame.calls_done) {
                self.call(call)?
            } else {
                self.pick_phase(&instruction.picks)?;
                self.writer_phase(&instruction.writers, &instruction.exits)?
            };
        }
    }

    fn issue(&mut self) {
        self.clock += 1;
        self.frame.issued += 1;
        if let Some(lines) = self.frame.function.outline.fetches.get(self.frame.site.index as usize)
        {
            lines.clone().for_each(|line| self.time(|timing, tick| timing.fetch(tick, line)));
        }
        self.frame.cycle = self.clock + self.state.stalled - 1;
    }

    /// Every frame is left in the middle of its block.
    fn unwind(&mut self, cause: Cause) -> Stop {
        let mut location = None;
        for frame in self.callers.iter().chain([&self.frame]) {
            self.state.ledger.set_counting(frame.counted);
            // A trace can end before a function's first instruction, which then has no visit.
            if frame.issued > 0 {
                location = Some(self.state.ledger.stop_at(frame.site));
            }
        }
        Stop { cause, location }
    }

    #[inline]
    fn time<T: Default>(&mut self, event: impl FnOnce(&mut Timing, &mut Tick) -> T) -> T {
        self.state.time(self.frame.site, self.clock, event)
    }

    #[inline]
    fn new_value(&mut self, producer: Option<&Decoded>, ty: Type, bits: u64, tag: Tag) -> Value {
        self.step.last_id = self.step.last_id.checked_add(1).unwrap_or(1);
        Value {
            bits,
            tag,
            ty,
            id: self.step.last_id,
            producer: producer.map_or(0, |op| op.number + 1),
        }
    }
}
