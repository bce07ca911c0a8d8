//! Which transformations the specializer may make.

use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use strum::{Display, EnumIter, EnumString, IntoEnumIterator};

/// A transformation that can be switched off by name.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Display,
    EnumIter,
    EnumString,
    Serialize,
    Deserialize,
)]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
#[serde(rename_all = "kebab-case")]
pub enum Transform {
    /// Constant folding, value numbering and removal of dead code.
    Simplify,
    /// Using an argument in place of a result, where the callee returns that.
    ForwardArguments,
    /// Forwarding of stores to loads, and removal of repeated loads.
    ForwardLoads,
    Reassociate,
    ReduceStrength,
    DivideByConstants,
    RotateLoops,
    HoistInvariants,
    IfConvert,
    DuplicateTails,
    /// Folding of sums and shifts into the addresses of loads and stores.
    FoldAddresses,
    /// Telling accesses apart by base and offset.
    Disambiguate,
    /// A second copy of a loop or a nest, chosen by a run-time test that its accesses are apart.
    VersionLoops,
    /// Keeping what a loop reads or writes at a fixed address in a value.
    Promote,
    /// Running several iterations of an outer loop side by side.
    Jam,
    Unroll,
    /// Unrolling with the exits kept, so that several iterations start in one instruction.
    Widen,
    /// Scheduling over extended basic blocks, with several exits in an instruction.
    ExtendBlocks,
    /// Issuing operations above the branches that guard them.
    Speculate,
    /// Issuing loads above stores and calls, and handing them to a label in flight.
    DeferLoads,
    Pipeline,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Options {
    pub disabled: BTreeSet<Transform>,
}

impl Options {
    /// Schedules the SSA as it is written, block by block.
    pub fn no_opt() -> Options {
        Options { disabled: Transform::iter().collect() }
    }

    pub fn allows(&self, transform: Transform) -> bool {
        !self.disabled.contains(&transform)
    }
}
