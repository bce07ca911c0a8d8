//! The parts of an instruction: its phases, its kinds of slot, and the limits inside them.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumCount, EnumIter};

/// The phases of an instruction, in order. Each sees the drops of those before it.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Display, EnumCount, EnumIter,
)]
#[strum(serialize_all = "lowercase")]
pub enum Phase {
    Reader,
    Op,
    Call,
    Pick,
    Writer,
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
    EnumCount,
    EnumIter,
    Serialize,
    Deserialize,
)]
#[strum(serialize_all = "lowercase")]
#[serde(rename_all = "lowercase")]
pub enum Slot {
    Reader,
    Exu,
    Flow,
    Pick,
    Writer,
}

/// An "at most" inside a kind of slot.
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
    EnumCount,
    EnumIter,
    Serialize,
    Deserialize,
)]
#[strum(serialize_all = "lowercase")]
#[serde(rename_all = "lowercase")]
pub enum Limit {
    /// Exu slots that multiply, divide or do floating point.
    Multiply,
    /// Flow slots that reach memory.
    Memory,
    /// Flow slots that branch, call or return.
    Control,
}
