//! `beltsim trace`.

use super::Exit;
use super::args::{PointArgs, RunArgs, cycle_range, format_of};
use super::guard::Outputs;
use super::terminal::emit;
use crate::explain::{Trace, TraceFormat};
use crate::{Clock, Ending};
use anyhow::{Result, anyhow, ensure};
use std::ops::Range;
use std::path::PathBuf;

/// Print every phase of every instruction, with the values that it reads and drops
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  beltsim trace saturation -m tin --ideal
  beltsim trace prog.c --cycles 1000..1100
  beltsim trace prog.c --function main -o main.jsonl")]
pub struct TraceCommand {
    /// Only these cycles, counted from 0; either end may be left out. The run stops after them
    #[arg(long, value_name = "FIRST..LAST", value_parser = cycle_range)]
    cycles: Option<Range<u64>>,
    /// Only this function's own instructions
    #[arg(long, value_name = "FUNCTION")]
    function: Option<String>,
    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// What to write [default: by the extension of the file, or else text]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<TraceFormat>,
    #[command(flatten)]
    point: PointArgs,
    #[command(flatten)]
    simulation: RunArgs,
}

impl TraceCommand {
    pub fn run(self) -> Result<Exit> {
        ensure!(!self.simulation.oracle, "a trace has no place for the oracle; use run or explain");
        let (mut program, target) = self.point.load(&Outputs::new(&self.output)?)?;
        program.inherit_stdin();
        let code = program.specialize(&target)?;
        let output = self.output.as_deref();
        let format = self.format.or(format_of(output)).unwrap_or(TraceFormat::Text);
        let trace = Trace { cycles: self.cycles, function: self.function.as_deref(), format };
        let (options, mut ending) =
            (self.simulation.options(&program, Clock::Simulated)?, Ending::TraceEnded);
        let written =
            emit(output, |out| trace.write(out, &program, &code, &options).map(|end| ending = end));
        // The program runs while the file is written, but its failures are not the file's.
        written.map_err(|error| match error.root_cause() {
            cause if cause.is::<std::io::Error>() => error,
            cause => anyhow!("{cause}"),
        })?;
        Ok(Exit::of_stop(&ending))
    }
}
