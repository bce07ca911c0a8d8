//! `beltsim sweep`, `beltsim merge`, and the task that Slurm starts.

use super::args::{self, StudyArgs};
use super::guard::Outputs;
use super::terminal::{print, progress_bar, report_failures, tell, tell_error};
use super::{Exit, command_line};
use crate::Study;
use crate::sweep::{RESULT_FILES, Shard, Slurm, Sweep, require_part_of, run_task, study_file};
use crate::table::grouped;
use anyhow::Result;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

/// Run programs over a grid of machines, into a folder of results. Run it again to resume
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  beltsim sweep --vary belt=8..32:4 --vary slots.exu=1,2,4,8 -o out
  beltsim sweep prog.c -m silver -m vliw --vary operands=8..64:x2 -o out
  beltsim sweep --study study.ron -o out --slurm --sbatch=--time=1:00:00")]
pub struct SweepCommand {
    /// The folder for results.csv, results.json, report.html and the finished points
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Replace the results of a different study in that folder
    #[arg(long)]
    overwrite: bool,
    /// Run only part I of N, for `beltsim merge` to put together
    #[arg(long, value_name = "I/N", help_heading = "Clusters")]
    shard: Option<Shard>,
    /// Run the points as a Slurm job array. The nodes must share DIR
    #[arg(long, conflicts_with = "shard", help_heading = "Clusters")]
    slurm: bool,
    /// Pass an option on to sbatch, as in --sbatch=--partition=short
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true, requires = "slurm")]
    #[arg(help_heading = "Clusters")]
    sbatch: Vec<String>,
    /// The most tasks in the array, if the cluster's own limit is not lower
    #[arg(long, value_name = "N", default_value = "100", requires = "slurm")]
    #[arg(help_heading = "Clusters")]
    tasks: NonZeroUsize,
    #[command(flatten)]
    study: StudyArgs,
}

/// Put the shards of a sweep together, and write its results
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  beltsim merge out                     shards that shared one folder
  beltsim merge part1 part2 -o out")]
pub struct Merge {
    /// The folders that the shards wrote to
    #[arg(required = true, value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// The folder for the results [default: the first DIR]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Task {
    folder: PathBuf,
    index: usize,
}

impl SweepCommand {
    pub fn run(self) -> Result<Exit> {
        let plan = self.study.plan(&self.study.study()?, &outputs_in(&self.output)?)?;
        let mut sweep = Sweep::open(&self.output, plan, self.overwrite)?;
        claim(&sweep, &self.output, self.study.file())?;
        let shard = self.shard.unwrap_or(Shard::WHOLE);
        let (all, missing) = (sweep.point_count(shard), sweep.missing(shard));
        tell(format!("{} of {} points to run", grouped(missing.len() as u64), grouped(all as u64)));
        let progress = progress_bar();
        if self.slurm {
            let tell = |line: &str| progress.suspend(|| tell(line));
            let slurm =
                Slurm { sbatch_args: &self.sbatch, max_tasks: self.tasks.get(), tell: &tell };
            slurm.run(&mut sweep, &progress)?;
        } else {
            sweep.run(&missing, &progress)?;
        }
        drop(progress);
        if self.shard.is_none() {
            return finish(sweep, &self.output, command_line());
        }
        let failures = sweep.failure_count(shard);
        tell(format!(
            "the shard is done, with {failures} failed points; `beltsim merge` writes the results"
        ));
        Ok(Exit::success_if(failures == 0))
    }
}

impl Merge {
    pub fn run(self) -> Result<Exit> {
        let output = self.output.as_ref().unwrap_or(&self.folders[0]);
        let source = study_file(&self.folders[0]);
        let study = Study::read(&source)?;
        self.folders.iter().try_for_each(|folder| require_part_of(folder, &study))?;
        let mut sweep = Sweep::open(output, args::plan(&study, &outputs_in(output)?)?, false)?;
        self.folders.iter().try_for_each(|folder| sweep.import(folder))?;
        let file = claim(&sweep, output, Some(&source))?;
        finish(sweep, output, format!("beltsim sweep --study {file} -o ."))
    }
}

impl Task {
    pub fn run(self) -> Result<Exit> {
        run_task(self.folder, self.index).map(|()| Exit::Success)
    }
}

fn outputs_in(folder: &Path) -> Result<Outputs> {
    let files = RESULT_FILES.map(|name| folder.join(name));
    Outputs::new(files.iter().filter(|file| file.exists()))
}

/// Gives the file in the folder that holds the study.
fn claim(sweep: &Sweep, folder: &Path, source: Option<&Path>) -> Result<&'static str> {
    if sweep.claim(source)? {
        return Ok("study.ron");
    }
    let (kept, record) = (folder.join("study.ron"), study_file(folder));
    tell(format!("{} stays as it is; this study is in {}", kept.display(), record.display()));
    Ok("points/study.ron")
}

fn finish(sweep: Sweep, folder: &Path, command: String) -> Result<Exit> {
    if let missing @ 1.. = sweep.missing(Shard::WHOLE).len() {
        tell_error(format!(
            "{missing} points are missing, so no results were written; run the sweep again, \
             and it does only those"
        ));
        return Ok(Exit::Failure);
    }
    let results = sweep.finish(command)?;
    let files = RESULT_FILES.map(|name| format!("wrote {}", folder.join(name).display()));
    print([results.conclusions().lines(), files.into()].concat().join("\n") + "\n")?;
    Ok(report_failures(&results))
}
