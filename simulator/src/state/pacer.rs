//! Keeps timing in step with an engine that is traced, which it otherwise trails by a batch.

use super::Recorder;
use crate::Stalls;
use crate::trace::Window;

#[derive(Default)]
pub struct Pacer {
    /// All the stalls as of the last stage.
    seen: Stalls,
}

impl Pacer {
    /// The cycles up to the instruction with this clock. They are exact if they can lie in the
    /// window, and otherwise lie on the same side of it. `cut` must end any running stretch.
    pub fn cycles(
        &self,
        recorder: &mut Recorder,
        clock: u64,
        window: &Window,
        cut: impl FnOnce(&mut Recorder),
    ) -> u64 {
        if let Some(timing) = recorder.timings.first() {
            let (elapsed, pending) = (recorder.elapsed(), clock - recorder.instructions());
            let is_past = elapsed > window.cycles.end && !window.stop_after;
            if !is_past && timing.horizon(pending) >= window.cycles.start {
                cut(recorder);
                recorder.flush();
            }
        }
        clock + recorder.elapsed() - recorder.instructions()
    }

    /// Those since it was last asked.
    pub fn take_stalls(&mut self, recorder: &Recorder) -> Stalls {
        let all = recorder.timings.first().map(|timing| timing.stalls()).unwrap_or_default();
        all - std::mem::replace(&mut self.seen, all)
    }
}
