//! The WebAssembly front end: a module in binary or text form becomes SSA.

mod body;
mod bulk;
mod calls;
mod control;
mod error;
mod exceptions;
mod operators;
mod probes;
mod routines;
mod sections;
mod text;
mod throwers;

pub use error::Error;
pub use probes::{Counters, Probes, Site};

use crate::ssa::Program;
use error::Refusal;

pub const MAX_MODULE_BYTES: usize = 64 << 20;
/// Each operator counts 1, and so does each local, table case and value in a list.
pub const MAX_FUNCTION_SIZE: usize = 1_000_000;
/// The sum of the sizes of all functions.
pub const MAX_CODE_SIZE: usize = 20_000_000;
pub const MAX_NESTING: usize = 10_000;
/// A value can need a parameter at every loop around it, so loops cost far more than blocks.
pub const MAX_LOOP_NESTING: usize = 256;
pub const MAX_TABLE_ENTRIES: usize = 1_000_000;

/// Validates a module and translates it. Imported functions that `opaque` names become opaque.
pub fn read(bytes: &[u8], opaque: &[String]) -> Result<Program, Error> {
    Ok(read_with(bytes, opaque, &Probes::None)?.0)
}

/// The same, with code added that measures the program's progress.
pub fn read_with(
    bytes: &[u8],
    opaque: &[String],
    probes: &Probes,
) -> Result<(Program, Counters), Error> {
    Refusal::past_limit("bytes in a module", bytes.len(), MAX_MODULE_BYTES, 0)?;
    if bytes.starts_with(b"\0asm") {
        Ok(sections::read(bytes, opaque, probes)?)
    } else {
        let text = str::from_utf8(bytes).map_err(|_| Error::NotWebAssembly)?;
        text::read(text, opaque, probes).map_err(Error::Text)
    }
}
