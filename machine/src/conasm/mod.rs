//! conAsm: code scheduled for one machine.

mod code;
mod note;

pub use code::*;
pub use note::*;
