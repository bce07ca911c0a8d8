//! What a value may be in place of its bits: a NaR or None.

use crate::events::NO_ADDRESS;
use beltsim_machine::ops::{Address, Trap};

/// Zero for a plain value. One bit marks None, and one each kind of NaR that went into the value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tag(pub u8);

/// By their bits. Of several, the first is reported.
const KINDS: [Trap; 4] =
    [Trap::BadAddress, Trap::DivideByZero, Trap::Overflow, Trap::InvalidConversion];

impl Tag {
    pub const PLAIN: Tag = Tag(0);
    pub const NONE: Tag = Tag(0x40);

    pub fn nar(kind: Trap) -> Tag {
        let index = KINDS.iter().position(|&known| known == kind);
        Tag(1 << index.expect("only arithmetic and loads make NaRs"))
    }

    pub fn is_none(self) -> bool {
        self.0 & Tag::NONE.0 != 0
    }

    /// The tag of a result with two operands.
    pub fn with(self, other: Tag) -> Tag {
        Tag(self.0 | other.0)
    }

    /// What a record has for an access whose whole address has this tag.
    #[inline(always)]
    pub fn reported(self, whole: u64, address: Address) -> u32 {
        if self == Tag::PLAIN { (whole - u64::from(address.offset)) as u32 } else { NO_ADDRESS }
    }

    /// For a use that needs the bits.
    pub fn require_plain(self) -> Result<(), Trap> {
        match self {
            Tag::PLAIN => Ok(()),
            _ if self.is_none() => Err(Trap::NoneUsed),
            Tag(kinds) => Err(KINDS[kinds.trailing_zeros() as usize]),
        }
    }

    /// For a use that does nothing on None. Says whether it takes effect.
    pub fn takes_effect(self) -> Result<bool, Trap> {
        if self.is_none() { Ok(false) } else { self.require_plain().map(|()| true) }
    }
}
