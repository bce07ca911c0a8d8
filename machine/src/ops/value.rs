//! The types of values, constants, and the traps that a NaR can carry.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString};

/// Any value without its type, zero-extended. Whatever only holds or passes on a value uses this
/// name, and whatever computes with a scalar uses `u64`.
pub type Bits = u64;

/// The static type of a value.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Display, EnumIter, EnumString,
)]
pub enum Type {
    #[default]
    #[strum(serialize = "w")]
    I32,
    #[strum(serialize = "d")]
    I64,
    #[strum(serialize = "wf")]
    F32,
    #[strum(serialize = "df")]
    F64,
}

impl Type {
    pub fn bytes(self) -> u32 {
        match self {
            Type::I32 | Type::F32 => 4,
            Type::I64 | Type::F64 => 8,
        }
    }

    pub fn bits(self) -> u32 {
        self.bytes() * 8
    }

    pub fn is_float(self) -> bool {
        matches!(self, Type::F32 | Type::F64)
    }

    /// Keeps the bits that a value of this type has.
    pub fn truncate(self, bits: u64) -> u64 {
        bits & (u64::MAX >> (64 - self.bits()))
    }

    /// Reads the bits as a signed integer of this width.
    pub fn signed(self, bits: u64) -> i64 {
        let unused = 64 - self.bits();
        (bits << unused) as i64 >> unused
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Constant {
    pub ty: Type,
    pub bits: Bits,
}

impl Constant {
    pub fn new(ty: Type, bits: Bits) -> Constant {
        Constant { ty, bits: ty.truncate(bits) }
    }

    pub fn signed(self) -> i64 {
        self.ty.signed(self.bits)
    }

    /// Whether it is 0, 1 or -1, which `rd` gives from a reader slot.
    pub fn is_popular(self) -> bool {
        match self.ty {
            Type::I32 | Type::I64 => (-1..=1).contains(&self.signed()),
            Type::F32 => [0f32, 1., -1.].iter().any(|x| u64::from(x.to_bits()) == self.bits),
            Type::F64 => [0f64, 1., -1.].iter().any(|x| x.to_bits() == self.bits),
        }
    }
}

/// Why a program faults. A NaR carries one of these.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    EnumIter,
    EnumString,
    strum::IntoStaticStr,
    Serialize,
    Deserialize,
    thiserror::Error,
)]
#[strum(serialize_all = "snake_case")]
pub enum Trap {
    #[error("unreachable code was executed")]
    Unreachable,
    #[error("memory access out of bounds")]
    BadAddress,
    #[error("integer division by zero")]
    DivideByZero,
    #[error("integer overflow")]
    Overflow,
    #[error("conversion of a NaN to an integer")]
    InvalidConversion,
    #[error("indirect call outside the table")]
    BadTableIndex,
    #[error("indirect call of an empty table entry")]
    EmptyTableEntry,
    #[error("indirect call of a function with another signature")]
    BadSignature,
    #[error("stack overflow")]
    StackExhausted,
    #[error("None was used as a predicate, an argument or a result")]
    NoneUsed,
    /// A caller may catch it: see [`crate::module::SERVICES`].
    #[error("uncaught exception")]
    Thrown,
}
