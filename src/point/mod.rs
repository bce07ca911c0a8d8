//! One program on one machine: specializes it, runs it and collects what it cost.

mod answer;
mod backtrace;
mod call;
mod ending;
mod execution;
mod intervals;
mod totals;
mod written;

pub use answer::Answer;
pub(crate) use answer::Recorder;
pub use backtrace::{Backtrace, Frame};
pub(crate) use call::Call;
pub use ending::Ending;
pub(crate) use execution::Execution;
pub use intervals::Interval;
pub(crate) use totals::resource_name;
pub use totals::{FunctionCounts, Totals};
pub use written::WrittenFiles;

use crate::oracle::OracleCycles;
use crate::program::names::readable;
use crate::{Clock, Machine, Program, ProgramSpec, Target};
use anyhow::{Result, ensure};
use beltsim_machine::conasm::Verified;
use beltsim_simulator::{Engine, Instance, Options, Profile, Sequential};
use intervals::{Intervals, MAX_INTERVALS};
use serde::Serialize;
use std::cell::RefCell;
use std::io::{self, Read, Write};
use std::rc::Rc;
use std::sync::Arc;

/// What wasi-libc calls at an exit. After a trap it brings out what the program printed last.
const FLUSH_STDIO: &str = "__stdio_exit";

/// How a point is simulated.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct RunOptions {
    /// Perfect memory and prediction.
    pub ideal: bool,
    pub engine: Engine,
    pub max_cycles: u64,
    /// A program with a window always has the `work` clock.
    pub clock: Clock,
    /// Also gives the counts for each so many cycles.
    pub intervals: Option<u64>,
    /// Also gives the oracle's cycles. The program then has the `work` clock.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub oracle: bool,
}

/// What times an execution, apart from the code's own machine.
#[derive(Clone, Copy, Default)]
pub(crate) struct Timed<'a> {
    /// They differ from that only in timing.
    pub others: &'a [Machine],
    pub sequential: Sequential,
}

impl Default for RunOptions {
    fn default() -> RunOptions {
        let Options { ideal, engine, max_cycles, .. } = Options::default();
        RunOptions {
            ideal,
            engine,
            max_cycles,
            clock: Clock::Simulated,
            intervals: None,
            oracle: false,
        }
    }
}

/// A program's standard streams.
pub struct Streams<'a> {
    pub stdin: Box<dyn Read + 'a>,
    pub stdout: Box<dyn Write + 'a>,
    pub stderr: Box<dyn Write + 'a>,
}

/// How a run ended and what it cost up to there.
#[derive(Clone, Debug)]
pub struct Run {
    pub ending: Ending,
    pub totals: Totals,
    /// The functions that ran, without their callees, in the module's order.
    pub functions: Vec<FunctionCounts>,
    /// The counts of every instruction.
    pub profile: Profile,
    /// Empty unless a trap or the cycle limit stopped it.
    pub backtrace: Backtrace,
    /// The cycles of the whole run, whichever part was counted.
    pub elapsed: u64,
    pub files: WrittenFiles,
    /// For each file of the host that the program failed to find, how to grant it.
    pub advice: Vec<String>,
    pub has_read_clock: bool,
    pub(crate) is_dynamic: bool,
    /// The names of the regions that the program marked, and that were counted.
    pub regions: Vec<String>,
    /// Empty unless they were asked for. They add up to `totals`, apart from the size of the code.
    pub intervals: Vec<Interval>,
}

impl Run {
    /// As in `f and its callees`, unless all of it was counted.
    pub(crate) fn counted_part(&self, spec: &ProgramSpec) -> Option<String> {
        let rest =
            spec.measure.iter().filter(|name| !self.regions.contains(name)).cloned().collect();
        let regions = self.regions.iter().map(|name| format!("the region {}", readable(name)));
        let parts: Vec<_> =
            regions.chain(ProgramSpec { measure: rest, ..spec.clone() }.counted_part()).collect();
        (!parts.is_empty()).then(|| parts.join(", "))
    }
}

impl Program {
    /// Schedules the program for the target, and verifies the result. A conAsm program is only
    /// verified.
    pub fn specialize(&self, target: &Target) -> Result<Verified> {
        self.verify(self.schedule(target)?, target)
    }

    /// Specializes and runs the program, and drops its output.
    pub fn simulate(&self, target: &Target, options: &RunOptions) -> Result<Run> {
        self.run(&self.specialize(target)?, options, self.quiet_streams())
    }

    /// The program's own input, and nowhere for its output to go.
    pub fn quiet_streams(&self) -> Streams<'_> {
        let (stdout, stderr) = (Box::new(io::sink()), Box::new(io::sink()));
        Streams { stdin: self.input(), stdout, stderr }
    }

    /// Runs what [`Program::specialize`] gave. A trap is an [`Ending`] and not an error.
    pub fn run(&self, code: &Verified, options: &RunOptions, streams: Streams) -> Result<Run> {
        let Streams { stdin, stdout, stderr } = streams;
        self.run_with(code, options, Streams { stdin, stdout, stderr }, |_| {})
    }

    /// Like [`Program::run`], with a chance to attach an observer to the instance first.
    pub fn run_with<'a>(
        &'a self,
        code: &'a Verified,
        options: &RunOptions,
        streams: Streams<'a>,
        prepare: impl FnOnce(&mut Instance<'a>),
    ) -> Result<Run> {
        let (mut run, _) = self.execute(code, Timed::default(), options, streams, prepare)?;
        if let Some(oracle) = self.oracle_for(&run, code.machine(), options)? {
            oracle.add_to(&run.profile, &mut run.totals, &mut run.functions);
        }
        Ok(run)
    }

    /// If the options ask for it and the run has ended. A conAsm program has none.
    pub(crate) fn oracle_for(
        &self,
        run: &Run,
        machine: &Machine,
        options: &RunOptions,
    ) -> Result<Option<Arc<OracleCycles>>> {
        let is_due = options.oracle && run.ending.is_complete() && self.require_oracle().is_ok();
        if is_due { self.oracles().cycles(self, machine, options) } else { Ok(None) }
    }

    /// One execution, with a profile for each of the other machines. It stops when any passes the
    /// cycle limit.
    pub(crate) fn execute<'a>(
        &'a self,
        code: &'a Verified,
        Timed { others, sequential }: Timed,
        options: &RunOptions,
        streams: Streams<'a>,
        prepare: impl FnOnce(&mut Instance<'a>),
    ) -> Result<(Run, Vec<Profile>)> {
        let RunOptions { ideal, engine, max_cycles, clock, intervals: every, oracle } = *options;
        let window =
            self.window()?.map(|window| window.instructions(self, code, max_cycles)).transpose()?;
        let (failure, intervals) = (Rc::new(RefCell::new(None)), Rc::new(RefCell::default()));
        let mut host = self.host(streams)?;
        if clock == Clock::Work || oracle || window.is_some() {
            let failure = failure.clone();
            host.clock = self
                .readings()
                .replay(self, code, move |error| *failure.borrow_mut() = Some(error));
        }
        let options = Options {
            ideal,
            engine,
            max_cycles,
            window,
            sequential,
            also_timed: others.into(),
            ..Options::default()
        };
        let mut execution = Execution::new(self, code, options, host)?;
        prepare(&mut execution.instance);
        every.into_iter().for_each(|every| {
            execution.instance.watch(Intervals::watcher(intervals.clone(), every))
        });

        let outcome = execution.invoke();
        failure.take().map_or(Ok(()), Err)?;
        let Execution { mut instance, call } = execution;
        let (ending, backtrace) = ending::of(self, code, &instance, outcome, max_cycles)?;
        let (profile, elapsed) = (instance.profile(), instance.elapsed());
        let regions: Vec<_> = instance.regions().map(String::from).collect();
        if ending.is_complete() {
            call.require_measured(self.spec(), &profile, &regions)?;
        }
        let mut intervals: Intervals = intervals.take();
        ensure!(
            intervals.list.len() <= MAX_INTERVALS,
            "there are more than {MAX_INTERVALS} intervals; make them longer"
        );
        every.into_iter().for_each(|_| intervals.end_at(elapsed, &profile));
        let totals = Totals::new(code, &profile);
        intervals
            .list
            .iter_mut()
            .for_each(|interval| interval.totals.code_bytes = totals.code_bytes);
        let profiles = (0..others.len()).map(|index| instance.also_timed(index)).collect();

        if let (Ending::Trapped(..), Some(flush)) =
            (&ending, code.module().interface.find(FLUSH_STDIO))
        {
            instance.wind_up(flush);
        }
        let run = Run {
            ending,
            totals,
            functions: FunctionCounts::all(code, &profile),
            profile,
            backtrace,
            elapsed,
            files: WrittenFiles(instance.take_written()?),
            advice: written::grants_for(instance.missed_paths(), self.spec()),
            has_read_clock: instance.has_read_clock(),
            is_dynamic: code.machine().is_dynamic(),
            regions,
            intervals: intervals.list,
        };
        Ok((run, profiles))
    }
}
