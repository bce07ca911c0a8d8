//! What a value may be in place of its bits: a NaR or None.

use beltsim_machine::ops::Trap;

/// Zero for a plain value. The low bits hold the kind of a NaR, and one more bit marks None.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tag(pub u8);

/// A failed comparison with the memory's size is 1, and so is already the tag that it leads to.
const KINDS: [Trap; 4] =
    [Trap::BadAddress, Trap::DivideByZero, Trap::Overflow, Trap::InvalidConversion];

impl Tag {
    pub const PLAIN: Tag = Tag(0);
    pub const NONE: Tag = Tag(0x40);

    pub fn nar(kind: Trap) -> Tag {
        let index = KINDS.iter().position(|&known| known == kind);
        Tag(index.expect("only arithmetic and loads make NaRs") as u8 + 1)
    }

    pub fn is_none(self) -> bool {
        self.0 & Tag::NONE.0 != 0
    }

    /// The tag of a result with two operands: None wins, and then the first NaR.
    pub fn then(self, second: Tag) -> Tag {
        if self == Tag::PLAIN || second.is_none() { second } else { self }
    }

    /// For a use that needs the bits.
    pub fn require_plain(self) -> Result<(), Trap> {
        match self {
            Tag::PLAIN => Ok(()),
            _ if self.is_none() => Err(Trap::NoneUsed),
            Tag(kind) => Err(KINDS[usize::from(kind) - 1]),
        }
    }

    /// For a use that does nothing on None. Says whether it takes effect.
    pub fn takes_effect(self) -> Result<bool, Trap> {
        if self.is_none() { Ok(false) } else { self.require_plain().map(|()| true) }
    }
}
