//! The clocks that a program can be given, and the readings of the one that follows its work.

use super::CountingCopy;
use crate::Program;
use anyhow::{Result, ensure};
use beltsim_machine::conasm::Verified;
use beltsim_simulator::{self as simulator, Host, Watcher};
use beltsim_specializer::wasm::Probes;
use serde::{Deserialize, Serialize};
use std::cell::RefCell;
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, PoisonError};

/// How often the counting copy is asked whether it has gone far enough, in its own cycles.
const CHECK_CYCLES: u64 = 1 << 22;
/// It goes this many times as far as it must, so that all its runs together take little longer
/// than the last.
const LEAD: u64 = 8;

/// What a program sees when it asks for the time. Time slept is added to both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Clock {
    /// The cycles so far over clock.mhz
    Simulated,
    /// A nanosecond for each WebAssembly operator so far, whatever the machine
    Work,
}

/// The counting copy runs when a point first reads the clock, and again, further, if a point needs
/// more than it has recorded. So a program that never ends holds it up no longer than itself.
#[derive(Default)]
pub struct Readings(Mutex<(Option<CountingCopy>, Arc<Log>)>);

/// Each step from one reading to the next, with how often it repeats.
#[derive(Default)]
struct Log {
    steps: Vec<(u64, u64)>,
    count: u64,
    last: u64,
}

/// One point's place in the log.
#[derive(Default)]
struct Replay {
    log: Arc<Log>,
    taken: u64,
    step: usize,
    repeats: u64,
    now: u64,
}

impl Log {
    fn push(&mut self, reading: u64) {
        let step = reading - std::mem::replace(&mut self.last, reading);
        match self.steps.last_mut() {
            Some((last, repeats)) if *last == step => *repeats += 1,
            _ => self.steps.push((step, 1)),
        }
        self.count += 1;
    }
}

impl Replay {
    /// The log must have another reading. A longer log starts as a shorter one does.
    fn next(&mut self) -> u64 {
        if self.repeats == self.log.steps[self.step].1 {
            (self.step, self.repeats) = (self.step + 1, 0);
        }
        (self.taken, self.repeats) = (self.taken + 1, self.repeats + 1);
        self.now += self.log.steps[self.step].0;
        self.now
    }
}

impl Readings {
    /// The clock for one run of `code`. If it fails it stops the run, and leaves the reason.
    pub fn replay<'a>(
        &'a self,
        program: &'a Program,
        code: &'a Verified,
        failure: impl Fn(anyhow::Error) + 'a,
    ) -> simulator::Clock<'a> {
        let mut replay = Replay::default();
        simulator::Clock::Given(Box::new(move |_| {
            if replay.taken == replay.log.count {
                replay.log =
                    self.at_least(replay.taken + 1, program, code).map_err(&failure).ok()?;
            }
            Some(replay.next())
        }))
    }

    fn at_least(&self, wanted: u64, program: &Program, code: &Verified) -> Result<Arc<Log>> {
        let (copy, log) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if log.count < wanted {
            let made = copy
                .take()
                .map_or_else(|| CountingCopy::new(program, &Probes::Count, Some(code)), Ok)?;
            *log = Arc::new(record(copy.insert(made), program, wanted)?);
        }
        ensure!(
            log.count >= wanted,
            "the program reads the clock more often than its counting copy, which has other input or less stack"
        );
        Ok(log.clone())
    }
}

fn record(copy: &CountingCopy, program: &Program, wanted: u64) -> Result<Log> {
    let log = RefCell::new(Log::default());
    let clock = simulator::Clock::Given(Box::new(|now| {
        log.borrow_mut().push(copy.work(&now));
        Some(copy.work(&now))
    }));
    let mut execution =
        copy.start(program, Host { clock, ..program.host(program.quiet_streams())? })?;
    let mut far_enough = None;
    let log_so_far = &log;
    let show = Box::new(move |cycles: u64, _: &dyn Fn() -> _| {
        far_enough = far_enough
            .or((log_so_far.borrow().count >= wanted).then_some(cycles.saturating_mul(LEAD)));
        if far_enough.is_some_and(|far| cycles >= far) {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    });
    execution.instance.watch(Watcher { every: CHECK_CYCLES, is_punctual: false, show });
    // However it ends, the points end in the same way and say so.
    let _ = execution.invoke();
    drop(execution);
    Ok(log.take())
}
