//! `beltsim run`.

use super::args::{PointArgs, RunArgs, positive};
use super::guard::Outputs;
use super::progress::Progress;
use super::terminal::{self, tell};
use super::{Exit, summary};
use crate::explain::{LoopCycles, loop_cycles, write_callgrind};
use crate::oracle::Oracle;
use crate::program::names::readable;
use crate::results::{Rows, SCHEMA};
use crate::{
    Clock, Ending, FunctionCounts, Machine, RunOptions, Streams, Totals, WrittenFiles, files,
};
use anyhow::Result;
use beltsim_specializer::Options;
use serde::Serialize;
use std::io::{self, IsTerminal};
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
    /// Also count each N cycles apart
    #[arg(long, value_name = "N", value_parser = positive, requires = "intervals_out")]
    intervals: Option<u64>,
    /// Write those counts to this file, as CSV
    #[arg(long, value_name = "FILE", requires = "intervals")]
    intervals_out: Option<PathBuf>,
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
    clock: Clock,
    #[serde(skip_serializing_if = "Option::is_none")]
    skip: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    count: Option<u64>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    regions: &'a [String],
    ending: String,
    #[serde(flatten)]
    totals: &'a Totals,
    functions: &'a [FunctionCounts],
    #[serde(skip_serializing_if = "Option::is_none")]
    loops: Option<Vec<LoopCycles>>,
}

impl Run {
    fn outputs(&self) -> impl Iterator<Item = &PathBuf> {
        self.stats.iter().chain(&self.callgrind).chain(&self.intervals_out)
    }

    pub fn run(self) -> Result<Exit> {
        let outputs = Outputs::new(self.outputs())?;
        let (mut program, target) = self.point.load(&outputs)?;
        self.keep_files.as_deref().map_or(Ok(()), files::create_folder)?;
        program.inherit_stdin();
        let options = RunOptions {
            intervals: self.intervals,
            ..self.simulation.options(&program, Clock::Simulated)?
        };
        let (code, progress) = (program.specialize(&target)?, Progress::new());
        let mut streams = Streams {
            stdout: progress.around(io::stdout()),
            stderr: progress.around(io::stderr()),
            ..program.quiet_streams()
        };
        // A single run takes its input as it comes. Several need the same.
        if program.spec().stdin.is_none()
            && !target.profile_guided
            && options.clock == Clock::Simulated
        {
            streams.stdin = Box::new(io::stdin());
        }
        // The loops need more of the oracle than a run keeps.
        let mut run = program.run_with(
            &code,
            &RunOptions { oracle: false, ..options },
            streams,
            |instance| {
                if !self.quiet && io::stderr().is_terminal() {
                    instance.watch(progress.watcher());
                }
            },
        )?;
        drop(progress);
        let is_due = options.oracle && run.ending.is_complete();
        let oracle =
            if is_due { Oracle::new(&program, &target.machine, &options, false)? } else { None };
        oracle.iter().for_each(|oracle| {
            oracle.cycles().add_to(&run.profile, &mut run.totals, &mut run.functions)
        });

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
                outputs.spare_new(self.outputs())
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
                clock: options.clock,
                skip: program.spec().skip,
                count: program.spec().count,
                regions: &run.regions,
                ending: run.ending.to_string(),
                totals: &run.totals,
                functions: &run.functions,
                loops: oracle.map(|oracle| loop_cycles(&program, &code, &run.profile, &oracle)),
            };
            terminal::emit_text(Some(file), &(serde_json::to_string_pretty(&stats)? + "\n"))?;
        }
        if let Some(file) = &self.callgrind {
            terminal::emit(Some(file), |out| {
                Ok(write_callgrind(out, &program, &code, &run.profile)?)
            })?;
        }
        if let Some(file) = &self.intervals_out {
            terminal::emit(Some(file), |out| {
                let (mut csv, machine) =
                    (Rows::new(out, &[], Some("first_cycle"))?, self.point.machine_name());
                for interval in &run.intervals {
                    let rest =
                        [target.profile_guided.to_string(), interval.first_cycle.to_string()];
                    csv.row([program.name(), &machine], &[], "ok", Some(&interval.totals), rest)?;
                }
                csv.finish()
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
