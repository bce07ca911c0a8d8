//! `beltsim bless`.

use super::Exit;
use super::args::{self, StudyArgs};
use super::guard::{self, Outputs};
use super::terminal::{print, progress_bar, report_failures, tell};
use crate::baseline::{Baseline, Check, Rules};
use anyhow::{Context, Result};
use std::path::PathBuf;

/// Record counts and results in a baseline, for `check`. With only the file named, refresh it
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  beltsim bless cycles.ron prog.c -m tin -m gold
  beltsim bless cycles.ron")]
pub struct Bless {
    /// The RON file to write
    baseline: PathBuf,
    #[command(flatten)]
    study: StudyArgs,
}

impl Bless {
    pub fn run(self) -> Result<Exit> {
        let outputs = Outputs::of_kind([&self.baseline], guard::OTHER_RON)?;
        let file = self.baseline.display();
        let has_contents = self.baseline.metadata().is_ok_and(|file| file.len() > 0);
        let old = has_contents.then(|| Baseline::read(&self.baseline)).transpose();
        let old = old.with_context(|| format!("{file} is not a baseline, so it stays as it is"))?;
        let plan = match &old {
            Some(old) if self.study == StudyArgs::default() => args::plan(&old.study, &outputs)?,
            _ => self.study.plan(&self.study.study()?, &outputs)?,
        };
        let old = old.map(|old| old.with_names_of(&plan));
        plan.require_possible()?;
        let (new, results) = Baseline::measure(&plan, &progress_bar())?;
        if let failure @ Exit::Failure = report_failures(&results) {
            tell(format!("{file} was not written"));
            return Ok(failure);
        }
        let changed = old.map(|old| Check::new(&old, &new, &results, &Rules::default()).failures());
        new.write(&self.baseline)?;
        let changed = changed.map(|count| format!("; {count} changed, came or went"));
        print(format!(
            "wrote {} cases to {file}{}\n",
            results.points.len(),
            changed.unwrap_or_default()
        ))?;
        Ok(Exit::Success)
    }
}
