//! Where loads, stores and spills reach, and how many bytes they touch.

use super::Type;

/// How many bytes a load or store touches. The discriminant is that number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Width {
    One = 1,
    Two = 2,
    Four = 4,
    Eight = 8,
}

impl Width {
    pub fn of(ty: Type) -> Width {
        if ty.bytes() == 4 { Width::Four } else { Width::Eight }
    }

    pub fn bytes(self) -> u32 {
        self as u32
    }
}

/// How a value and its bytes in memory correspond.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Access {
    pub ty: Type,
    pub width: Width,
    /// Whether a narrow load extends the sign. False for stores and whole values.
    pub signed: bool,
}

impl Access {
    pub fn whole(ty: Type) -> Access {
        Access { ty, width: Width::of(ty), signed: false }
    }

    pub fn check(self) -> Result<(), String> {
        let whole = self.width == Width::of(self.ty) && !self.signed;
        if whole || self.width < Width::of(self.ty) && !self.ty.is_float() {
            return Ok(());
        }
        Err(format!("a `{}` has no narrow access of {} bits", self.ty, self.width.bytes() * 8))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Base {
    Operand,
    Constant(u32),
}

/// wrap32(base + (index << shift)) + offset, where the last sum does not wrap.
/// Its operands are the base, unless that is a constant, and then the index, if there is one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Address {
    pub base: Base,
    /// The shift of the index, up to `MAX_SHIFT`. `None` means no index.
    pub shift: Option<u8>,
    pub offset: u32,
}

impl Address {
    pub const MAX_SHIFT: u8 = 3;

    /// One operand and an offset, as in WebAssembly.
    pub fn plain(offset: u32) -> Address {
        Address { base: Base::Operand, shift: None, offset }
    }

    pub fn operands(self) -> usize {
        usize::from(self.base == Base::Operand) + usize::from(self.shift.is_some())
    }

    #[inline]
    pub fn resolve(self, operands: &[u32]) -> u64 {
        let base = match self.base {
            Base::Operand => operands[0],
            Base::Constant(base) => base,
        };
        let index = self.shift.map_or(0, |shift| operands[self.operands() - 1] << shift);
        u64::from(base.wrapping_add(index)) + u64::from(self.offset)
    }
}

/// Where a spill puts a value. All but the scratchpad is frame memory, which lies outside the
/// program's address space and is reached through flow slots and the data cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Storage {
    /// A byte address in the scratchpad.
    Scratch(u32),
    /// A byte address in the frame's overflow area.
    Frame(u32),
    /// On entry, the function's k-th parameter past those that ride the belt; at `retn`, its k-th
    /// such result.
    Incoming(u32),
    /// The same for a function that this one calls: arguments before the call, results after it.
    Outgoing(u32),
}
