//! The scratchpad and frame memory, which lie on the host's stack.

use super::Translator;
use super::emit::{Emitter, Region, host_type, stack_slot};
use super::tags::Tags;
use super::values::{Demand, Known, Recipe};
use crate::jit::marks::Style;
use crate::state::FrameLayout;
use beltsim_machine::conasm::Code;
use beltsim_machine::conasm::resolved::{ResolvedCode, ValueId};
use beltsim_machine::ops::{Action, Storage, Type};
use cranelift_codegen::ir::types::I8;
use cranelift_codegen::ir::{StackSlot, Value};

pub struct Places {
    /// A word for each place, and then a byte for each.
    slot: StackSlot,
    /// For each place, whether any spill to it needs that byte.
    has_byte: Vec<bool>,
}

impl Places {
    pub fn new(
        emit: &mut Emitter,
        frame: &FrameLayout,
        code: &Code,
        resolved: &ResolvedCode,
        style: Style,
    ) -> Places {
        let mut has_byte = vec![false; frame.places.len()];
        for (label, block) in &resolved.blocks {
            for issue in block.issues() {
                if let Action::Spill(place) = issue.operation_in(&code.blocks[label]).action {
                    has_byte[frame.index(place)] |=
                        style.keeps_byte(block.values[issue.operands[0]].tags);
                }
            }
        }
        Places { slot: stack_slot(emit.cursor.func, 9 * has_byte.len()), has_byte }
    }
}

impl Translator<'_, '_> {
    pub(super) fn spill(&mut self, to: Storage, value: ValueId) {
        let known = self.get(value, Demand::Any);
        self.write_place(to, known);
        self.report_place(to);
    }

    pub(super) fn fill(&mut self, action: &Action, value: ValueId) {
        let Action::Fill { from, ty } = *action else { unreachable!("not a fill") };
        self.report_place(from);
        self.put_off(value, Recipe::Fill(from, ty));
    }

    pub(super) fn write_place(&mut self, place: Storage, known: Known) {
        self.settle(Some(place));
        let index = self.outline.frame.index(place);
        let ((bits_at, byte_at), bits) = (self.locate_place(index), self.emit.exact(&known));
        // A retreat hands on the whole word.
        let bits = if self.emit.type_of(bits).bits() < 64 { self.emit.word(bits) } else { bits };
        self.emit.store_at(Region::Places, bits, bits_at);
        if let Some(byte_at) = byte_at {
            let byte = self.lasting_byte(&known.tags);
            self.emit.store_at(Region::Places, byte, byte_at);
        }
        if known.tags.marks.is_clear() {
            self.values.spilled.remove(&index);
        } else {
            self.values.spilled.insert(index, known.tags.marks);
        }
    }

    pub(super) fn read_place(&mut self, place: Storage, ty: Type) -> Known {
        let index = self.outline.frame.index(place);
        let (bits_at, byte_at) = self.locate_place(index);
        let tags = Tags {
            marks: self.values.spilled.get(&index).cloned().unwrap_or_default(),
            byte: byte_at.map(|at| self.emit.load_at(I8, Region::Places, at)),
        };
        Known::tagged(self.emit.load_at(host_type(ty), Region::Places, bits_at), tags)
    }

    /// Where its bits lie, and its byte.
    fn locate_place(&mut self, index: usize) -> ((Value, i32), Option<(Value, i32)>) {
        let Places { slot, ref has_byte } = self.places;
        let base = self.emit.slot_address(slot);
        (
            (base, 8 * index as i32),
            has_byte[index].then_some((base, (8 * has_byte.len() + index) as i32)),
        )
    }
}
