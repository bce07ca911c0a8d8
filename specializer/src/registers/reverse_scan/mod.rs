//! Reverse linear scan: from the last operation to the first, with no live ranges within a block.
//! The first read that it meets is a value's last, and takes a register. The write frees it.
//!
//! Spill code has to be scheduled, and scheduling changes which values overlap. So the scan evicts
//! before scheduling, and names the registers after it.

mod assign;
mod evict;

pub use assign::assign;
pub use evict::survivors;
