//! `beltsim compare`.

use super::args::{StudyArgs, format_of};
use super::guard::Outputs;
use super::terminal::{emit, progress_bar, report_failures};
use super::{Exit, command_line};
use crate::results::Style;
use crate::{Results, report};
use anyhow::Result;
use std::path::PathBuf;

const BELT_PRESETS: [&str; 4] = ["tin", "copper", "silver", "gold"];

/// Run programs on several machines, and print a table [default machines: the four belt presets]
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  beltsim compare
  beltsim compare prog.c -m silver -m silver:belt=32 -m vliw -o report.html
  beltsim compare prog.c by-hand.conasm -m gold --same-result")]
pub struct Compare {
    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// What to write [default: by the extension of the file, or else text]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Format>,
    #[command(flatten)]
    study: StudyArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    #[value(alias = "md")]
    Markdown,
    Csv,
    Json,
    #[value(alias = "htm")]
    Html,
}

impl Compare {
    pub fn run(self) -> Result<Exit> {
        let outputs = Outputs::new(&self.output)?;
        let mut study = self.study.study()?;
        if study.machines.is_empty() && self.study.file().is_none() {
            study.machines = BELT_PRESETS.into_iter().map(str::parse).collect::<Result<_, _>>()?;
        }
        let plan = self.study.plan(&study, &outputs)?;
        plan.require_possible()?;
        let results = Results { command: command_line(), ..plan.run_all(&progress_bar())? };

        let output = self.output.as_deref();
        emit(output, |out| match self.format.or(format_of(output)).unwrap_or(Format::Text) {
            Format::Text => Ok(out.write_all(results.tables(Style::Text).as_bytes())?),
            Format::Markdown => Ok(out.write_all(results.tables(Style::Markdown).as_bytes())?),
            Format::Csv => results.write_csv(out),
            Format::Json => results.write_json(out),
            Format::Html => Ok(report::write_html(&results, out)?),
        })?;
        Ok(report_failures(&results))
    }
}
