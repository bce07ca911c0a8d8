//! Compares, picks, and what the branches above a block say about their conditions.

use super::{Expression, Simplifier};
use crate::ssa::Value;
use beltsim_machine::ops::Opcode::{self, *};
use beltsim_machine::ops::Type;

/// The compare that is true exactly when this one is false.
pub fn inverse(opcode: Opcode) -> Option<Opcode> {
    let pairs = [(Eq, Ne), (LtS, GeS), (LtU, GeU), (LeS, GtS), (LeU, GtU), (FEq, FNe)];
    let mut both_ways = pairs.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]);
    both_ways.find(|pair| pair.0 == opcode).map(|pair| pair.1)
}

impl Simplifier<'_> {
    /// Notes what the only edge into the current block implies.
    pub(super) fn assume(&mut self, condition: Value, truth: bool) {
        self.truths[condition] = Some((self.block, truth));
    }

    /// Whether the value is other than zero here, if that is known.
    pub(super) fn truth(&self, condition: Value) -> Option<bool> {
        let assumed = |value: Value| {
            let (block, truth) = self.truths[value]?;
            self.cfg.dominates(block, self.block).then_some(truth)
        };
        self.value_of(condition).map(|bits| bits != 0).or_else(|| assumed(condition)).or_else(
            || {
                let (opcode, a, b) = self.operation(condition)?;
                let opposite =
                    self.lookup(Expression::Alu(inverse(opcode)?.on(self.types[a]), a, b))?;
                assumed(opposite).map(|truth| !truth)
            },
        )
    }

    /// A predicate needs no compare with zero. Also says whether the plainer one is the opposite.
    pub(super) fn plainest_condition(&self, mut condition: Value) -> (Value, bool) {
        let mut inverted = false;
        for _ in 0..4 {
            let Some((opcode @ (Eq | Ne), a, b)) = self.operation(condition) else { break };
            if self.types[a] != Type::I32 || self.value_of(b) != Some(0) {
                break;
            }
            (condition, inverted) = (a, inverted ^ (opcode == Eq));
        }
        (condition, inverted)
    }

    pub(super) fn pick(&mut self, condition: Value, a: Value, b: Value) -> Value {
        let (condition, inverted) = self.plainest_condition(condition);
        let (a, b) = if inverted { (b, a) } else { (a, b) };
        let is_itself = self.types[a] == Type::I32
            && self.is_flag(condition)
            && (self.value_of(a), self.value_of(b)) == (Some(1), Some(0));
        match self.truth(condition) {
            Some(true) => a,
            Some(false) => b,
            None if a == b => a,
            None if is_itself => condition,
            None => self.number(Expression::Pick(condition, a, b)),
        }
    }

    /// Whether it is a `w` that is 0 or 1.
    pub(super) fn is_flag(&self, value: Value) -> bool {
        self.types[value] == Type::I32 && self.bits.get(value).mask <= 1
    }

    /// Simplifies an integer compare with a constant.
    pub(super) fn compare(&mut self, opcode: Opcode, a: Value, bits: u64) -> Option<Value> {
        let highest = self.types[a].truncate(self.bits.get(a).mask);
        let only_use = self.operation(a).filter(|_| self.uses[a] <= 1);
        Some(match (opcode, bits, only_use) {
            (LtU, 0, _) => self.constant(Type::I32, 0),
            (GeU, 0, _) => self.constant(Type::I32, 1),
            (LtU | LeU | Ne, ..) if highest < bits => self.constant(Type::I32, 1),
            (GtU | GeU | Eq, ..) if highest < bits => self.constant(Type::I32, 0),
            (LtU, 1, _) | (LeU, 0, _) => self.with_constant(Eq, a, 0),
            (GeU, 1, _) | (GtU, 0, _) => self.with_constant(Ne, a, 0),
            (Ne, 0, _) if self.is_flag(a) => a,
            (Eq | Ne, ..) if bits == highest && bits.is_power_of_two() => {
                self.with_constant(inverse(opcode)?, a, 0)
            }
            (Eq, 0, Some((inner, x, y))) if self.is_flag(a) => self.binary(inverse(inner)?, x, y),
            (Eq | Ne, 1.., _) => {
                let (Add, x, y) = self.operation(a)? else { return None };
                let before = self.types[a].truncate(bits.wrapping_sub(self.value_of(y)?));
                // Otherwise `x` would stay alive beside the sum, for no operation saved.
                (before == 0 || only_use.is_some())
                    .then(|| self.with_constant(opcode, x, before))?
            }
            _ => return None,
        })
    }
}
