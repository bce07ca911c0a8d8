//! The end of a stage: its drops land, and an observer is shown the result.

use super::Run;
use super::decode::Decoded;
use super::frame::Frame;
use super::value::Value;
use crate::Cause;
use crate::state::Pacer;
use crate::state::Progress;
use crate::trace::{
    Content, Observer, Producer, Snapshot, Stage, TracedFlight, TracedOperation, TracedValue,
    Window,
};

pub struct Tracer<'a> {
    window: Window,
    observer: Observer<'a>,
    pacer: Pacer,
}

impl<'a> Tracer<'a> {
    pub fn new(window: Window, observer: Observer<'a>) -> Tracer<'a> {
        Tracer { window, observer, pacer: Pacer::default() }
    }
}

impl Run<'_, '_> {
    /// Brings the timing up to here, if here may be in the window, and gives the cycles so far.
    fn keep_pace(&mut self, has_retired: bool) -> u64 {
        let Tracer { window, pacer, .. } = self.step.tracer.as_mut().expect("the run is observed");
        let Frame { function, label, calls, progress, .. } = &self.frame;
        pacer.cycles(&mut self.state.recorder, self.clock, window, |recorder| {
            if *progress == Progress::Open {
                let issued = self.frame.location().instruction + 1;
                recorder.cut(
                    &function.outline,
                    *label,
                    *calls,
                    [issued, issued - u32::from(!has_retired)],
                );
            }
        })
    }

    #[cold]
    pub(super) fn note_issue(&mut self) {
        self.frame.cycle = self.keep_pace(false).saturating_sub(1);
    }

    #[cold]
    pub(super) fn note_entry(&mut self) {
        self.frame.cycle = self.keep_pace(false);
    }

    #[inline]
    pub(super) fn end_stage(&mut self, stage: Stage, operations: &[Decoded]) -> Result<(), Cause> {
        self.land(stage, operations, false)?;
        self.frame.operands.advance();
        Ok(())
    }

    #[inline]
    pub(super) fn land(
        &mut self,
        stage: Stage,
        operations: &[Decoded],
        taken: bool,
    ) -> Result<(), Cause> {
        if self.is_observed {
            return self.land_and_show(stage, operations, taken);
        }
        self.frame.operands.land();
        Ok(())
    }

    #[cold]
    fn land_and_show(
        &mut self,
        stage: Stage,
        operations: &[Decoded],
        taken: bool,
    ) -> Result<(), Cause> {
        self.keep_pace(stage != Stage::Reader);
        let Tracer { window, observer, pacer } =
            self.step.tracer.as_mut().expect("the run is observed");
        let (frame, stalls) = (&mut self.frame, pacer.take_stalls(&self.state.recorder));
        if !window.cycles.contains(&frame.cycle)
            || window.function.is_some_and(|function| function != frame.function.outline.function)
        {
            frame.operands.land();
            let ended = window.stop_after && frame.cycle >= window.cycles.end;
            return if ended { Err(Cause::TraceEnded) } else { Ok(()) };
        }
        let operations = operations.iter().map(|op| frame.trace_reads(op)).collect();
        let drops = frame.operands.drops().iter().map(|&value| frame.trace(value)).collect();
        frame.operands.land();

        let in_flight = frame.in_flight.iter().map(|flight| TracedFlight {
            id: flight.value.serial(),
            producer: frame.producer(flight.value),
            ty: flight.value.ty(),
            due_in: (flight.due - frame.issued) as u32,
        });
        let storage = frame.function.outline.frame.places.iter().zip(&frame.storage);
        let snapshot = Snapshot {
            cycle: frame.cycle,
            location: frame.location(),
            stage,
            operations,
            drops,
            operands: frame
                .operands
                .contents()
                .map(|held| held.map(|value| frame.trace(value)))
                .collect(),
            in_flight: in_flight.collect(),
            storage: storage
                .filter(|(_, value)| value.exists())
                .map(|(&place, &value)| (place, frame.trace(value)))
                .collect(),
            depth: self.callers.len(),
            callers: self
                .callers
                .iter()
                .rev()
                .take(Snapshot::MAX_CALLERS)
                .map(Frame::location)
                .collect(),
            stalls,
            taken,
        };
        if observer(&snapshot).is_break() { Err(Cause::TraceEnded) } else { Ok(()) }
    }
}

impl Frame {
    fn producer(&self, value: Value) -> Option<Producer> {
        value.operation().map(|number| self.function.producers[number])
    }

    fn trace(&self, value: Value) -> TracedValue {
        let content = match value.tag().takes_effect() {
            Ok(true) => Content::Bits(value.bits),
            Ok(false) => Content::None,
            Err(kind) => Content::NaR(kind),
        };
        TracedValue { id: value.serial(), producer: self.producer(value), ty: value.ty(), content }
    }

    fn trace_reads(&self, op: &Decoded) -> TracedOperation {
        let operands = op.operands.iter().map(|&place| self.trace(self.operands.read(place)));
        TracedOperation { index: op.index, operands: operands.collect() }
    }
}
