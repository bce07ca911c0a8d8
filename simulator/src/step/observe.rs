//! The end of a stage: its drops are made, and an observer is shown the result.

use super::Run;
use super::decode::Decoded;
use super::frame::{Frame, Value};
use crate::trace::{
    Content, Observer, Producer, Snapshot, Stage, TracedFlight, TracedOperation, TracedValue,
    Window,
};
use crate::{Cause, Location};
use beltsim_machine::conasm::{Operand, Place};

pub struct Tracer<'a> {
    pub window: Window,
    pub observer: Observer<'a>,
}

impl Run<'_, '_> {
    #[inline]
    pub(super) fn end_stage(&mut self, stage: Stage, operations: &[Decoded]) -> Result<(), Cause> {
        let traced = self.trace_reads(operations);
        self.drop_and_show(stage, traced, false)
    }

    /// Empty outside the traced window.
    #[inline]
    pub(super) fn trace_reads(&self, operations: &[Decoded]) -> Vec<TracedOperation> {
        if self.is_traced() {
            operations.iter().map(|op| self.frame.trace_reads(op)).collect()
        } else {
            Vec::new()
        }
    }

    #[inline]
    pub(super) fn drop_and_show(
        &mut self,
        stage: Stage,
        operations: Vec<TracedOperation>,
        taken: bool,
    ) -> Result<(), Cause> {
        self.drops.iter().for_each(|&(value, register)| self.frame.drop(value, register));
        if self.step.tracer.is_some() {
            self.show(stage, operations, taken)?;
        }
        self.drops.clear();
        Ok(())
    }

    #[inline]
    fn is_traced(&self) -> bool {
        self.step.tracer.as_ref().is_some_and(|Tracer { window, .. }| {
            window.cycles.contains(&self.frame.cycle)
                && window.function.is_none_or(|function| function == self.frame.site.function)
        })
    }

    #[cold]
    fn show(
        &mut self,
        stage: Stage,
        operations: Vec<TracedOperation>,
        taken: bool,
    ) -> Result<(), Cause> {
        let snapshot = self.is_traced().then(|| self.snapshot(stage, operations, taken));
        self.state.recent_stalls = Default::default();
        let Some(Tracer { window, observer }) = &mut self.step.tracer else { return Ok(()) };
        let ended = match snapshot {
            Some(snapshot) => observer(&snapshot).is_break(),
            None => window.stop_after && self.frame.cycle >= window.cycles.end,
        };
        if ended { Err(Cause::TraceEnded) } else { Ok(()) }
    }

    fn snapshot(&self, stage: Stage, operations: Vec<TracedOperation>, taken: bool) -> Snapshot {
        let (frame, values) = (&self.frame, &self.frame.values);
        let held = |value: &Value| (value.id != 0).then(|| frame.trace(*value));
        let places = frame.function.outline.frame.places.iter();
        let in_flight = values.in_flight.iter().map(|flight| TracedFlight {
            id: flight.value.id,
            producer: frame.producer(flight.value),
            ty: flight.value.ty,
            due_in: (flight.due - frame.issued) as u32,
        });
        Snapshot {
            cycle: frame.cycle,
            location: frame.location(),
            stage,
            operations,
            drops: self.drops.iter().map(|&(value, _)| frame.trace(value)).collect(),
            operands: (0..frame.belt_length)
                .map(|index| values.operands.get(index).and_then(held))
                .collect(),
            in_flight: in_flight.collect(),
            storage: places
                .zip(&values.storage)
                .filter_map(|(&place, value)| Some((place, held(value)?)))
                .collect(),
            depth: self.callers.len(),
            callers: self
                .callers
                .iter()
                .rev()
                .take(Snapshot::MAX_CALLERS)
                .map(Frame::location)
                .collect(),
            stalls: self.state.recent_stalls,
            taken,
        }
    }
}

impl Frame<'_> {
    fn location(&self) -> Location {
        Location { function: self.site.function, label: self.label, instruction: self.instruction }
    }

    fn producer(&self, value: Value) -> Option<Producer> {
        Some(self.function.producers[value.producer.checked_sub(1)? as usize])
    }

    fn trace(&self, value: Value) -> TracedValue {
        let content = match value.tag.takes_effect() {
            Ok(true) => Content::Bits(value.bits),
            Ok(false) => Content::None,
            Err(kind) => Content::NaR(kind),
        };
        TracedValue { id: value.id, producer: self.producer(value), ty: value.ty, content }
    }

    fn trace_reads(&self, op: &Decoded) -> TracedOperation {
        let is_read = |operand: &&Operand| !matches!(operand.place, Place::InFlight(_));
        let operands = op.operation.operands.iter().filter(is_read);
        TracedOperation {
            index: op.index,
            operands: operands.map(|operand| self.trace(self.read(operand))).collect(),
        }
    }
}
