//! All that the commands print. Colour and progress bars reach only terminals, and a closed pipe
//! or a full disk is an error like any other, never a panic.

use super::Exit;
use crate::{Program, Results, SourceError, files};
use anstyle::{AnsiColor, Style};
use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use std::io::{self, Write};
use std::path::Path;

pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const WARN: Style = AnsiColor::Yellow.on_default().bold();

const FAILURES_SHOWN: usize = 10;

/// To standard output.
pub fn print(text: impl AsRef<str>) -> Result<()> {
    let mut stdout = anstream::stdout().lock();
    let written = stdout.write_all(text.as_ref().as_bytes()).and_then(|()| stdout.flush());
    written.context("cannot write to standard output")
}

/// To the file, or else to standard output, byte for byte.
pub fn emit(file: Option<&Path>, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    if let Some(file) = file.filter(|&file| file != "-") {
        return files::write_with(file, fill);
    }
    let mut stdout = io::BufWriter::new(io::stdout().lock());
    fill(&mut stdout).and_then(|()| Ok(stdout.flush()?)).context("cannot write to standard output")
}

pub fn emit_text(file: Option<&Path>, text: &str) -> Result<()> {
    emit(file, |out| Ok(out.write_all(text.as_bytes())?))
}

/// A line on standard error. If that fails, there is nowhere left to say so.
pub fn tell(line: impl AsRef<str>) {
    let _ = anstream::stderr().write_all(format!("{}\n", line.as_ref()).as_bytes());
}

pub fn tell_error(message: impl std::fmt::Display) {
    tell(format!("{BAD}error{BAD:#}: {message}"));
}

pub fn tell_warning(message: impl std::fmt::Display) {
    tell(format!("{WARN}warning{WARN:#}: {message}"));
}

/// Passes on what clang and the linker said.
pub fn tell_warnings_of(program: &Program) {
    if !program.warnings().is_empty() {
        tell(program.warnings().trim_end());
    }
}

pub fn report(error: &anyhow::Error) -> Exit {
    let mut io_errors = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>());
    if io_errors.any(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return Exit::ClosedPipe;
    }
    match error.downcast_ref::<SourceError>() {
        Some(error) => tell(error.render(true)),
        None => tell_error(format!("{error:#}")),
    }
    Exit::BadInput
}

/// Names the points that failed, if any did.
pub fn report_failures(results: &Results) -> Exit {
    for point in results.failures().take(FAILURES_SHOWN) {
        tell_error(format!("{}: {}", results.name_of(point), point.outcome.describe()));
    }
    let failures = results.failures().count();
    if failures > 0 {
        tell(format!("{failures} of {} points failed", results.points.len()));
    }
    Exit::success_if(failures == 0)
}

pub fn progress_bar() -> ProgressBar {
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} points, {eta} left");
    let bar = ProgressBar::no_length().with_style(style.expect("the template is valid"));
    bar.with_finish(ProgressFinish::AndClear)
}
