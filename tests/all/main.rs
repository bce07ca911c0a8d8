//! The end-to-end tests, as one binary.

mod cli;
mod support;
mod wasm;
