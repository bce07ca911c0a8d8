//! The module stage: what needs more than one function in view. Its passes work on a [`CallGraph`]
//! or on summaries, and run before those of [`opt`](crate::opt), which see one function at a time.

mod call_graph;
mod returns;
mod tail_calls;

pub use call_graph::CallGraph;
pub use returns::ReturnedArguments;
pub use tail_calls::{MERGED_NAMES, close_tail_cycles};
