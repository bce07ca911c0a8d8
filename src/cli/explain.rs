//! `beltsim explain`.

use super::args::{OneProgram, RunArgs, TargetArgs, cycle_range, positive};
use super::guard::Outputs;
use super::terminal::{emit, print, progress_bar, tell};
use super::{Exit, command_line};
use crate::explain::Question;
use crate::{Clock, MachineSpec};
use anyhow::{Result, ensure};
use std::ops::Range;
use std::path::PathBuf;

/// Say where a program's cycles go and what would help, on one machine or on two side by side
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  beltsim explain fft
  beltsim explain saturation -m tin --ideal -o belt.html
  beltsim explain prog.c -m silver -m vliw -o prog.html -- 1000")]
pub struct Explain {
    /// A preset or a RON file. Name two to set them side by side
    #[arg(short, long = "machine", value_name = "MACHINE", default_value = "silver")]
    #[arg(help_heading = "Machine")]
    machines: Vec<MachineSpec>,
    /// Write a page with every hot schedule and a belt to step through
    #[arg(short, long, value_name = "FILE.html")]
    output: Option<PathBuf>,
    /// The cycles that the page's belt shows [default: from the first visit to the hottest block]
    #[arg(long, value_name = "FIRST..LAST", value_parser = cycle_range, requires = "output")]
    cycles: Option<Range<u64>>,
    /// The cycles of each step in the page's chart over time [default: a hundredth of the run]
    #[arg(long, value_name = "N", value_parser = positive, requires = "output")]
    intervals: Option<u64>,
    /// Run the program once, and not again for each change to the machine
    #[arg(long)]
    no_what_ifs: bool,
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    program: OneProgram,
    #[command(flatten)]
    simulation: RunArgs,
}

impl Explain {
    pub fn run(self) -> Result<Exit> {
        ensure!(self.machines.len() <= 2, "explain takes one machine or two; `compare` takes more");
        let outputs = Outputs::new(&self.output)?;
        let (mut program, targets) = self.target.load(&self.program, &self.machines, &outputs)?;
        let targets =
            self.machines.iter().map(|spec| self.target.name_of(spec)).zip(targets).collect();
        program.inherit_stdin();
        let question = Question {
            targets,
            program: &program,
            options: self.simulation.options(&program, Clock::Work)?,
            intervals: self.intervals,
            what_ifs: !self.no_what_ifs,
            viewer: self.output.is_some(),
            cycles: self.cycles,
            command: command_line(),
        };
        let explanation = question.answer(&progress_bar())?;
        match &self.output {
            Some(file) => {
                emit(Some(file), |out| Ok(explanation.write_html(out)?))?;
                explanation.notes().iter().for_each(tell);
                tell(format!("wrote {}", file.display()));
            }
            None => print(explanation.text())?,
        }
        Ok(explanation.stop().map_or(Exit::Success, Exit::of_stop))
    }
}
