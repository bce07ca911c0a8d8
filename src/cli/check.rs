//! `beltsim check`.

use super::guard::Outputs;
use super::terminal::{BAD, GOOD, WARN, emit_text, print, progress_bar};
use super::{Exit, args};
use crate::Totals;
use crate::baseline::{Baseline, Check, Rules, Tolerances};
use anyhow::Result;
use std::fmt::Write;
use std::path::PathBuf;

/// Run a baseline's cases again, and fail if a count or a result has changed
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  beltsim check cycles.ron
  beltsim check cycles.ron --tolerance 5% --tolerance cycles=0.5% --junit report.xml
  beltsim check cycles.ron --metric cycles --accept-improvements")]
pub struct CheckCommand {
    /// A file that `bless` wrote
    baseline: PathBuf,
    /// Let every metric, or the one named, move this far either way
    #[arg(long, value_name = "[METRIC=]AMOUNT[%]")]
    tolerance: Vec<Tolerances>,
    /// Check only these metrics, such as cycles, spills or stalls.load [default: all]
    #[arg(long, value_name = "METRIC", value_delimiter = ',')]
    metric: Vec<String>,
    /// Let a count fall by any amount
    #[arg(long)]
    accept_improvements: bool,
    /// Write the verdicts as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write the verdicts as Markdown
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
}

impl CheckCommand {
    pub fn run(self) -> Result<Exit> {
        let rules = Rules {
            metrics: self.metric.iter().map(|metric| metric.to_lowercase()).collect(),
            tolerances: self.tolerance.into_iter().flat_map(|list| list.0).collect(),
            accept_improvements: self.accept_improvements,
        };
        rules.validate(&Totals::names())?;
        let outputs = Outputs::new(self.junit.iter().chain(&self.markdown))?;
        outputs.spare([&self.baseline])?;
        let before = Baseline::read(&self.baseline)?;
        let plan = args::plan(&before.study, &outputs)?;
        let before = before.with_names_of(&plan);
        let (now, results) = Baseline::measure(&plan, &progress_bar())?;
        let check = Check::new(&before, &now, &results, &rules);

        if let Some(file) = &self.junit {
            emit_text(Some(file), &check.to_junit())?;
        }
        if let Some(file) = &self.markdown {
            emit_text(Some(file), &check.to_markdown())?;
        }
        let mut text = String::new();
        for case in check.changed() {
            let (style, word) = if case.failed { (BAD, "FAILED") } else { (WARN, "moved") };
            writeln!(text, "{style}{word}{style:#} {}", case.name)?;
            case.details().iter().try_for_each(|line| writeln!(text, "  {line}"))?;
        }
        let passed = check.failures() == 0;
        let style = if passed { GOOD } else { BAD };
        writeln!(text, "{style}{}{style:#}", check.summary())?;
        if !passed {
            writeln!(text, "If that is intended: beltsim bless {}", self.baseline.display())?;
        }
        print(text)?;
        Ok(Exit::success_if(passed))
    }
}
