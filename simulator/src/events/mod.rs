//! What execution tells timing: which way the program went, and which addresses it used.
//!
//! The unit is the [`Stretch`]: the instructions from a label or the return of a call up to the
//! next taken exit or call. All that is static about one stands in the [`Catalog`], so an engine
//! reports only a *record* of 32-bit words:
//!
//! ```text
//! the stretch's number | an address for each access, in order | the callee of an indirect call
//! ```
//!
//! An address lacks its operation's constant offset, and is [`NO_ADDRESS`] if it is a NaR or None,
//! or if a store has None to store. Records pile up in a buffer, and a [`Batch`] spreads them out
//! into flat lists, which any number of timing models then read.

mod batch;
mod catalog;
mod outline;
mod stretch;

pub use batch::Batch;
pub use catalog::{Catalog, Flight};
pub use outline::{Exit, Outline};
pub use stretch::{CallKind, Choice, End, Point, Stretch, StretchId};

use crate::state::MAX_STACK_BYTES;

pub const NO_ADDRESS: u32 = u32::MAX;

/// Where the program's memory starts among the addresses of a [`Batch`]. Frame memory starts at 0,
/// and a gap follows it, whose size keeps the first frames and the first bytes of the program's
/// memory in different sets of a cache.
pub const MEMORY_START: u32 = MAX_STACK_BYTES as u32 + (12 << 10);
