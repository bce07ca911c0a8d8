//! Turns WebAssembly or genAsm into SSA, optimises it, and schedules it for one machine.

pub mod analysis;
pub mod opt;
mod options;
pub mod ssa;
pub mod wasm;

pub use options::{Options, Transform};
