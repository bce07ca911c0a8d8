//! conAsm as text.

mod notes;
mod operation;
mod parse;
mod print;

pub use parse::{SourceMap, parse};
pub use print::{Printer, print};
