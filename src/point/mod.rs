//! One program on one machine: specializes it, runs it and collects what it cost.

mod answer;
mod call;
mod totals;

pub use answer::Answer;
pub(crate) use answer::Recorder;
pub(crate) use call::Call;
pub(crate) use totals::resource_name;
pub use totals::{FunctionCounts, Totals};

use crate::{Program, Target};
use anyhow::{Result, anyhow};
use beltsim_machine::conasm::Verified;
use beltsim_machine::ops::{Constant, Trap};
use beltsim_simulator::{Cause, Engine, Host, Instance, Location, Options, Profile, Stop};
use serde::Serialize;
use std::fmt;
use std::io::{self, Read, Write};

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
    /// Where each active call was if the run did not return, the innermost first.
    pub call_stack: Vec<Location>,
}

/// The strings say at which instruction of which function.
#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    /// `values` are the entry function's results, unless they are the status.
    Finished {
        status: i32,
        values: Vec<Constant>,
    },
    Trapped(Trap, String),
    CycleLimit(u64, String),
    /// An observer had seen all that it asked for.
    TraceEnded,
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
        let host = Host { arguments, stdin, stdout, stderr, folders: self.folders() };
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

        let ending = match call.make(&mut instance) {
            Ok(ending) => ending,
            Err(Stop { cause, location }) => match (cause, place(code, location)) {
                (Cause::Exit(status), _) => {
                    Ending::Finished { status: status as i32, values: Vec::new() }
                }
                (Cause::Trap(trap), place) => Ending::Trapped(trap, place),
                (Cause::CycleLimit, place) => Ending::CycleLimit(max_cycles, place),
                (Cause::TraceEnded, _) => Ending::TraceEnded,
                (Cause::Host(kind), _) => {
                    return Err(anyhow!(io::Error::from(kind)).context("the program was stopped"));
                }
            },
        };
        let profile = instance.profile();
        if let Ending::Finished { .. } = ending {
            call.require_measured(interface, &profile)?;
        }
        let functions = FunctionCounts::all(code, &profile);
        let call_stack = instance.call_stack().to_vec();
        Ok(Run { ending, totals: Totals::new(code, &profile), functions, profile, call_stack })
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

fn place(code: &Verified, location: Option<Location>) -> String {
    let Some(Location { function, label, instruction }) = location else {
        return "while the module was set up".into();
    };
    let name = &code.module().interface.functions[function].name;
    format!("in {name}, at instruction {instruction} of block {label}")
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Ending::Finished { status, .. } => write!(f, "exit status {status}"),
            Ending::Trapped(trap, place) => write!(f, "trap: {trap} {place}"),
            Ending::CycleLimit(limit, place) => write!(f, "cycle limit of {limit} reached {place}"),
            Ending::TraceEnded => f.write_str("stopped at the end of the trace"),
        }
    }
}
