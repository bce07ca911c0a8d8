//! Facts about a function in SSA. Each is a snapshot: compute it again after an edit.

mod alias;
mod bits;
mod cfg;
mod definitions;
mod frequency;
mod loops;
mod sums;

pub use alias::{Aliases, parts};
pub use bits::{KnownBits, PossibleBits};
pub use cfg::{Cfg, reverse_postorder};
pub use definitions::{Definition, Definitions, use_counts};
pub use frequency::frequencies;
pub use loops::{Loop, LoopId, Loops};
pub use sums::{Sum, Sums};

#[cfg(test)]
mod tests;
