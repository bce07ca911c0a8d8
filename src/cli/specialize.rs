//! `beltsim specialize`.

use super::Exit;
use super::args::PointArgs;
use super::terminal::emit_text;
use anyhow::Result;
use beltsim_machine::conasm;
use beltsim_specializer::genasm;
use std::path::PathBuf;

/// Print a program as it is scheduled for a machine
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  beltsim specialize saturation -m tin
  beltsim specialize prog.c --emit genasm -o prog.genasm")]
pub struct Specialize {
    /// Which form to print
    #[arg(long, value_enum, default_value = "conasm", ignore_case = true)]
    emit: Form,
    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    point: PointArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Form {
    /// The schedule
    Conasm,
    /// The optimised SSA, which is the same for every machine
    Genasm,
}

impl Specialize {
    pub fn run(self) -> Result<Exit> {
        let (program, target) = self.point.load()?;
        let text = match self.emit {
            Form::Conasm => conasm::print(program.specialize(&target)?.module()),
            Form::Genasm => genasm::print(&*program.optimized(&target.options)?),
        };
        emit_text(self.output.as_deref(), &text)?;
        Ok(Exit::Success)
    }
}
