//! `beltsim specialize`.

use super::Exit;
use super::args::{PointArgs, format_of};
use super::guard::Outputs;
use super::terminal::{emit, emit_text, tell_warning};
use crate::program::Format;
use crate::{Machine, Target};
use anyhow::{Context, Result};
use beltsim_machine::conasm;
use beltsim_specializer::{Pass, genasm};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use std::path::PathBuf;
use strum::VariantNames;

/// Print a program as it is scheduled for a machine
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  beltsim specialize saturation -m tin
  beltsim specialize prog.c --emit genasm -o prog.genasm
  beltsim specialize prog.c --dump-after if-convert
  beltsim specialize src/*.c -o prog.wasm")]
pub struct Specialize {
    /// Which form to print [default: by the extension of the file, or else conasm]
    #[arg(long, value_enum, ignore_case = true)]
    emit: Option<Form>,
    /// Print each function as this pass of the specializer leaves it
    #[arg(long, value_name = "PASS", conflicts_with = "emit", ignore_case = true,
 value_parser = PossibleValuesParser::new(Pass::VARIANTS).try_map(|name| name.parse::<Pass>()))]
    dump_after: Option<Pass>,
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
        if let Some(pass) = self.dump_after {
            let (program, target) = self.point.load_without_run(&Outputs::new(&self.output)?)?;
            return emit_text(output, &program.dump_after(pass, &target)?).map(|()| Exit::Success);
        }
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
