//! A value, with the identity that a trace shows.

use crate::state::Tag;
use beltsim_machine::ops::{Bits, Type};

/// Two words, so that it moves in two host registers.
#[derive(Clone, Copy, Debug, Default)]
pub struct Value {
    /// Meaningless under a tag.
    pub bits: Bits,
    /// From the lowest bits up: the tag, the type, the maker and the serial number.
    label: u64,
}

/// What made a value: an operation, by its number in the function, or the function's caller.
#[derive(Clone, Copy)]
pub struct Maker(u32);

const TYPES: [Type; 4] = [Type::I32, Type::I64, Type::F32, Type::F64];
const TYPE_SHIFT: u32 = 8;
const MAKER_SHIFT: u32 = 10;
/// The verifier allows no more operations than fit below this.
const SERIAL_SHIFT: u32 = 35;

impl Maker {
    /// Not zero, which marks a place that holds nothing yet.
    pub const CALLER: Maker = Maker(1);

    pub fn operation(number: usize) -> Maker {
        Maker(number as u32 + 2)
    }
}

impl Value {
    #[inline]
    pub fn new(serial: u64, maker: Maker, ty: Type, bits: Bits, tag: Tag) -> Value {
        let origin = u64::from(maker.0) << MAKER_SHIFT | (ty as u64) << TYPE_SHIFT;
        Value { bits, label: serial << SERIAL_SHIFT | origin | u64::from(tag.0) }
    }

    #[inline]
    pub fn tag(self) -> Tag {
        Tag(self.label as u8)
    }

    pub fn with_bits(self, bits: Bits) -> Value {
        Value { bits, ..self }
    }

    /// For a value that has no tag.
    pub fn with_tag(self, tag: Tag) -> Value {
        Value { label: self.label | u64::from(tag.0), ..self }
    }

    pub fn ty(self) -> Type {
        TYPES[(self.label >> TYPE_SHIFT) as usize % TYPES.len()]
    }

    pub fn exists(self) -> bool {
        self.label != 0
    }

    /// It wraps around.
    pub fn serial(self) -> u32 {
        (self.label >> SERIAL_SHIFT) as u32
    }

    /// The number of the operation that made it, if one did.
    pub fn operation(self) -> Option<usize> {
        ((self.label % (1 << SERIAL_SHIFT)) as usize >> MAKER_SHIFT).checked_sub(2)
    }
}
