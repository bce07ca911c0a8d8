//! A study that keeps its points in a folder, so that it can be resumed, split and merged.

mod folder;
mod slurm;
mod store;

pub use folder::{require_part_of, study_file};
pub use slurm::{Slurm, run_task};

use crate::files;
use crate::report::write_html;
use crate::results::Results;
use crate::study::{Plan, PointId};
use anyhow::{Error, Result, bail, ensure};
use indicatif::ProgressBar;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use store::Store;

const POINTS: &str = "points";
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

impl Sweep {
    /// Writes nothing yet. Without `overwrite`, the folder must not hold another study's results.
    pub fn open(folder: &Path, plan: Plan, overwrite: bool) -> Result<Sweep> {
        if !overwrite {
            folder::require_no_loss(folder, &plan.study)?;
        }
        folder::require_not_granted(folder, &plan.study)?;
        let store = Store::open(folder, &plan)?;
        plan.prepare(&store.missing(&plan.points()))?;
        Ok(Sweep { folder: folder.into(), plan, store })
    }

    /// Makes the folder this study's, which was read from `source`. Says whether the folder's
    /// `study.ron` now holds it.
    pub fn claim(&self, source: Option<&Path>) -> Result<bool> {
        folder::claim(&self.folder, &self.plan.study, source)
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
        self.store.import(folder, &self.plan.points())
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
