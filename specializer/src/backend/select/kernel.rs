//! What pipelining has decided about a loop, for the scheduler to keep to.

use crate::ssa::{BlockId, Value};
use beltsim_machine::conasm::Pending;

/// The overlapped body of a loop. Its label is the block that this belongs to.
#[derive(Clone, Debug)]
pub struct Kernel {
    /// The header of the loop in the source, which now holds the prologue.
    pub prologue: BlockId,
    pub interval: u32,
    /// Whether values from before the loop ride, and are not filled where they are used.
    pub invariants_ride: bool,
    /// The instruction of each inst and each branch, in the order of the blocks.
    pub timetable: Vec<u32>,
    /// The parameters that are still in flight at the label, in the order in which they retire.
    pub arrivals: Vec<Arrival>,
}

#[derive(Clone, Copy, Debug)]
pub struct Arrival {
    pub param: Value,
    pub pending: Pending,
    pub due: u32,
    /// How many instructions before the branch the kernel issues it.
    pub lead: u32,
}
