//! One program on one machine: specializes it, runs it and collects what it cost.

mod answer;
mod backtrace;
mod call;
mod ending;
mod totals;
mod written;

pub use answer::Answer;
pub(crate) use answer::Recorder;
pub use backtrace::{Backtrace, Frame};
pub(crate) use call::Call;
pub use ending::Ending;
pub(crate) use totals::resource_name;
pub use totals::{FunctionCounts, Totals};
pub use written::WrittenFiles;

use crate::{Program, Target};
use anyhow::{Result, anyhow};
use beltsim_machine::conasm::Verified;
use beltsim_simulator::{Cause, Engine, Host, Instance, Options, Profile, Stop};
use serde::Serialize;
use std::io::{self, Read, Write};

/// What wasi-libc calls at an exit. After a trap it brings out what the program printed last.
const FLUSH_STDIO: &str = "__stdio_exit";

/// How a point is simulated.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct RunOptions {
    /// No stalls: perfect memory and prediction.
    pub ideal: bool,
    pub engine: Engine,
    pub max_cycles: u64,
}

impl Default for RunOptions {
    fn default() -> RunOptions {
        let Options { ideal, engine, max_cycles, .. } = Options::default();
        RunOptions { ideal, engine, max_cycles }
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
        let interface = &code.module().interface;
        let call = Call::new(self, interface)?;
        let Streams { stdin, stdout, stderr } = streams;
        let arguments = call.command_line.clone();
        let (environment, folders) = (self.spec().environment()?, self.folders());
        let host =
            Host { arguments, environment, stdin, stdout, stderr, folders, ..Host::default() };
        let RunOptions { ideal, engine, max_cycles } = *options;
        let options = Options {
            ideal,
            engine,
            max_cycles,
            measure: call.measured.concat(),
            ..Options::default()
        };
        let mut instance = Instance::new(code, &options, host).map_err(with_advice)?;
        prepare(&mut instance);

        let mut backtrace = Backtrace::default();
        let mut locate = |instance: &Instance, location, trap| {
            backtrace = Backtrace::new(self, code, instance.call_stack(), trap);
            ending::place(code, location, &backtrace)
        };
        let ending = match call.make(&mut instance) {
            Ok(ending) => ending,
            Err(Stop { cause, location }) => match cause {
                Cause::Exit(status) => {
                    Ending::Finished { status: status as i32, values: Vec::new() }
                }
                Cause::Trap(trap) => Ending::Trapped(
                    ending::true_cause(self, &instance, trap),
                    locate(&instance, location, Some(trap)),
                ),
                Cause::CycleLimit => {
                    Ending::CycleLimit(max_cycles, locate(&instance, location, None))
                }
                Cause::TraceEnded | Cause::WindowEnded => Ending::TraceEnded,
                Cause::Host(kind) => {
                    return Err(anyhow!(io::Error::from(kind)).context("the program was stopped"));
                }
            },
        };
        let profile = instance.profile();
        if let Ending::Finished { .. } = ending {
            call.require_measured(interface, &profile)?;
        }
        let functions = FunctionCounts::all(code, &profile);
        let elapsed = instance.elapsed();
        if let (Ending::Trapped(..), Some(flush)) = (&ending, interface.find(FLUSH_STDIO)) {
            instance.wind_up(flush);
        }
        let (totals, files) = (Totals::new(code, &profile), WrittenFiles(instance.take_written()?));
        let advice = written::grants_for(instance.missed_paths(), self.spec());
        Ok(Run { ending, totals, functions, profile, backtrace, elapsed, files, advice })
    }
}

fn with_advice(error: beltsim_simulator::Error) -> anyhow::Error {
    match &error {
        beltsim_simulator::Error::UnknownImport { name, .. } => {
            anyhow!("{error}; link a definition of it, or add --opaque {name}")
        }
        beltsim_simulator::Error::OutOfMemory => {
            io::Error::new(io::ErrorKind::OutOfMemory, error).into()
        }
        _ => error.into(),
    }
}
