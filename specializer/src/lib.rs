//! Turns WebAssembly or genAsm into SSA, optimises it, and schedules it for one machine.

pub mod analysis;
mod options;
pub mod ssa;
pub mod wasm;

pub use options::{Options, Transform};
