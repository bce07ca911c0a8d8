//! A study that keeps its points in a folder, so that it can be resumed, split and merged.

mod slurm;
mod store;

pub use slurm::{Slurm, run_task};

use crate::files;
use crate::report::write_html;
use crate::results::Results;
use crate::study::{Axis, Plan, PointId, Study};
use anyhow::{Error, Result, bail, ensure};
use indicatif::ProgressBar;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use store::Store;

const STUDY_FILE: &str = "study.ron";
const CSV_FILE: &str = "results.csv";
const JSON_FILE: &str = "results.json";
const REPORT_FILE: &str = "report.html";
pub const RESULT_FILES: [&str; 3] = [CSV_FILE, JSON_FILE, REPORT_FILE];

pub struct Sweep {
    folder: PathBuf,
    plan: Plan,
    store: Store,
}

/// One of `count` equal parts of a sweep.
#[derive(Clone, Copy, Debug)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl FromStr for Shard {
    type Err = Error;

    /// Shard N is shard 0, so a scheduler may count its tasks from 0 or from 1.
    fn from_str(text: &str) -> Result<Shard> {
        let numbers =
            text.split_once('/').map(|(index, count)| (index.parse::<usize>(), count.parse()));
        match numbers {
            Some((Ok(index), Ok(count @ 1..))) if index <= count => {
                Ok(Shard { index: index % count, count })
            }
            _ => bail!("expected I/N with I from 1 to N, as in 2/8"),
        }
    }
}

impl Shard {
    pub const WHOLE: Shard = Shard { index: 0, count: 1 };

    /// Dealt in turn, so that every shard has its share of the slow programs.
    fn of(self, points: &[PointId]) -> Vec<PointId> {
        points.iter().copied().skip(self.index).step_by(self.count).collect()
    }
}

pub fn study_of(folder: &Path) -> Result<Study> {
    Study::read(&folder.join(STUDY_FILE))
}

impl Sweep {
    /// Makes the folder this study's. Without `overwrite`, it must not hold another's results.
    pub fn open(folder: &Path, study: &Study, overwrite: bool) -> Result<Sweep> {
        if !overwrite {
            require_same_study(folder, study)?;
        }
        require_not_granted(folder, study)?;
        let plan = Plan::new(study)?;
        let store = Store::open(folder, &plan)?;
        plan.prepare(&store.missing(&plan.points()))?;
        files::create_folder(folder)?;
        let file = folder.join(STUDY_FILE);
        // A study that is run from this very file keeps its comments.
        if !Study::read(&file).is_ok_and(|old| old.stored_in(&file) == study.stored_in(&file)) {
            study.write(&file)?;
        }
        Ok(Sweep { folder: folder.into(), plan, store })
    }

    pub fn point_count(&self, shard: Shard) -> usize {
        shard.of(&self.plan.points()).len()
    }

    pub fn failure_count(&self, shard: Shard) -> usize {
        let finished = shard.of(&self.plan.points()).into_iter().filter_map(|p| self.store.get(p));
        finished.filter(|outcome| outcome.succeeded().is_none()).count()
    }

    pub fn missing(&self, shard: Shard) -> Vec<PointId> {
        self.store.missing(&shard.of(&self.plan.points()))
    }

    pub fn run(&mut self, points: &[PointId], progress: &ProgressBar) -> Result<()> {
        self.plan.run(points, progress, |point, outcome, _| self.store.put(point, &outcome))?;
        self.store.refresh()
    }

    /// Takes over the points that shards saved in another folder.
    pub fn import(&mut self, folder: &Path) -> Result<()> {
        study_of(folder)?;
        self.store.import(folder)
    }

    /// Writes the results, once no point is missing.
    pub fn finish(self, command: String) -> Result<Results> {
        ensure!(self.missing(Shard::WHOLE).is_empty(), "some points have yet to run");
        let saved = |point| self.store.get(point).expect("none is missing").clone();
        let outcomes = self.plan.points().into_iter().map(saved);
        let results = Results { command, ..Results::new(&self.plan, outcomes) };
        drop((self.store, self.plan));
        files::write_with(&self.folder.join(CSV_FILE), |out| results.write_csv(out))?;
        files::write_with(&self.folder.join(JSON_FILE), |out| results.write_json(out))?;
        files::write_with(&self.folder.join(REPORT_FILE), |out| Ok(write_html(&results, out)?))?;
        Ok(results)
    }
}

/// The results would change the input of the points that come after them.
fn require_not_granted(folder: &Path, study: &Study) -> Result<()> {
    let absolute = std::path::absolute(folder)?;
    let existing = absolute.ancestors().find_map(|path| path.canonicalize().ok());
    for grant in study.programs.iter().flat_map(|program| &program.dirs) {
        if let (Some(existing), Ok(granted)) = (&existing, grant.host.canonicalize())
            && existing.starts_with(granted)
        {
            let (folder, granted) = (folder.display(), grant.host.display());
            bail!("{folder} lies in {granted}, which a program reads; write the results elsewhere");
        }
    }
    Ok(())
}

fn require_same_study(folder: &Path, new: &Study) -> Result<()> {
    let file = folder.join(STUDY_FILE);
    let difference = if file.exists() {
        match Study::read(&file) {
            Ok(old) => lost(&old.stored_in(&file), &new.stored_in(&file)),
            Err(error) => Some(format!("{error:#}")),
        }
    } else {
        let present = RESULT_FILES.into_iter().find(|name| folder.join(name).exists());
        present.map(|name| format!("it has a {name} and no {STUDY_FILE}"))
    };
    let Some(difference) = difference else { return Ok(()) };
    bail!(
        "{} holds a different study: {difference}\nhelp: choose another folder, or add \
         --overwrite, which replaces the results and still reuses the finished points",
        folder.display()
    )
}

/// What the old study's results have that the new one's would not. A wider study loses nothing.
fn lost(old: &Study, new: &Study) -> Option<String> {
    let (programs, machines) = (new.programs_or_suite(), new.machines_or_default());
    if let Some(program) = old.programs_or_suite().iter().find(|old| !programs.contains(old)) {
        return Some(format!("the program `{}` is gone or has other options", program.name));
    }
    if let Some(machine) = old.machines_or_default().iter().find(|old| !machines.contains(old)) {
        return Some(format!("the machine `{}` is gone", machine.name()));
    }
    let widens = |old: &Axis, new: &Axis| {
        old.key == new.key && old.values.iter().all(|value| new.values.contains(value))
    };
    if let Some(axis) = old.vary.iter().find(|old| !new.vary.iter().any(|new| widens(old, new))) {
        return Some(format!("it varies {axis}"));
    }
    if old.vary.len() != new.vary.len() {
        return Some("it has fewer axes".into());
    }
    let same_options = old.set == new.set && old.run_options() == new.run_options();
    (!same_options).then(|| "it has other options".into())
}
