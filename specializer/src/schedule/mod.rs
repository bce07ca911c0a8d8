//! Scheduling: from selected SSA to wide instructions.
//!
//! A function is cut at its joins into trees of blocks. Each tree is covered by traces, and each
//! trace is list scheduled into an extended basic block while `place` follows the belt.

mod bound;
mod code;
mod context;
mod demand;
mod effort;
mod exit;
mod fetch;
mod forest;
mod kernel;
mod list;
mod liveness;
mod priority;
mod search;
mod sheet;
mod strategy;
mod trace;
mod tree;
mod usage;

pub use code::{Ebb, Entry, Op, Schedule};
pub use context::Context;
pub use demand::Demand;
pub use forest::{Failed, Forest, first_lap};
pub use liveness::{Distance, detour};
pub use sheet::{Sheet, Time};
pub use trace::{Goal, witnesses};
pub use usage::{Cost, Usage};
