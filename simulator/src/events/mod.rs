//! What execution tells timing: which way the program went, and which addresses it used.
//!
//! The unit is the [`Stretch`]: the instructions from a label or the return of a call up to the
//! next taken exit or call. All that is static about one stands in the [`Catalog`], so an engine
//! reports only a *record* of 32-bit words:
//!
//! ```text
//! a header with the stretch's number | an address for each access, in order | the callee of an indirect call
//! ```
//!
//! An address lacks its operation's constant offset, and is [`NO_ADDRESS`] if it is a NaR or None,
//! or if a store has None to store. Records pile up in a buffer, and a [`Batch`] spreads them out
//! into flat lists, which any number of timing models then read.

mod batch;
mod catalog;
mod outline;
mod stretch;

pub use batch::{Batch, Tally, Visit};
pub use catalog::{Catalog, PendingLoad};
pub use outline::{Exit, Outline};
pub use stretch::{CallKind, Choice, End, Point, Stretch, StretchId};

use crate::state::MAX_STACK_BYTES;

pub const NO_ADDRESS: u32 = u32::MAX;

/// Where the program's memory starts among the addresses of a [`Batch`]. Frame memory starts at 0,
/// and a gap follows it, whose size keeps the first frames and the first bytes of the program's
/// memory in different sets of a cache.
pub const MEMORY_START: u32 = MAX_STACK_BYTES as u32 + (12 << 10);

/// The first word of a record. It also says how many words follow, if those are few, so that a
/// reader can find the next record without waiting for a table.
#[derive(Clone, Copy)]
pub struct Header(pub u32);

impl Header {
    const LENGTH_BITS: u32 = 4;
    const LONGEST: u32 = (1 << Header::LENGTH_BITS) - 1;

    #[inline(always)]
    pub fn new(stretch: StretchId, words: u32) -> Header {
        Header(stretch.as_u32() << Header::LENGTH_BITS | words.min(Header::LONGEST))
    }

    #[inline(always)]
    fn stretch(self) -> StretchId {
        StretchId::from_u32(self.0 >> Header::LENGTH_BITS)
    }

    #[inline(always)]
    fn few_words(self) -> u32 {
        self.0 & Header::LONGEST
    }
}
