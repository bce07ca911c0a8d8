//! `beltsim specialize`.

use super::Exit;
use super::args::{PointArgs, format_of};
use super::guard::Outputs;
use super::terminal::{emit, tell_warning};
use crate::program::Format;
use crate::{Machine, Target};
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
        let output = self.output.as_deref();
        let form = self.emit.or(format_of(output)).unwrap_or(Form::Conasm);
        let format = match form {
            Form::Conasm => Format::ConAsm,
            Form::Genasm => Format::GenAsm,
            Form::Wasm => Format::Wasm,
        };
        let outputs = Outputs::of_kind(&self.output, format.kind())?;
        let (program, target) = self.point.load_without_run(&outputs)?;
        let is_too_early = match form {
            Form::Conasm => false,
            Form::Genasm => target.machine != Machine::default() || target.profile_guided,
            Form::Wasm => target != Target::default(),
        };
        if is_too_early {
            tell_warning(format!("{} is the same for every machine and schedule", format.kind()));
        }
        let bytes = match form {
            Form::Conasm => conasm::print(program.specialize(&target)?.module()).into_bytes(),
            Form::Genasm => genasm::print(&*program.optimized(&target.options)?).into_bytes(),
            Form::Wasm => program.wasm().context("a text program has no binary module")?.into(),
        };
        emit(output, |out| Ok(out.write_all(&bytes)?))?;
        Ok(Exit::Success)
    }
}
