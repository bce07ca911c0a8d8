//! `beltsim specialize`.

use super::Exit;
use super::args::{PointArgs, format_of};
use super::terminal::emit;
use anyhow::{Context, Result};
use beltsim_machine::conasm;
use beltsim_specializer::genasm;
use std::path::PathBuf;

/// Print a program as it is scheduled for a machine
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  beltsim specialize saturation -m tin
  beltsim specialize prog.c --emit genasm -o prog.genasm
  beltsim specialize src/*.c -o prog.wasm")]
pub struct Specialize {
    /// Which form to print [default: by the extension of the file, or else conasm]
    #[arg(long, value_enum, ignore_case = true)]
    emit: Option<Form>,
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
    /// The module that clang built, which runs without compiling again
    Wasm,
}

impl Specialize {
    pub fn run(self) -> Result<Exit> {
        let (program, target) = self.point.load()?;
        let output = self.output.as_deref();
        let bytes = match self.emit.or(format_of(output)).unwrap_or(Form::Conasm) {
            Form::Conasm => conasm::print(program.specialize(&target)?.module()).into_bytes(),
            Form::Genasm => genasm::print(&*program.optimized(&target.options)?).into_bytes(),
            Form::Wasm => program.wasm().context("a text program has no binary module")?.into(),
        };
        emit(output, |out| Ok(out.write_all(&bytes)?))?;
        Ok(Exit::Success)
    }
}
