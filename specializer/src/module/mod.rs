//! The module stage: what needs more than one function in view. Its passes work on a [`CallGraph`],
//! and run before those of [`opt`](crate::opt), which see one function at a time.

mod call_graph;
mod tail_calls;

pub use call_graph::CallGraph;
pub use tail_calls::{MERGED_NAMES, close_tail_cycles};
