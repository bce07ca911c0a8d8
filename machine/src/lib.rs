//! The contract between the specializer and the simulator: what a machine has, what its
//! operations mean, and the code that it runs.

pub mod conasm;
pub mod config;
pub mod module;
pub mod ops;
pub mod text;
