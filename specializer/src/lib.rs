//! Turns WebAssembly or genAsm into SSA, optimises it, and schedules it for one machine.

pub mod analysis;
mod backend;
pub mod genasm;
pub mod guidance;
pub mod module;
pub mod opt;
mod options;
mod pass;
pub mod ssa;
mod table;
pub mod wasm;

pub use backend::specialize;
pub use options::{Options, Transform};
pub use pass::{Pass, dump_after};
