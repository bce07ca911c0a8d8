//! Algebraic identities of integers. Floating point has none that are exact for NaNs.

use super::Simplifier;
use super::conditions::inverse;
use crate::analysis::KnownBits;
use crate::ssa::Value;
use beltsim_machine::ops::Opcode::{self, *};
use beltsim_machine::ops::{Alu, Type};

impl Simplifier<'_> {
    /// A simpler way to the result. A constant operand comes second wherever it can.
    pub(super) fn identity(&mut self, alu: Alu, a: Value, b: Value) -> Option<Value> {
        let Alu { opcode, ty } = alu;
        if ty.is_float() {
            return None;
        }
        if !opcode.can_fail()
            && KnownBits::of_alu(alu, self.bits.get(a), self.bits.get(b)).mask == 0
        {
            return Some(self.constant(alu.result(), 0));
        }
        match self.value_of(b) {
            _ if opcode.arity() == 1 => self.conversion(opcode, a),
            Some(bits) if inverse(opcode).is_some() => self.compare(opcode, a, bits),
            Some(bits) => self.by_constant(alu, a, bits).or_else(|| self.twice(alu, a, bits)),
            None => self.of_two_values(alu, a, b),
        }
    }

    fn conversion(&mut self, opcode: Opcode, a: Value) -> Option<Value> {
        let highest = self.bits.get(a).mask;
        match (opcode, self.operation(a)) {
            (Narrow, Some((WidenS | WidenU, x, _))) => Some(x),
            (WidenS, Some((Narrow, x, _))) => Some(self.binary(Extend32, x, x)),
            (WidenU, Some((Narrow, x, _))) if self.bits.get(x).mask >> 32 == 0 => Some(x),
            (Extend8, _) if highest >> 7 == 0 => Some(a),
            (Extend16, _) if highest >> 15 == 0 => Some(a),
            (Extend32, _) if highest >> 31 == 0 => Some(a),
            _ => None,
        }
    }

    fn by_constant(&mut self, Alu { opcode, ty }: Alu, a: Value, bits: u64) -> Option<Value> {
        let possible = ty.truncate(self.bits.get(a).mask);
        let count_mask = u64::from(ty.bits() - 1);
        Some(match (opcode, bits) {
            (Add | Or | Xor | Shl | ShrS | ShrU | Rotl | Rotr, 0) | (Mul | DivS | DivU, 1) => a,
            (Shl | ShrS | ShrU | Rotl | Rotr, _) if bits > count_mask => {
                self.with_constant(opcode, a, bits & count_mask)
            }
            (Mul, _) if bits.is_power_of_two() => self.with_constant(Shl, a, bits.ilog2().into()),
            (Sub, _) => self.with_constant(Add, a, bits.wrapping_neg()),
            (And, _) if possible & !bits == 0 => a,
            (Xor, 1) if self.is_flag(a) => self.with_constant(Eq, a, 0),
            _ => return None,
        })
    }

    /// Joins two operations by constants into one.
    fn twice(&mut self, alu: Alu, a: Value, bits: u64) -> Option<Value> {
        let (inner, x, y) = self.operation(a)?;
        let first = self.value_of(y)?;
        let width = u64::from(alu.ty.bits());
        match (inner, alu.opcode) {
            (Add, Add) | (Mul, Mul) | (And, And) | (Or, Or) | (Xor, Xor) => {
                let both = alu.apply(first, bits).ok()?;
                // If the first stays, a large constant would cost an operation of its own.
                let pays = self.uses[a] <= 1 || i8::try_from(alu.ty.signed(both)).is_ok();
                pays.then(|| self.with_constant(inner, x, both))
            }
            (Shl, Shl) | (ShrU, ShrU) | (ShrS, ShrS) if first + bits < width => {
                Some(self.with_constant(inner, x, first + bits))
            }
            (Shl, ShrS) if first == bits => {
                let extend = match (width - bits, alu.ty) {
                    (8, _) => Extend8,
                    (16, _) => Extend16,
                    (32, Type::I64) => Extend32,
                    _ => return None,
                };
                Some(self.binary(extend, x, x))
            }
            _ => None,
        }
    }

    fn of_two_values(&mut self, alu: Alu, a: Value, b: Value) -> Option<Value> {
        let negated = |value| match self.operation(value)? {
            (Sub, zero, x) if self.value_of(zero) == Some(0) => Some(x),
            _ => None,
        };
        let count_mask = u64::from(alu.ty.bits() - 1);
        Some(match (alu.opcode, negated(a), negated(b)) {
            (And | Or, ..) if a == b => a,
            (Sub | Xor | Ne | LtS | LtU | GtS | GtU, ..) if a == b => {
                self.constant(alu.result(), 0)
            }
            (Eq | LeS | LeU | GeS | GeU, ..) if a == b => self.constant(alu.result(), 1),
            (Add, _, Some(y)) => self.binary(Sub, a, y),
            (Add, Some(x), _) => self.binary(Sub, b, x),
            (Shl | ShrS | ShrU | Rotl | Rotr, ..) => match self.operation(b)? {
                (And, count, mask) if !self.value_of(mask)? & count_mask == 0 => {
                    self.binary(alu.opcode, a, count)
                }
                _ => return None,
            },
            _ => return None,
        })
    }
}
