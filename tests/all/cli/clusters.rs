//! `sweep --slurm`, against the Slurm that `.ci/slurm` starts. It has two processors, and allows
//! four tasks in an array. No other cluster is ever used.

use super::sweeps::GRID;
use super::{SQUARES, programs};
use crate::support::{Ran, Scratch};
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

fn on_cluster(mut command: Command) -> Command {
    command
        .env("SLURM_CONF", std::env::var_os("BELTSIM_SLURM_CONF").expect("it names the cluster"));
    command
}

fn slurm(tool: &str, args: &[&str]) {
    Ran::from(on_cluster(Command::new(tool)).args(args)).exits(0);
}

/// Starts a sweep whose jobs wait for `scontrol release`, and gives the lines that it says.
fn start_held(scratch: &Scratch) -> (Child, impl Iterator<Item = String> + use<>) {
    let sweep = scratch.command(&format!("sweep {GRID} -o out --slurm --sbatch=--hold"));
    // Each of these would hide the job from a sweep that let them through.
    let disturbing = [
        ("SQUEUE_STATES", "CD"),
        ("SQUEUE_NAMES", "other"),
        ("SQUEUE_FORMAT2", "name"),
        ("SBATCH_WAIT", "1"),
    ];
    let mut child = on_cluster(sweep)
        .envs(disturbing)
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    (child, lines.skip(1))
}

/// The job's number and the rest, from `submitted job 7: 32 points in 4 tasks`.
fn submission(line: Option<String>) -> (String, String) {
    let line = line.unwrap();
    let parts = line.strip_prefix("submitted job ").and_then(|rest| rest.split_once(": "));
    parts.map(|(job, size)| (job.into(), size.into())).unwrap_or_else(|| panic!("{line}"))
}

fn assert_same_as_local(scratch: &Scratch) {
    scratch.beltsim(&format!("sweep {GRID} -o local")).exits(0);
    assert_eq!(scratch.read("out/results.csv"), scratch.read("local/results.csv"));
}

#[test]
#[ignore = "needs the cluster of .ci/slurm"]
fn only_the_points_of_a_cancelled_task_are_submitted_again() {
    let scratch = programs();
    let (mut sweep, mut lines) = start_held(&scratch);
    let (job, size) = submission(lines.next());
    assert_eq!(size, "32 points in 4 tasks");
    slurm("scancel", &[&format!("{job}_2")]);
    slurm("scontrol", &["release", &job]);
    let (job, size) = submission(lines.next());
    assert_eq!(size, "8 points in 4 tasks");
    slurm("scontrol", &["release", &job]);
    assert!(sweep.wait().unwrap().success());
    assert_same_as_local(&scratch);
}

#[test]
#[ignore = "needs the cluster of .ci/slurm"]
fn a_sweep_that_was_killed_waits_for_its_job_instead_of_submitting_another() {
    let scratch = programs();
    let (mut sweep, mut lines) = start_held(&scratch);
    let (job, _) = submission(lines.next());
    sweep.kill().unwrap();
    sweep.wait().unwrap();
    let (mut sweep, mut lines) = start_held(&scratch);
    assert!(lines.next().unwrap().starts_with(&format!("waiting for job {job},")));
    slurm("scontrol", &["release", &job]);
    assert_eq!(lines.next(), None);
    assert!(sweep.wait().unwrap().success());
    assert_same_as_local(&scratch);
}

#[test]
#[ignore = "needs the cluster of .ci/slurm"]
fn odd_names_stay_text_and_sbatch_gets_the_users_options() {
    let scratch = Scratch::new();
    let (program, folder) = ("=a '$(touch ran)' <\"b\">.wat", "out 100%j '$(touch ran)'");
    scratch.file(program, SQUARES);
    let mut sweep = on_cluster(scratch.command("sweep --slurm"));
    Ran::from(sweep.args([program, "-o", folder])).exits(0).says("1 points in 1 tasks");
    let rows = scratch.csv(&format!("{folder}/results.csv"));
    assert_eq!((&*rows[0]["program"], &*rows[0]["status"]), ("'=a '$(touch ran)' <\"b\">", "ok"));
    assert!(!scratch.path("ran").exists());

    let refused = sweep.args(["--vary=belt=5", "--overwrite", "--sbatch=--partition=absent"]);
    Ran::from(refused).exits(2).says("invalid partition");
}

#[test]
#[ignore = "needs the cluster of .ci/slurm"]
fn an_exclusive_task_uses_the_whole_node() {
    let scratch = programs();
    let mut sweep = on_cluster(scratch.command("sweep squares.wat -o out --slurm"));
    Ran::from(&mut sweep).exits(0);
    // The same script again, with a beltsim that only says how many jobs it was asked for.
    scratch.file("fake/slurm/inputs/beltsim", "#!/bin/sh\necho $1 $2");
    scratch.shell("chmod +x fake/slurm/inputs/beltsim").exits(0);
    let [script, fake, log] =
        ["out/slurm/task.sh", "fake", "log"].map(|name| scratch.path(name).display().to_string());
    slurm("sbatch", &["--wait", "--exclusive", "--output", &log, &script, &fake]);
    assert_eq!(scratch.read("log"), "--jobs 2\n");
    Ran::from(sweep.arg("--sbatch=--array=1-2")).exits(2).says("cannot pass --array");
}
