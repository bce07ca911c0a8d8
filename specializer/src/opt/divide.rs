//! Division by a constant becomes multiplication by its reciprocal, after Granlund and Montgomery.

use super::emit::{Emitter, expand_each};
use crate::analysis::{PossibleBits, reverse_postorder};
use crate::ssa::{Function, Value};
use beltsim_machine::config::Machine;
use beltsim_machine::ops::Opcode::*;

pub fn by_constants(function: &mut Function, machine: &Machine) -> bool {
    let mut insts = function.blocks.values().flat_map(|block| &block.insts);
    if !insts.any(|inst| matches!(inst.binary(), Some((DivS | DivU | RemS | RemU, ..)))) {
        return false;
    }
    let bits = PossibleBits::of(function, &reverse_postorder(function));
    expand_each(function, |code, inst| {
        let (opcode @ (DivS | DivU | RemS | RemU), x, y) = inst.binary()? else { return None };
        let (ty, divisor) = (code.types[x], bits.get(y).constant()?);
        let highest = ty.truncate(bits.get(x).mask);
        let is_signed = matches!(opcode, DivS | RemS) && ty.signed(highest | divisor) < 0;
        let magnitude = if is_signed { ty.signed(divisor).unsigned_abs() } else { divisor };
        if magnitude < 2 {
            return None;
        }
        let is_remainder = matches!(opcode, RemS | RemU);
        if is_remainder && !is_signed && magnitude.is_power_of_two() {
            return Some(code.with_constant(And, x, magnitude - 1));
        }
        let multiplications = u32::from(!magnitude.is_power_of_two()) << u32::from(is_remainder);
        let latency = &machine.latency;
        if multiplications * latency.multiply + 3 * latency.alu > latency.divide {
            return None;
        }
        let quotient = if is_signed {
            signed_quotient(code, x, magnitude)
        } else {
            unsigned_quotient(code, x, magnitude, highest)
        };
        Some(if is_remainder {
            let multiple = code.with_constant(Mul, quotient, magnitude);
            code.alu(Sub, &[x, multiple])
        } else if magnitude == divisor && (!is_signed || ty.signed(divisor) > 0) {
            quotient
        } else {
            let zero = code.constant(ty, 0);
            code.alu(Sub, &[zero, quotient])
        })
    })
}

/// The reciprocal, scaled by 2^(width + shift) and rounded up, with the least shift at which it
/// divides everything up to `highest` exactly and still fits in `width` bits.
fn reciprocal(divisor: u64, width: u32, highest: u64) -> Option<(u64, u64)> {
    (0..=divisor.ilog2()).find_map(|shift| {
        let scale = 1u128 << (width + shift);
        let factor = scale.div_ceil(divisor.into());
        let error = factor * u128::from(divisor) - scale;
        (error * u128::from(highest) < scale).then_some((factor as u64, shift.into()))
    })
}

fn unsigned_quotient(code: &mut Emitter, x: Value, divisor: u64, highest: u64) -> Value {
    let (width, zeros) = (code.types[x].bits(), divisor.trailing_zeros());
    if divisor.is_power_of_two() {
        return code.with_constant(ShrU, x, zeros.into());
    }
    if let Some((factor, shift)) = reciprocal(divisor, width, highest) {
        let high = code.with_constant(MulHighU, x, factor);
        return code.with_constant(ShrU, high, shift);
    }
    if zeros > 0 {
        let smaller = code.with_constant(ShrU, x, zeros.into());
        return unsigned_quotient(code, smaller, divisor >> zeros, highest >> zeros);
    }
    // The reciprocal needs one more bit. Its top bit becomes a sum that is halved as it is formed.
    let shift = divisor.ilog2();
    let factor = (((2u128 << shift) - u128::from(divisor)) << width) / u128::from(divisor) + 1;
    let high = code.with_constant(MulHighU, x, factor as u64);
    let rest = code.alu(Sub, &[x, high]);
    let half = code.with_constant(ShrU, rest, 1);
    let sum = code.alu(Add, &[half, high]);
    code.with_constant(ShrU, sum, shift.into())
}

/// Shifts round down, so both ways correct a negative dividend towards zero.
fn signed_quotient(code: &mut Emitter, x: Value, divisor: u64) -> Value {
    let ty = code.types[x];
    let sign = code.with_constant(ShrS, x, (ty.bits() - 1).into());
    if divisor.is_power_of_two() {
        let bias = code.with_constant(ShrU, sign, (ty.bits() - divisor.ilog2()).into());
        let biased = code.alu(Add, &[x, bias]);
        return code.with_constant(ShrS, biased, divisor.ilog2().into());
    }
    let (factor, shift) = reciprocal(divisor, ty.bits(), 1 << (ty.bits() - 1))
        .expect("half the range leaves a bit to spare");
    let mut high = code.with_constant(MulHighS, x, factor);
    if ty.signed(factor) < 0 {
        high = code.alu(Add, &[high, x]);
    }
    let rounded_down = code.with_constant(ShrS, high, shift);
    code.alu(Sub, &[rounded_down, sign])
}
