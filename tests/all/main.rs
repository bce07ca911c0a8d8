//! The end-to-end tests, as one binary.

mod answers;
mod cli;
mod fields;
mod pages;
mod registers;
mod schedules;
mod support;
mod text;
mod wasm;
