//! Turns WebAssembly or genAsm into SSA, optimises it, and schedules it for one machine.

mod allocate;
pub mod analysis;
mod emit;
pub mod genasm;
pub mod guidance;
pub mod opt;
mod options;
mod pipeline;
mod place;
mod registers;
mod schedule;
mod select;
mod specialize;
pub mod ssa;
mod table;
pub mod wasm;

pub use options::{Options, Transform};
pub use specialize::specialize;
