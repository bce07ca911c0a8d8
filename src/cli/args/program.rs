//! The options that say how a program is built and called.

use super::{count, positive};
use crate::cli::guard::Outputs;
use crate::cli::terminal::tell_warnings_of;
use crate::program::{is_source, takes_macros};
use crate::{Grant, Program, ProgramSpec, Training};
use anyhow::{Context, Result, ensure};
use clap::Args;
use std::path::PathBuf;

#[derive(Args)]
pub struct OneProgram {
    /// A bundled workload, or a .c, .cpp, .ll, .wasm, .wat, .genasm or .conasm file. Several C
    /// files make one program
    #[arg(required = true, value_name = "PROGRAM")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    options: ProgramArgs,
}

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "Program")]
pub struct ProgramArgs {
    /// Call this function with the ARGs as its parameters, instead of _start or main
    #[arg(long, value_name = "FUNCTION")]
    entry: Option<String>,
    /// Count only this function and its callees, or this region; the rest is warm-up. Repeat it to count several
    #[arg(long, value_name = "FUNCTION")]
    measure: Vec<String>,
    /// Count only after this many WebAssembly operators
    #[arg(long, value_name = "N", value_parser = count)]
    skip: Option<u64>,
    /// Stop successfully once this many operators have been counted
    #[arg(long, value_name = "N", value_parser = positive)]
    count: Option<u64>,
    /// Guide the schedule by a run with these arguments instead, as in --train-args 'small.txt 10'
    #[arg(long, value_name = "ARGS", allow_hyphen_values = true)]
    train_args: Option<String>,
    /// Guide the schedule by a run with this standard input instead
    #[arg(long, value_name = "FILE")]
    train_stdin: Option<PathBuf>,
    /// The program's standard input
    #[arg(long, value_name = "FILE")]
    stdin: Option<PathBuf>,
    /// Let the program read this folder, under the same path or under the path GUEST
    #[arg(long = "dir", value_name = "DIR[::GUEST]")]
    dirs: Vec<Grant>,
    /// Set a variable in the program's environment, which is otherwise empty
    #[arg(long, value_name = "NAME=VALUE")]
    env: Vec<String>,
    /// Make an undefined function opaque: it takes no cycles, and returns a deterministic value
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    opaque: Vec<String>,
    /// Compile and link this C file with each C program
    #[arg(long, value_name = "FILE", help_heading = "Compiling C")]
    link: Vec<PathBuf>,
    /// Search this folder for headers
    #[arg(short = 'I', long = "include", value_name = "DIR", help_heading = "Compiling C")]
    includes: Vec<PathBuf>,
    /// Define a macro
    #[arg(short = 'D', long = "define", value_name = "NAME[=VALUE]", help_heading = "Compiling C")]
    defines: Vec<String>,
    /// The clang to run [default: $BELTSIM_CC, or clang]
    #[arg(long, value_name = "CLANG", help_heading = "Compiling C")]
    cc: Option<String>,
    /// Flags for clang, after the default -O2, as in --cflags '-O3 -std=c99'
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true, help_heading = "Compiling C")]
    cflags: Vec<String>,
    /// The program's command line, or the parameters of --entry
    #[arg(last = true, value_name = "ARG", help_heading = "Arguments")]
    args: Vec<String>,
}

impl OneProgram {
    pub fn is_trained(&self) -> bool {
        self.options.is_trained()
    }

    pub fn load(&self, outputs: &Outputs) -> Result<Program> {
        let mut spec = ProgramSpec::new(&self.files[0]);
        if let [_, more @ ..] = &self.files[..]
            && !more.is_empty()
        {
            ensure!(
                self.files.iter().all(|file| is_source(file)),
                "only C files can make one program together; a program's arguments go after `--`"
            );
            spec.sources.extend_from_slice(more);
        }
        self.options.apply(std::slice::from_mut(&mut spec))?;
        let program = Program::load(&spec)?;
        outputs.spare_program(&program)?;
        tell_warnings_of(&program);
        Ok(program)
    }
}

/// As a shell would split it.
fn words(text: &str) -> Result<Vec<String>> {
    shlex::split(text).with_context(|| format!("a quote is open in {text}"))
}

impl ProgramArgs {
    pub fn is_trained(&self) -> bool {
        self.train_args.is_some() || self.train_stdin.is_some()
    }

    pub fn apply(&self, specs: &mut [ProgramSpec]) -> Result<()> {
        let mut has_macros = false;
        let lists = [self.link.len(), self.includes.len(), self.defines.len(), self.cflags.len()];
        ensure!(
            specs.iter().any(ProgramSpec::is_compiled) || (lists == [0; 4] && self.cc.is_none()),
            "--link, -I, -D, --cc and --cflags are for C files, and none is named"
        );
        for spec in specs {
            spec.entry = self.entry.clone().or(spec.entry.take());
            if !self.measure.is_empty() {
                spec.measure.clone_from(&self.measure);
            }
            spec.stdin = self.stdin.clone().or(spec.stdin.take());
            (spec.skip, spec.count) = (self.skip.or(spec.skip), self.count.or(spec.count));
            if self.is_trained() {
                let Training { args, stdin } = spec.train.take().unwrap_or_default();
                let args = self.train_args.as_deref().map(words).transpose()?.or(args);
                spec.train = Some(Training { args, stdin: self.train_stdin.clone().or(stdin) });
            }
            spec.dirs.extend_from_slice(&self.dirs);
            spec.env.extend_from_slice(&self.env);
            spec.opaque.extend_from_slice(&self.opaque);
            if !self.args.is_empty() {
                spec.args.clone_from(&self.args);
            }
            if spec.is_compiled() {
                spec.compiler = self.cc.clone().or(spec.compiler.take());
                spec.sources.extend_from_slice(&self.link);
                for flags in &self.cflags {
                    spec.flags.extend(words(flags)?);
                }
            }
            if spec.sources.iter().any(|source| takes_macros(source)) {
                spec.includes.extend_from_slice(&self.includes);
                spec.defines.extend_from_slice(&self.defines);
                has_macros = true;
            }
        }
        ensure!(
            has_macros || self.includes.is_empty() && self.defines.is_empty(),
            "-I and -D are for C files, and none is named"
        );
        Ok(())
    }
}
