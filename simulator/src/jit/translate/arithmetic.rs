//! Each arithmetic operation in Cranelift's IR. A test holds it to [`Alu::apply`].

use super::bounds::as_constant;
use super::emit::{Emitter, host_type};
use super::values::Known;
use crate::state::Tag;
use beltsim_machine::ops::{Alu, Constant, Opcode::*, Trap, Type};
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F32, I8, I16, I32};
use cranelift_codegen::ir::{self, InstBuilder, Value};

impl Emitter<'_> {
    /// The bits of a value, with the canonical NaN in place of the host's choice.
    pub fn exact(&mut self, known: &Known) -> Value {
        if !known.loose_nan {
            return known.bits;
        }
        let ty = if self.type_of(known.bits) == F32 { Type::F32 } else { Type::F64 };
        // A select of floats would be a branch too, and one that is usually taken.
        let (is_nan, after) =
            (self.ins().fcmp(FloatCC::Unordered, known.bits, known.bits), self.block());
        let rare = self.rare(|emit| {
            let canonical = emit.constant(Constant::new(ty, ty.canonical_nan()));
            emit.jump(after, &[canonical]);
        });
        self.ins().brif(is_nan, rare, &[], after, &[known.bits.into()]);
        self.switch_to(after);
        self.param(after, host_type(ty))
    }

    /// The result without tags, and the tag of its failure if it can fail. No input traps the host.
    pub fn arithmetic(
        &mut self,
        alu: Alu,
        first: &Known,
        second: &Known,
    ) -> (Known, Option<Value>) {
        let shows_nan = matches!(alu.opcode, FAbs | FNeg | FCopySign | BitsOfF32 | BitsOfF64);
        let [a, b] = [first, second]
            .map(|operand| if shows_nan { self.exact(operand) } else { operand.bits });
        let (bits, failure) = match alu.opcode {
            DivS | DivU | RemS | RemU => self.divide(alu, a, b),
            ToI32S | ToI32U | ToI64S | ToI64U => {
                (self.infallible(alu, a, b), Some(self.conversion_failure(alu, a)))
            }
            _ => (self.infallible(alu, a, b), None),
        };
        let loose_nan = alu.ty.is_float() && alu.result().is_float() && !shows_nan;
        (Known { loose_nan, ..Known::plain(bits) }, failure)
    }

    fn infallible(&mut self, alu: Alu, a: Value, b: Value) -> Value {
        let result = host_type(alu.result());
        match alu.opcode {
            Add => self.ins().iadd(a, b),
            Sub => self.ins().isub(a, b),
            Mul => self.ins().imul(a, b),
            MulHighS => self.ins().smulhi(a, b),
            MulHighU => self.ins().umulhi(a, b),
            DivS => self.ins().sdiv(a, b),
            DivU => self.ins().udiv(a, b),
            RemS => self.ins().srem(a, b),
            RemU => self.ins().urem(a, b),
            And => self.ins().band(a, b),
            Or => self.ins().bor(a, b),
            Xor => self.ins().bxor(a, b),
            Shl => self.ins().ishl(a, b),
            ShrS => self.ins().sshr(a, b),
            ShrU => self.ins().ushr(a, b),
            Rotl => self.ins().rotl(a, b),
            Rotr => self.ins().rotr(a, b),
            Clz => self.ins().clz(a),
            Ctz => self.ins().ctz(a),
            Popcnt => self.ins().popcnt(a),
            Eq => self.compare(IntCC::Equal, a, b),
            Ne => self.compare(IntCC::NotEqual, a, b),
            LtS => self.compare(IntCC::SignedLessThan, a, b),
            LtU => self.compare(IntCC::UnsignedLessThan, a, b),
            LeS => self.compare(IntCC::SignedLessThanOrEqual, a, b),
            LeU => self.compare(IntCC::UnsignedLessThanOrEqual, a, b),
            GtS => self.compare(IntCC::SignedGreaterThan, a, b),
            GtU => self.compare(IntCC::UnsignedGreaterThan, a, b),
            GeS => self.compare(IntCC::SignedGreaterThanOrEqual, a, b),
            GeU => self.compare(IntCC::UnsignedGreaterThanOrEqual, a, b),
            Extend8 => self.extend(I8, result, a),
            Extend16 => self.extend(I16, result, a),
            Extend32 => self.extend(I32, result, a),
            Narrow => self.ins().ireduce(result, a),
            WidenS => self.ins().sextend(result, a),
            WidenU => self.ins().uextend(result, a),
            FAdd => self.ins().fadd(a, b),
            FSub => self.ins().fsub(a, b),
            FMul => self.ins().fmul(a, b),
            FDiv => self.ins().fdiv(a, b),
            FSqrt => self.ins().sqrt(a),
            FMin => self.ins().fmin(a, b),
            FMax => self.ins().fmax(a, b),
            FCeil => self.ins().ceil(a),
            FFloor => self.ins().floor(a),
            FTrunc => self.ins().trunc(a),
            FNearest => self.ins().nearest(a),
            FAbs => self.ins().fabs(a),
            FNeg => self.ins().fneg(a),
            FCopySign => self.ins().fcopysign(a, b),
            FEq => self.compare_floats(FloatCC::Equal, a, b),
            FNe => self.compare_floats(FloatCC::NotEqual, a, b),
            FLt => self.compare_floats(FloatCC::LessThan, a, b),
            FLe => self.compare_floats(FloatCC::LessThanOrEqual, a, b),
            FGt => self.compare_floats(FloatCC::GreaterThan, a, b),
            FGe => self.compare_floats(FloatCC::GreaterThanOrEqual, a, b),
            ToI32S | ToI64S | SatI32S | SatI64S => self.ins().fcvt_to_sint_sat(result, a),
            ToI32U | ToI64U | SatI32U | SatI64U => self.ins().fcvt_to_uint_sat(result, a),
            ToF32S | ToF64S => self.ins().fcvt_from_sint(result, a),
            ToF32U | ToF64U => self.ins().fcvt_from_uint(result, a),
            Promote => self.ins().fpromote(result, a),
            Demote => self.ins().fdemote(result, a),
            BitsOfF32 | BitsOfF64 | F32OfBits | F64OfBits => self.reinterpret(result, a),
        }
    }

    fn compare(&mut self, condition: IntCC, a: Value, b: Value) -> Value {
        let truth = self.ins().icmp(condition, a, b);
        self.ins().uextend(I32, truth)
    }

    fn compare_floats(&mut self, condition: FloatCC, a: Value, b: Value) -> Value {
        let truth = self.ins().fcmp(condition, a, b);
        self.ins().uextend(I32, truth)
    }

    fn extend(&mut self, from: ir::Type, to: ir::Type, value: Value) -> Value {
        let narrow = self.ins().ireduce(from, value);
        self.ins().sextend(to, narrow)
    }

    /// The tag of this kind if the condition holds, or else the other tag.
    fn failure_if(&mut self, condition: Value, kind: Trap, otherwise: Option<Value>) -> Value {
        let tag = self.ins().iconst(I8, i64::from(Tag::nar(kind).0));
        let otherwise = otherwise.unwrap_or_else(|| self.ins().iconst(I8, 0));
        self.ins().select(condition, tag, otherwise)
    }

    /// A division that fails divides by one instead.
    fn divide(&mut self, alu: Alu, a: Value, b: Value) -> (Value, Option<Value>) {
        if as_constant(&self.cursor.func.dfg, b)
            .is_some_and(|bits| !matches!(alu.ty.signed(bits), 0 | -1))
        {
            return (self.infallible(alu, a, b), None);
        }
        let overflow = (alu.opcode == DivS).then(|| {
            let least = self.constant(Constant::new(alu.ty, 1 << (alu.ty.bits() - 1)));
            let is_least = self.ins().icmp(IntCC::Equal, a, least);
            let is_minus_one = self.ins().icmp_imm_s(IntCC::Equal, b, -1);
            let overflows = self.ins().band(is_least, is_minus_one);
            self.failure_if(overflows, Trap::Overflow, None)
        });
        let is_zero = self.ins().icmp_imm_u(IntCC::Equal, b, 0);
        let failure = self.failure_if(is_zero, Trap::DivideByZero, overflow);
        let one = self.constant(Constant::new(alu.ty, 1));
        let divisor = self.ins().select(if overflow.is_some() { failure } else { is_zero }, one, b);
        (self.infallible(alu, a, divisor), Some(failure))
    }

    fn conversion_failure(&mut self, alu: Alu, value: Value) -> Value {
        let signed = matches!(alu.opcode, ToI32S | ToI64S);
        let end = 2f64.powi((alu.result().bits() - u32::from(signed)) as i32);
        let [start, end] = [if signed { -end } else { 0. }, end].map(|bound| match alu.ty {
            Type::F32 => self.ins().f32const(bound as f32),
            _ => self.ins().f64const(bound),
        });
        let whole = self.ins().trunc(value);
        let below = self.ins().fcmp(FloatCC::LessThan, whole, start);
        let above = self.ins().fcmp(FloatCC::GreaterThanOrEqual, whole, end);
        let outside = self.ins().bor(below, above);
        let overflow = self.failure_if(outside, Trap::Overflow, None);
        let is_nan = self.ins().fcmp(FloatCC::Unordered, value, value);
        self.failure_if(is_nan, Trap::InvalidConversion, Some(overflow))
    }
}
