//! How the `step` engine hands work to compiled code, once compiling is likely to pay.

use super::decode::Function;
use super::frame::Work;
use super::{Next, Run, Step};
use crate::state::{Stack, State, Tag};
use crate::{Cause, Stop};
use beltsim_machine::conasm::Label;
use beltsim_machine::module::FunctionId;

/// A faster way to run a function, with the same results and counts.
pub trait Accelerator<'a> {
    /// Like [`Step::run`]. To go on from a label, `values` holds the frame instead of arguments:
    /// a [`Handed`] for each parameter and arrival of the label, then one for each place.
    fn run(
        &mut self,
        step: &mut Step<'a>,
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
#[derive(Clone, Copy, strum::EnumCount)]
pub enum Handed {
    /// For a load in flight, its address.
    Bits,
    Tag,
    /// The tag of the fault at its retirement.
    Failure,
    /// The cycle in which its data arrives.
    Ready,
}

impl Step<'_> {
    /// Whether a function has run long enough here that its next call should be compiled.
    pub fn is_hot(&self, function: FunctionId) -> bool {
        self.functions[function]
            .as_ref()
            .is_some_and(|function| self.has_paid(function, function.issued.get()))
    }

    #[inline]
    fn has_paid(&self, function: &Function, issued: u64) -> bool {
        issued > function.instructions.len() as u64 * u64::from(self.compile_after)
    }
}

impl Run<'_, '_> {
    /// Makes a call in compiled code if the callee is hot, and says whether it did.
    pub(super) fn call_compiled(&mut self, function: FunctionId) -> Result<bool, Cause> {
        let is_hot = self.accelerator.is_some() && self.step.is_hot(function);
        if is_hot {
            self.accelerate(Start { function, label: None, callers: self.frame.stack })?;
        }
        Ok(is_hot)
    }

    /// Code that starts at a label serves only frames that are there, so one frame must pay for it.
    #[inline]
    pub(super) fn should_finish_compiled(&self, function: &Function) -> bool {
        self.step.has_paid(function, self.frame.issued) && self.accelerator.is_some()
    }

    /// Runs the rest of the frame, which has just reached a label, in compiled code.
    #[cold]
    pub(super) fn finish_compiled(&mut self) -> Result<Next, Cause> {
        let (function, frame) = (self.frame.site.function, &mut self.frame);
        let code = self.state.program.module().bodies[function].code().expect("it is running");
        let settled = |value| (value, Tag::PLAIN, 0);
        let params = code.blocks[frame.label]
            .params
            .iter()
            .map(|param| settled(frame.operands.read(param.place)));
        let arrivals = frame.in_flight.iter().map(|flight| {
            let failure =
                if let Work::Fault(kind) = flight.work { Tag::nar(kind) } else { Tag::PLAIN };
            (flight.value, failure, flight.ready)
        });
        let values = params.chain(arrivals).chain(frame.storage.iter().copied().map(settled));
        let words = values.flat_map(|(value, failure, ready)| {
            [value.bits, value.tag().0.into(), failure.0.into(), ready]
        });
        self.passed = words.collect();
        // From here on, a stop in this frame is the compiled code's to record.
        frame.issued = 0;
        let callers = frame.stack.pop(&frame.function.outline.frame);
        self.accelerate(Start { function, label: Some(self.frame.label), callers })?;
        self.leave()
    }

    fn accelerate(&mut self, start: Start) -> Result<(), Cause> {
        let accelerator = self.accelerator.as_mut().expect("the callers have checked");
        self.state.clock = self.clock;
        let outcome = accelerator.run(self.step, self.state, start, &mut self.passed);
        self.clock = self.state.clock;
        outcome.map_err(|stop| {
            self.stopped_at = stop.location;
            stop.cause
        })
    }
}
