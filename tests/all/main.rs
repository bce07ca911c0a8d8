//! The end-to-end tests, as one binary.

mod cli;
mod ssa;
mod support;
mod text;
mod wasm;
