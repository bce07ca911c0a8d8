//! What happens between two stretches now and then: limits, the window, and watchers.

use super::State;
use super::recorder::Wake;
use crate::{Cause, Profile};
use std::ops::ControlFlow;

/// Is shown the run about every so many cycles: the cycles so far, and a way to the profile so far.
pub struct Watcher<'a> {
    pub every: u64,
    /// Whether the run slows down so as to pause just past each multiple, and not merely soon.
    pub is_punctual: bool,
    /// If it breaks, the run stops with [`Cause::WindowEnded`].
    pub show: Show<'a>,
}

type Show<'a> = Box<dyn FnMut(u64, &dyn Fn() -> Profile) -> ControlFlow<()> + 'a>;

impl State<'_> {
    /// Between two stretches.
    #[inline(always)]
    pub fn poll(&mut self) -> Result<(), Cause> {
        if self.recorder.position > self.recorder.deadline { self.pause() } else { Ok(()) }
    }

    #[cold]
    pub fn pause(&mut self) -> Result<(), Cause> {
        self.recorder.flush();
        let (instructions, elapsed) = (self.recorder.instructions(), self.recorder.elapsed());
        for (watcher, due) in self.watchers.iter_mut().filter(|(_, due)| *due <= elapsed) {
            if (watcher.show)(elapsed, &|| self.recorder.profile(0)).is_break() {
                return Err(Cause::WindowEnded);
            }
            *due = (elapsed / watcher.every + 1).saturating_mul(watcher.every);
        }
        if instructions >= self.window.end {
            return Err(Cause::WindowEnded);
        }
        if self.recorder.slowest() > self.cycle_limit {
            return Err(Cause::CycleLimit);
        }
        self.plan();
        Ok(())
    }

    /// Straight after a flush.
    pub(super) fn plan(&mut self) {
        let has_begun = self.recorder.instructions() >= self.window.start;
        self.focus.in_window = has_begun;
        self.refocus();
        let is_cheap = !self.recorder.keeps_records();
        let due = self.watchers.iter().filter(|(watcher, _)| watcher.is_punctual || is_cheap);
        self.recorder.wake_at(Wake {
            instructions: if has_begun { self.window.end } else { self.window.start }
                .saturating_sub(1),
            cycles: due.map(|(_, due)| due - 1).fold(self.cycle_limit, u64::min),
        });
    }
}
