//! conAsm: code scheduled for one machine.

mod code;
mod note;
pub mod resolved;
pub mod size;
mod text;
mod verify;

pub use code::*;
pub use note::*;
pub use text::{Printer, SourceMap, parse, print};
pub use verify::{Rule, Site, Verified, VerifyError, verify};
