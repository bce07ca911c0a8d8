//! What each arithmetic operation computes. The `step` engine and constant folding both use this.

use super::{Alu, Opcode::*, Trap, Type};

impl Alu {
    /// Applies the operation to the bits of its operands. A unary operation ignores `b`.
    /// Arithmetic gives the canonical NaN, so that no host's choice shows.
    #[inline(always)]
    pub fn apply(self, a: u64, b: u64) -> Result<u64, Trap> {
        let bits = if self.ty.is_float() { self.on_floats(a, b) } else { self.on_integers(a, b) }?;
        Ok(self.result().truncate(bits))
    }

    #[inline(always)]
    fn on_integers(self, a: u64, b: u64) -> Result<u64, Trap> {
        let width = self.ty.bits();
        let (x, y) = (self.ty.signed(a), self.ty.signed(b));
        let count = b as u32 & (width - 1);
        let opposite_count = (width - count) & (width - 1);
        Ok(match self.opcode {
            Add => a.wrapping_add(b),
            Sub => a.wrapping_sub(b),
            Mul => a.wrapping_mul(b),
            MulHighS => ((i128::from(x) * i128::from(y)) >> width) as u64,
            MulHighU => ((u128::from(a) * u128::from(b)) >> width) as u64,
            DivS | DivU | RemS | RemU if b == 0 => return Err(Trap::DivideByZero),
            DivS if y == -1 && a == 1 << (width - 1) => return Err(Trap::Overflow),
            DivS => (x / y) as u64,
            DivU => a / b,
            RemS => x.wrapping_rem(y) as u64,
            RemU => a % b,
            And => a & b,
            Or => a | b,
            Xor => a ^ b,
            Shl => a << count,
            ShrS => (x >> count) as u64,
            ShrU => a >> count,
            Rotl => a << count | a >> opposite_count,
            Rotr => a >> count | a << opposite_count,
            Clz => u64::from(a.leading_zeros() - (64 - width)),
            Ctz => u64::from(a.trailing_zeros().min(width)),
            Popcnt => u64::from(a.count_ones()),
            Eq => u64::from(a == b),
            Ne => u64::from(a != b),
            LtS => u64::from(x < y),
            LtU => u64::from(a < b),
            LeS => u64::from(x <= y),
            LeU => u64::from(a <= b),
            GtS => u64::from(x > y),
            GtU => u64::from(a > b),
            GeS => u64::from(x >= y),
            GeU => u64::from(a >= b),
            Extend8 => a as i8 as u64,
            Extend16 => a as i16 as u64,
            Extend32 | WidenS => a as i32 as u64,
            Narrow | WidenU | F32OfBits | F64OfBits => a,
            ToF32S => u64::from((x as f32).to_bits()),
            ToF32U => u64::from((a as f32).to_bits()),
            ToF64S => (x as f64).to_bits(),
            ToF64U => (a as f64).to_bits(),
            _ => unreachable!("{self:?} takes no integers"),
        })
    }

    /// Single precision is computed in double and rounded again, which is exact for these
    /// operations, since a double has more than twice the digits.
    #[inline(always)]
    fn on_floats(self, a: u64, b: u64) -> Result<u64, Trap> {
        let (x, y) = (widen(self.ty, a), widen(self.ty, b));
        let sign = 1 << (self.ty.bits() - 1);
        let float = |value| round(self.result(), value);
        Ok(match self.opcode {
            FAdd => float(x + y),
            FSub => float(x - y),
            FMul => float(x * y),
            FDiv => float(x / y),
            FSqrt => float(x.sqrt()),
            FMin | FMax if x.is_nan() || y.is_nan() => float(f64::NAN),
            FMin => float(std::cmp::min_by(x, y, f64::total_cmp)),
            FMax => float(std::cmp::max_by(x, y, f64::total_cmp)),
            FCeil => float(x.ceil()),
            FFloor => float(x.floor()),
            FTrunc => float(x.trunc()),
            FNearest => float(x.round_ties_even()),
            Promote | Demote => float(x),
            FAbs => a & !sign,
            FNeg => a ^ sign,
            FCopySign => a & !sign | b & sign,
            FEq => u64::from(x == y),
            FNe => u64::from(x != y),
            FLt => u64::from(x < y),
            FLe => u64::from(x <= y),
            FGt => u64::from(x > y),
            FGe => u64::from(x >= y),
            ToI32S => to_integer::<i32>(x)? as u64,
            ToI32U => u64::from(to_integer::<u32>(x)?),
            ToI64S => to_integer::<i64>(x)? as u64,
            ToI64U => to_integer::<u64>(x)?,
            SatI32S => x as i32 as u64,
            SatI32U => u64::from(x as u32),
            SatI64S => x as i64 as u64,
            SatI64U => x as u64,
            BitsOfF32 | BitsOfF64 => a,
            _ => unreachable!("{self:?} takes no floats"),
        })
    }
}

impl Type {
    /// The one NaN that arithmetic on this floating-point type gives.
    pub fn canonical_nan(self) -> u64 {
        if self == Type::F32 { 0x7fc0_0000 } else { 0x7ff8_0000_0000_0000 }
    }
}

fn widen(ty: Type, bits: u64) -> f64 {
    if ty == Type::F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) }
}

fn round(ty: Type, value: f64) -> u64 {
    match ty {
        _ if value.is_nan() => ty.canonical_nan(),
        Type::F32 => (value as f32).to_bits().into(),
        _ => value.to_bits(),
    }
}

fn to_integer<T: TryFrom<i128>>(value: f64) -> Result<T, Trap> {
    if value.is_nan() {
        return Err(Trap::InvalidConversion);
    }
    T::try_from(value as i128).map_err(|_| Trap::Overflow)
}
