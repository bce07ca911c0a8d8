//! The counters of a loop with one edge back, and the one that ends it.

use super::emit::Emitter;
use crate::analysis::{Aliases, Sum};
use crate::ssa::{BlockId, EdgeId, Exit, Function, Value};
use beltsim_machine::ops::{Opcode::*, Type};

#[derive(Clone, Copy)]
pub struct CountedLoop<'a> {
    pub function: &'a Function,
    pub aliases: &'a Aliases<'a>,
    /// With those of inner loops. The header is first.
    pub blocks: &'a [BlockId],
    pub back: EdgeId,
}

/// The loop ends at the latest after the iteration in which `params[index] + offset` equals `bound`.
#[derive(Clone, Copy)]
pub struct Count {
    pub index: usize,
    pub step: i32,
    pub offset: u32,
    /// `None` is zero.
    pub bound: Option<Value>,
    /// Whether the edge back is taken in every iteration before that.
    pub is_exact: bool,
}

impl CountedLoop<'_> {
    pub fn params(&self) -> &[Value] {
        &self.function.blocks[self.blocks[0]].params
    }

    pub fn is_invariant(&self, value: Value) -> bool {
        self.aliases
            .definitions
            .get(value)
            .is_some_and(|definition| !self.blocks.contains(&definition.block()))
    }

    /// What each iteration adds to a parameter of the header, if that is always the same.
    pub fn step(&self, index: usize) -> Option<Sum> {
        let param =
            Some(self.params()[index]).filter(|&param| self.function.types[param] == Type::I32)?;
        let step = self
            .aliases
            .sums
            .get(self.function[self.back].args[index])
            .plus(&Sum::of_value(param), u32::MAX)?;
        step.terms().all(|(term, _)| self.is_invariant(term)).then_some(step)
    }

    pub fn count(&self) -> Option<Count> {
        let Exit::Branch { condition, .. } = self.function.blocks[self.back.from].exit else {
            return None;
        };
        let compare =
            self.aliases.definitions.inst(self.function, condition).and_then(|inst| inst.binary());
        let (a, b, is_exact) = match (compare, self.back.index) {
            (Some((Ne, a, b)), 0) | (Some((Eq, a, b)), 1) => (a, Some(b), true),
            (Some((LtS | LtU | GtS | GtU, a, b)), 0) | (Some((LeS | LeU | GeS | GeU, a, b)), 1) => {
                (a, Some(b), false)
            }
            (_, 0) => (condition, None, true),
            _ => return None,
        };
        let (counter, bound) = match b {
            Some(b) if !self.is_invariant(b) => {
                (b, Some(Some(a).filter(|&a| self.is_invariant(a))?))
            }
            _ => (a, b),
        };
        let sums = &self.aliases.sums;
        let offset = |(index, &param)| {
            Some((index, sums.get(counter).distance_from(&Sum::of_value(param))?))
        };
        let (index, offset) = self.params().iter().enumerate().find_map(offset)?;
        let step = self.step(index)?.distance_from(&Sum::default())?.cast_signed();
        let is_usable = self.function.types[counter] == Type::I32
            && (1..1 << 20).contains(&step.unsigned_abs());
        is_usable.then_some(Count { index, step, offset, bound, is_exact })
    }
}

impl Count {
    /// How far a counter with this value is from the one of the last iteration, towards that.
    pub fn emit_left(&self, code: &mut Emitter, counter: Value) -> Value {
        let bound = self.bound.unwrap_or_else(|| code.constant(Type::I32, 0));
        let last = code.with_constant(Sub, bound, self.offset.into());
        code.alu(Sub, &if self.step > 0 { [last, counter] } else { [counter, last] })
    }
}
