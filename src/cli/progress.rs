//! Shows on a terminal that a long run is under way, without getting between its own lines.

use crate::table::grouped;
use beltsim_simulator::Watcher;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish};
use std::io::{self, Write};
use std::ops::ControlFlow;
use std::time::Duration;

const CYCLES_BETWEEN_LOOKS: u64 = 20_000_000;
const PATIENCE: Duration = Duration::from_secs(2);

pub struct Progress(ProgressBar);

struct Around<'a, W>(&'a ProgressBar, W);

impl Progress {
    pub fn new() -> Progress {
        let hidden = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
        hidden.set_draw_target(ProgressDrawTarget::hidden());
        Progress(hidden)
    }

    pub fn watcher(&self) -> Watcher<'_> {
        let mut is_shown = false;
        let show = Box::new(move |cycles, _: &dyn Fn() -> _| {
            let seconds = self.0.elapsed();
            if seconds > PATIENCE && !std::mem::replace(&mut is_shown, true) {
                self.0.set_draw_target(ProgressDrawTarget::stderr());
            }
            self.0.set_message(format!("{} cycles in {} s", grouped(cycles), seconds.as_secs()));
            self.0.tick();
            ControlFlow::Continue(())
        });
        Watcher { every: CYCLES_BETWEEN_LOOKS, is_punctual: false, show }
    }

    /// A stream that takes the display away while it writes.
    pub fn around<'a>(&'a self, stream: impl Write + 'a) -> Box<dyn Write + 'a> {
        Box::new(Around(&self.0, stream))
    }
}

impl<W: Write> Write for Around<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.is_hidden() {
            self.1.write(bytes)
        } else {
            self.0.suspend(|| self.1.write(bytes))
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.1.flush()
    }
}
