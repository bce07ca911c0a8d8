//! How compiled code knows of bad addresses without paying for it.
//!
//! Many values may be NaRs because a speculative load went into them, and hardly any are. So no
//! such value carries a tag. A load that fails sets a bit in the host's frame, its *mark*, and the
//! translator keeps for each value of a block the marks of the loads that went into it.
//!
//! Marks end with their block. A branch that finds one set *retreats*: it hands the frame to the
//! interpreter or to a [`Style::Careful`] compilation of the function, which is used from then on.

use crate::interpreter::Handed;
use crate::state::Tag;
use beltsim_machine::conasm::Label;
use beltsim_machine::conasm::resolved::Tags;
use beltsim_machine::module::FunctionId;
use beltsim_machine::ops::Trap;
use fixedbitset::FixedBitSet;
use strum::EnumCount;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Style {
    /// Assumes that no NaR from a bad address reaches a label.
    Hopeful,
    /// Labels and places have tags for those too.
    Careful,
}

impl Style {
    /// Whether a value that may have these tags needs a byte for them at a label or in a place.
    pub fn keeps_byte(self, tags: Tags) -> bool {
        tags.none || tags.bad_arithmetic || tags.bad_address && self == Style::Careful
    }

    /// What a frame that is handed over needs.
    pub fn for_frame(frame: &[u64]) -> Style {
        let mut tags = frame.iter().skip(Handed::Tag as usize).step_by(Handed::COUNT);
        if tags.any(|tag| tag & bad_address() != 0) { Style::Careful } else { Style::Hopeful }
    }
}

fn bad_address() -> u64 {
    Tag::nar(Trap::BadAddress).0.into()
}

/// The index of a bit.
pub type Mark = usize;

pub type Marks = FixedBitSet;

/// The marks lie in words of this type, whose masks are short enough to be immediates.
pub type MarkWord = u32;
pub const MARKS_PER_WORD: usize = MarkWord::BITS as usize;

/// The mark's bit in its word.
pub fn bit(mark: Mark) -> MarkWord {
    1 << (mark % MARKS_PER_WORD)
}

/// Why a frame leaves its code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reason {
    BadAddress,
    /// The label is no part of this [`Extent`](crate::interpreter::Extent).
    LeftOut,
}

/// A branch that may retreat.
pub struct Retreat {
    pub reason: Reason,
    pub function: FunctionId,
    pub label: Label,
    /// The index of the function's [`Depot`].
    pub depot: usize,
    /// For places and values, by their index in the handed frame.
    pub marks: Vec<(usize, Marks)>,
}

/// Where a function leaves its frame when it retreats. It writes only the words that it has.
#[derive(Default)]
pub struct Depot {
    pub frame: Box<[u64]>,
    pub marks: Box<[MarkWord]>,
}

impl Depot {
    /// The frame, with the marks turned into tags.
    pub fn collect(&mut self, retreat: &Retreat) -> Vec<u64> {
        let mut frame: Vec<_> = self.frame.iter_mut().map(std::mem::take).collect();
        for (index, marks) in &retreat.marks {
            if marks.ones().any(|mark| self.marks[mark / MARKS_PER_WORD] & bit(mark) != 0) {
                frame[Handed::Tag.of(*index)] |= bad_address();
            }
        }
        frame
    }
}
