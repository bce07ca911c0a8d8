//! Annotations. They explain the code and change no count.

use crate::ops::{Limit, Slot};
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString};

/// A place in the source: a byte offset in a WebAssembly module, or a line of a text program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Origin(pub u32);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Note {
    /// For a spill or a fill, the origin of its value.
    pub origin: Option<Origin>,
    /// On spills, fills, rescues and moves.
    pub reason: Option<Reason>,
    /// On exits.
    pub bound: Option<Bound>,
}

/// Why a value was spilled, filled, rescued or moved.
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
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// Later drops would push it off, though the live values fit on the belt.
    LongLived,
    /// More values are live than the belt or the registers hold.
    Saturated,
    /// It does not ride the belt across a label.
    Join,
    /// It is an argument or a result past those that ride the belt.
    Convention,
}

/// The fewest instructions that any schedule needs from the entry of a block to one of its exits,
/// before spills, fills and rescues are added.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bound {
    pub instructions: u32,
    pub limited_by: Resource,
}

/// What sets a lower bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Resource {
    Slot(Slot),
    Limit(Limit),
    RetireStations,
    /// A chain of operations, each of which waits for the one before.
    Dependences,
    /// Such a chain from one iteration of a loop to the next.
    Recurrence,
}

/// On the block that is the body of an inner loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LoopNote {
    /// The minimum initiation interval.
    pub minimum: Bound,
    /// The instructions from the label to the branch back.
    pub interval: u32,
    pub pipelining: Pipelining,
    /// The origin of a store that may overlap later loads, if the minimum would be lower without that.
    pub waits_for: Option<Origin>,
}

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
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Pipelining {
    Pipelined,
    /// The plain schedule already runs at the minimum.
    NotNeeded,
    SwitchedOff,
    HasCall,
    HasBranches,
    TooLarge,
    /// Overlapped iterations keep more values alive than the belt or the registers hold.
    Pressure,
    /// No shorter interval was found.
    NoGain,
}
