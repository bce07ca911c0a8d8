//! `beltsim run`.

use super::args::{PointArgs, RunArgs};
use super::guard::Outputs;
use super::terminal::{self, tell};
use super::{Exit, summary};
use crate::explain::write_callgrind;
use crate::results::SCHEMA;
use crate::{Ending, FunctionCounts, Machine, Program, ProgramSpec, Streams, Totals};
use anyhow::Result;
use beltsim_specializer::Options;
use serde::Serialize;
use std::io;
use std::path::{Path, PathBuf};

/// Run a program on a machine, and count what it costs
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  beltsim run saturation -m tin --ideal -- 12
  beltsim run main.c util.c -I include -m gold --set belt=24 --stats stats.json
  beltsim run lib.wasm --entry gcd -- 1071 462")]
pub struct Run {
    /// Write the counts, in all and per function, as one JSON object
    #[arg(long, value_name = "FILE")]
    stats: Option<PathBuf>,
    /// Write the profile by function and source line, in Callgrind's format
    #[arg(long, value_name = "FILE")]
    callgrind: Option<PathBuf>,
    /// Print no summary
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten)]
    point: PointArgs,
    #[command(flatten)]
    simulation: RunArgs,
}

/// It has no engine, host times or paths, so that equal runs give equal bytes.
#[derive(Serialize)]
struct Stats<'a> {
    schema: u32,
    machine: &'a Machine,
    specializer: &'a Options,
    profile_guided: bool,
    ideal: bool,
    #[serde(serialize_with = "crate::program::one_or_more::serialize")]
    measure: &'a [String],
    ending: String,
    #[serde(flatten)]
    totals: &'a Totals,
    functions: &'a [FunctionCounts],
}

impl Run {
    pub fn run(self) -> Result<Exit> {
        let outputs = Outputs::new(self.stats.iter().chain(&self.callgrind))?;
        let (mut program, target) = self.point.load(&outputs)?;
        program.inherit_stdin();
        let options = self.simulation.options();
        let code = program.specialize(&target)?;
        let mut streams = Streams {
            stdout: Box::new(io::stdout()),
            stderr: Box::new(io::stderr()),
            ..program.quiet_streams()
        };
        // A single run takes its input as it comes. With a profile, two runs need the same.
        if program.spec().stdin.is_none() && !target.profile_guided {
            streams.stdin = Box::new(io::stdin());
        }
        let run = program.run(&code, &options, streams)?;

        let values = match &run.ending {
            Ending::Finished { values, .. } if program.spec().entry.is_some() => &values[..],
            _ => &[],
        };
        terminal::print(values.iter().map(|value| format!("{value}\n")).collect::<String>())?;
        let exit = match run.ending {
            Ending::Finished { status, .. } => Exit::Program(status),
            _ => Exit::of_stop(&run.ending),
        };
        if run.backtrace.frames.len() > 1 {
            run.backtrace.lines().iter().for_each(|line| tell(format!("  {line}")));
        }
        if !self.quiet {
            let machine = self.point.machine_name();
            tell(summary::of_run(&program, &machine, &target, &run, options.ideal).trim_end());
        }
        if !self.quiet && !matches!(exit, Exit::Program(0)) && names_an_ungranted_file(&program) {
            tell("help: a program can open only the files in a folder that --dir grants");
        }
        if let Some(file) = &self.stats {
            let stats = Stats {
                schema: SCHEMA,
                machine: &target.machine,
                specializer: &target.options,
                profile_guided: target.profile_guided,
                ideal: options.ideal,
                measure: &program.spec().measure,
                ending: run.ending.to_string(),
                totals: &run.totals,
                functions: &run.functions,
            };
            terminal::emit_text(Some(file), &(serde_json::to_string_pretty(&stats)? + "\n"))?;
        }
        if let Some(file) = &self.callgrind {
            terminal::emit(Some(file), |out| {
                Ok(write_callgrind(out, &program, &code, &run.profile)?)
            })?;
        }
        Ok(exit)
    }
}

/// The C library refuses such a file without asking the host, so the arguments are the only sign.
fn names_an_ungranted_file(program: &Program) -> bool {
    let ProgramSpec { args, dirs, .. } = program.spec();
    dirs.is_empty() && args.iter().any(|arg| Path::new(arg).exists())
}
