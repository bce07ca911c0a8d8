//! NaR and None in compiled code. A value's tag is kept as a list of the tags that flow into it, so
//! arithmetic spends nothing on it, and a use tests each origin once.

use super::Translator;
use super::values::Demand;
use crate::jit::runtime::Need;
use crate::state::Tag;
use beltsim_machine::conasm::resolved::ValueId;
use beltsim_machine::ops::Trap;
use cranelift_codegen::ir::types::I8;
use cranelift_codegen::ir::{InstBuilder, Value};
use smallvec::SmallVec;

/// A longer list is merged into one tag, since each of its entries holds a host register.
const MAX_TAGS: usize = 3;

/// Bytes that each hold a [`Tag`], to be combined in order by [`Tag::then`].
pub type Tags = SmallVec<[Value; MAX_TAGS + 1]>;

impl Translator<'_, '_> {
    pub(super) fn join(&mut self, mut tags: Tags, more: impl IntoIterator<Item = Value>) -> Tags {
        for tag in more {
            if !tags.contains(&tag) {
                tags.push(tag);
            }
        }
        let tags = self.values.untested(tags);
        if tags.len() > MAX_TAGS { self.tag(&tags).into_iter().collect() } else { tags }
    }

    /// The list as one tag.
    pub(super) fn tag(&mut self, tags: &[Value]) -> Option<Value> {
        tags.iter().copied().reduce(|first, second| {
            if self.one_kind_of_nar {
                return self.emit.ins().bor(first, second);
            }
            let none = self.emit.ins().band_imm_u(second, i64::from(Tag::NONE.0));
            let first_or_none = self.emit.ins().bor(first, none);
            self.emit.ins().select(first, first_or_none, second)
        })
    }

    pub(super) fn tag_or_zero(&mut self, tags: &[Value]) -> Value {
        self.tag(tags).unwrap_or_else(|| self.emit.ins().iconst(I8, 0))
    }

    /// An operation on a tagged operand does not fail by itself.
    pub(super) fn unless_tagged(&mut self, failure: Value, operands: &[Value]) -> Value {
        let Some(tag) = self.tag(operands) else { return failure };
        let zero = self.emit.ins().iconst(I8, 0);
        self.emit.ins().select(tag, zero, failure)
    }

    pub(super) fn fault_on(&mut self, tags: &[Value], may_be_none: bool) {
        if self.one_kind_of_nar && !may_be_none {
            tags.iter().for_each(|&tag| self.emit.trap_if(tag, Trap::BadAddress));
        } else if let Some(tag) = self.tag(tags) {
            self.emit.stop_if(tag, Need::Tagged, Some(tag));
        }
        tags.iter().for_each(|&tag| self.values.set_tested(tag));
    }

    /// An effect that faults if one of its operands is a NaR, and does not happen if one is None.
    pub(super) fn unless_none(&mut self, operands: &[ValueId], effect: impl FnOnce(&mut Self)) {
        if !operands.iter().any(|&operand| self.values.may_be_none(operand)) {
            operands.iter().for_each(|&operand| drop(self.get(operand, Demand::Plain)));
            return effect(self);
        }
        let tags: Vec<_> =
            operands.iter().flat_map(|&operand| self.get(operand, Demand::Any).tags).collect();
        let (tag, after) = (self.tag_or_zero(&tags), self.emit.block());
        if operands.iter().any(|&operand| self.values.block.values[operand].tags.nar) {
            let none = self.emit.ins().band_imm_u(tag, i64::from(Tag::NONE.0));
            self.emit.branch(none, true, after);
            self.emit.stop_if(tag, Need::Tagged, Some(tag));
        } else {
            self.emit.branch(tag, true, after);
        }
        self.aside(effect);
        self.emit.jump(after, &[]);
        self.emit.switch_to(after);
    }
}
