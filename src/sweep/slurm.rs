//! Runs the missing points of a sweep as a Slurm job array.
//!
//! The tasks need nothing but the sweep's folder, which gets the compiled programs, the resolved
//! machines and a copy of beltsim. No name or argument of the user's is part of the batch script.

use super::store::{self, Store};
use super::{Shard, Sweep};
use crate::files;
use crate::results::Variant;
use crate::study::{Plan, PointId, Study};
use anyhow::{Context, Result, bail, ensure};
use indicatif::ProgressBar;
use serde::{Deserialize, Serialize};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::{Duration, Instant};

const FOLDER: &str = "slurm";
const INPUTS: &str = "inputs";
const JOB_FILE: &str = "job.json";
const JOB_ID_FILE: &str = "job-id";
/// A task uses all the processors that it was given, which under `--exclusive` is the whole node.
const SCRIPT: &str = r#"#!/bin/sh
exec "$1/slurm/inputs/beltsim" --jobs "${SLURM_CPUS_ON_NODE:-1}" task "$1" "$SLURM_ARRAY_TASK_ID"
"#;
/// The starts of the variables that filter or reformat what Slurm's commands print, or make
/// `sbatch` wait. The others, such as `SBATCH_ACCOUNT`, say how the user wants jobs run.
const DISTURBING: [&str; 5] = ["SQUEUE_", "SCONTROL_", "SLURM_JSON", "SLURM_YAML", "SBATCH_WAIT"];
/// Options of `sbatch` that would replace the array or its script, or hide the job's number.
const RESERVED: [&str; 8] =
    ["--array", "-a", "--wrap", "--wait", "-W", "--quiet", "-Q", "--test-only"];
/// A job in any other state, such as `SUSPENDED` or `REQUEUE_HOLD`, may yet run.
const ENDED: [&str; 9] = [
    "BOOT_FAIL",
    "CANCELLED",
    "COMPLETED",
    "DEADLINE",
    "FAILED",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "PREEMPTED",
    "TIMEOUT",
];
/// It takes this many submissions in a row that finish nothing to give up.
const FRUITLESS_ROUNDS: usize = 2;
/// How long the controller may fail to answer.
const PATIENCE: Duration = Duration::from_secs(300);

pub struct Slurm<'a> {
    pub sbatch_args: &'a [String],
    pub max_tasks: usize,
    /// Takes what the user should hear about.
    pub tell: &'a dyn Fn(&str),
}

#[derive(Serialize, Deserialize)]
struct Job {
    study: Study,
    variants: Vec<Variant>,
    tasks: Vec<Vec<PointId>>,
}

impl Slurm<'_> {
    /// Submits and waits until no point is missing, or until submitting again does not help.
    pub fn run(&self, sweep: &mut Sweep, progress: &ProgressBar) -> Result<()> {
        for option in self.sbatch_args {
            let name =
                if option.starts_with("--") { option.split('=').next() } else { option.get(..2) };
            ensure!(!RESERVED.map(Some).contains(&name), "a sweep cannot pass {option} to sbatch");
        }
        let folder = sweep.folder.canonicalize()?.join(FOLDER);
        let id_file = folder.join(JOB_ID_FILE);
        progress.set_length(sweep.missing(Shard::WHOLE).len() as u64);
        if let Ok(id) = fs::read_to_string(&id_file) {
            (self.tell)(&format!("waiting for job {id}, which an earlier run submitted"));
            wait(&id, sweep, progress)?;
        }
        let mut fruitless = 0;
        while fruitless < FRUITLESS_ROUNDS {
            let missing = sweep.missing(Shard::WHOLE);
            if missing.is_empty() {
                break;
            }
            let tasks = missing.len().min(self.max_tasks).min(array_limit()?);
            write_job(sweep, &missing, tasks, &folder.join(INPUTS))?;
            let id = self.submit(tasks, &folder)?;
            files::write(&id_file, &id)?;
            (self.tell)(&format!("submitted job {id}: {} points in {tasks} tasks", missing.len()));
            wait(&id, sweep, progress)?;
            let finished_some = sweep.missing(Shard::WHOLE).len() < missing.len();
            fruitless = if finished_some { 0 } else { fruitless + 1 };
        }
        if fruitless > 0 {
            (self.tell)(&format!("the tasks finish no points; see {}/*.log", folder.display()));
        }
        if id_file.exists() {
            fs::remove_file(id_file)?;
            fs::remove_dir_all(folder.join(INPUTS))?;
        }
        Ok(())
    }

    fn submit(&self, tasks: usize, folder: &Path) -> Result<String> {
        let script = folder.join("task.sh");
        files::write(&script, SCRIPT)?;
        let logs = folder.to_string_lossy().replace('%', "%%");
        let mut sbatch = Command::new("sbatch");
        sbatch.arg("--job-name=beltsim").arg(format!("--output={logs}/%A_%a.log"));
        sbatch.args(self.sbatch_args).arg("--parsable").arg(format!("--array=0-{}", tasks - 1));
        let answer = stdout(sbatch.arg(script).arg(files::folder_of(folder)))?;
        let id = answer.lines().last().unwrap_or_default().trim();
        ensure!(id.starts_with(|c: char| c.is_ascii_digit()), "sbatch named no job: {answer}");
        Ok(id.into())
    }
}

fn write_job(sweep: &Sweep, missing: &[PointId], tasks: usize, inputs: &Path) -> Result<()> {
    files::create_folder(inputs)?;
    fs::copy(store::executable()?, inputs.join("beltsim"))
        .with_context(|| format!("cannot copy beltsim to {}", inputs.display()))?;
    let programs = sweep.plan.programs.iter().enumerate();
    let programs = programs.map(|(index, program)| program.save(&inputs.join(index.to_string())));
    let job = Job {
        study: Study { programs: programs.collect::<Result<_>>()?, ..sweep.plan.study.clone() },
        variants: sweep.plan.variants.clone(),
        tasks: (0..tasks).map(|index| Shard { index, count: tasks }.of(missing)).collect(),
    };
    files::write_with(&inputs.join(JOB_FILE), |out| Ok(serde_json::to_writer(out, &job)?))
}

/// What one task of the array does.
pub fn run_task(folder: PathBuf, task: usize) -> Result<()> {
    let file = folder.join(FOLDER).join(INPUTS).join(JOB_FILE);
    let job = fs::read(&file).with_context(|| format!("cannot read {}", file.display()))?;
    let job: Job = serde_json::from_slice(&job)?;
    let plan = Plan::with_variants(&job.study, job.variants)?;
    let store = Store::open(&folder, &plan)?;
    // A task that Slurm has requeued finds some of its points done.
    let missing = store.missing(job.tasks.get(task).context("the job has no such task")?);
    Sweep { folder, plan, store }.run(&missing, &ProgressBar::hidden())
}

/// Asks ever less often, to spare the controller.
fn wait(id: &str, sweep: &mut Sweep, progress: &ProgressBar) -> Result<()> {
    let (started, mut answered) = (Instant::now(), Instant::now());
    loop {
        let queued = is_queued(id);
        sweep.store.refresh()?;
        let missing = sweep.missing(Shard::WHOLE).len() as u64;
        progress.set_position(progress.length().unwrap_or(0).saturating_sub(missing));
        match queued {
            Ok(false) => return Ok(()),
            Ok(true) => answered = Instant::now(),
            Err(error) if answered.elapsed() > PATIENCE => return Err(error),
            Err(_) => {}
        }
        let pause = started.elapsed() / 10;
        std::thread::sleep(pause.clamp(Duration::from_millis(200), Duration::from_secs(30)));
    }
}

/// The id is as `sbatch --parsable` prints it: a number, then `;CLUSTER` if there are several.
fn is_queued(id: &str) -> Result<bool> {
    let (number, cluster) = id.split_once(';').map_or((id, None), |(id, name)| (id, Some(name)));
    let mut squeue = Command::new("squeue");
    // By default it leaves out hidden partitions, and some states.
    squeue.args(["--noheader", "--all", "--states=all", "--format=%F %T"]);
    squeue.arg(format!("--jobs={number}"));
    squeue.args(cluster.map(|cluster| format!("--clusters={cluster}")));
    match stdout(&mut squeue) {
        Ok(jobs) => Ok(jobs.lines().map(str::split_whitespace).any(|mut words| {
            words.next() == Some(number) && words.next().is_none_or(|state| !ENDED.contains(&state))
        })),
        // The controller forgets a job soon after its end.
        Err(error) if error.to_string().contains("Invalid job id") => Ok(false),
        Err(error) => Err(error),
    }
}

fn array_limit() -> Result<usize> {
    let config = stdout(Command::new("scontrol").args(["show", "config"]))?;
    let limit = parse_array_limit(&config);
    ensure!(limit > 0, "this cluster allows no job arrays; submit jobs that use --shard instead");
    Ok(limit)
}

fn parse_array_limit(config: &str) -> usize {
    let limit = |name| {
        let (_, rest) = config.split_once(name)?;
        let value = rest.trim_start().strip_prefix('=')?.trim_start();
        value.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    };
    ["MaxArraySize", "max_array_tasks"].into_iter().filter_map(limit).min().unwrap_or(usize::MAX)
}

fn stdout(command: &mut Command) -> Result<String> {
    let name = command.get_program().display().to_string();
    for (variable, _) in std::env::vars_os() {
        if DISTURBING.iter().any(|start| variable.to_string_lossy().starts_with(start)) {
            command.env_remove(variable);
        }
    }
    let Output { status, stdout, stderr } = command.output().with_context(|| {
        format!("cannot run {name}; --slurm needs a host from which Slurm jobs can be submitted")
    })?;
    if !status.success() {
        bail!("{name} failed: {}", String::from_utf8_lossy(&stderr).trim());
    }
    Ok(String::from_utf8_lossy(&stdout).into())
}

#[test]
fn the_lower_of_the_two_array_limits_holds() {
    let size = "MaxArraySize            = 1001\nMaxJobCount             = 10000\n";
    assert_eq!(parse_array_limit(size), 1001);
    let tasks = "SchedulerParameters     = defer,max_array_tasks=50,sched_interval=1\n";
    assert_eq!(parse_array_limit(&format!("{size}{tasks}")), 50);
}
