//! Scheduling: from selected SSA to wide instructions.
//!
//! **In:** a function's [`Context`](super::context::Context). **Out:** a
//! [`Schedule`](super::code::Schedule), with its spills, fills and rescues and a bound on each exit.
//!
//! # Method
//! From the outside in:
//! - [`forest`] cuts the function at its joins into trees of blocks, and takes those in order.
//! - [`tree`] covers a tree with traces: one from its root, then one from each side exit, which
//!   inherits the belt and the results in flight. Each becomes an extended basic block.
//! - [`search`] schedules a trace under several [strategies](strategy), as many as its [`effort`]
//!   allows, and keeps the best.
//! - [`list`] is one such attempt: cycle by cycle, it offers the most urgent ready nodes to the
//!   [`Placer`](super::place::Placer). [`exit`], [`fetch`] and [`kernel`] are parts of it.
//!
//! # Invariant
//! An attempt can fail, since results in flight land whether or not there is room. The tree is then
//! scheduled again with more [`Caution`](super::place::Caution), whose last level always succeeds.
//!
//! # Example
//! With one exu slot, `a = mul(x, y); b = add(x, 1); retn(add(a, b))` gives the product the earliest
//! deadline, since its latency is 3. So `mul` issues in instruction 0 and `b` in 1, instruction 2 is
//! empty, and 3 adds and returns.

mod bound;
mod effort;
mod exit;
mod fetch;
mod forest;
mod kernel;
mod list;
mod search;
mod strategy;
mod tree;

pub use forest::{Failed, Forest, first_lap};
