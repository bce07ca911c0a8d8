//! The end-to-end tests, as one binary.

mod cli;
mod fields;
mod ssa;
mod support;
mod text;
mod wasm;
