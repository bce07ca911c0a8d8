//! `beltsim run`.

use super::args::{PointArgs, RunArgs};
use super::guard::Outputs;
use super::terminal::{self, tell};
use super::{Exit, summary};
use crate::explain::write_callgrind;
use crate::program::names::readable;
use crate::results::SCHEMA;
use crate::{Ending, FunctionCounts, Machine, Streams, Totals, WrittenFiles, files};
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
    /// Save the files that the program wrote in this folder
    #[arg(long, value_name = "DIR")]
    keep_files: Option<PathBuf>,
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
        self.keep_files.as_deref().map_or(Ok(()), files::create_folder)?;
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
        if !self.quiet || !matches!(exit, Exit::Program(0)) {
            run.advice.iter().for_each(|advice| tell(format!("help: {advice}")));
        }
        match &self.keep_files {
            Some(folder) => keep(&run.files, folder, &|outputs| {
                outputs.spare_program(&program)?;
                outputs.spare_machines(std::slice::from_ref(&self.point.machine))?;
                outputs.spare_new(self.stats.iter().chain(&self.callgrind))
            })?,
            None if self.quiet || run.files.files().next().is_none() => {}
            None => tell(
                "help: the files that the program wrote are dropped; --keep-files DIR saves them",
            ),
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

/// Saves all the files or none.
fn keep(files: &WrittenFiles, folder: &Path, spare: &dyn Fn(&Outputs) -> Result<()>) -> Result<()> {
    let paths: Vec<_> = files.files().map(|(path, _)| folder.join(path)).collect();
    spare(&Outputs::of_program(paths)?)?;
    for link in files.save(folder)? {
        tell(format!(
            "{} is a symbolic link, and was not saved",
            readable(&link.to_string_lossy())
        ));
    }
    Ok(())
}
