//! The straight runs of code that an engine reports.

use beltsim_machine::conasm::Label;
use beltsim_machine::module::FunctionId;
use cranelift_entity::entity_impl;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct StretchId(u32);
entity_impl!(StretchId);

/// A part of one visit to a block. The usual ones end at an exit or a call. A stop or a trace may
/// cut one short anywhere, and the rest is then a stretch too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stretch {
    pub function: FunctionId,
    pub label: Label,
    /// The number of the block's first instruction among all that the catalog has.
    pub block: u32,
    pub from: Point,
    pub to: Point,
    /// The call whose return it begins with.
    pub resumes: Option<CallKind>,
    pub end: End,
}

/// How far a block has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Point {
    /// How many of its instructions have issued.
    pub issued: u32,
    /// How many of those are past their op phase.
    pub retired: u32,
    /// The next access, by its number in the catalog.
    pub access: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum End {
    /// By its index in the outline. A block that has other exits too makes a choice.
    Exit(u32, Option<Choice>),
    Call(CallKind),
    Cut,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CallKind {
    /// A direct call of a function without code, for which the machine saves nothing.
    Host,
    Direct,
    /// With the key of its [`Choice`].
    Indirect(u32),
}

/// One of several outcomes at one place in the code: a block's exit, or an indirect call's target.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Choice {
    /// A hash of the place, of 31 bits.
    pub key: u32,
    /// Exits are counted from the block's last, and callees from 1. So 0 is the natural guess.
    pub outcome: u32,
}

impl Choice {
    /// Two to the 64th over the golden ratio, whose multiples spread evenly.
    pub const SCATTER: u64 = 0x9e37_79b9_7f4a_7c15;
    pub(super) const FIRST_CALLEE: u32 = 1;

    /// `instruction` is counted in the function. `which` is 0 for a block's exits, and for a call
    /// its index in the instruction plus 1.
    pub(super) fn key(function: FunctionId, instruction: u32, which: u32) -> u32 {
        let mix = |hash: u64, part: u32| {
            (hash.rotate_left(29) ^ u64::from(part)).wrapping_mul(Choice::SCATTER)
        };
        ([function.as_u32(), instruction, which].into_iter().fold(1, mix) >> 33) as u32
    }
}

impl Stretch {
    /// The instructions that it issues, by their numbers in the catalog.
    pub fn issued(&self) -> std::ops::Range<u32> {
        self.block + self.from.issued..self.block + self.to.issued
    }

    /// The instruction in which it ends.
    pub fn last(&self) -> u32 {
        self.block + self.to.issued - 1
    }
}
