//! The scratchpad and frame memory, which lie on the host's stack.

use super::Translator;
use super::emit::{Emitter, Region, host_type};
use super::tags::Tags;
use super::values::{Demand, Known};
use crate::jit::marks::{self, ANY_LOCAL, Mark};
use crate::state::FrameLayout;
use crate::timing::Layout;
use beltsim_machine::conasm::Code;
use beltsim_machine::conasm::resolved::{self, ResolvedCode, ValueId};
use beltsim_machine::ops::{Action, Storage, Type};
use cranelift_codegen::ir::types::{I8, I64};
use cranelift_codegen::ir::{InstBuilder, StackSlot, StackSlotData, StackSlotKind, Value};

pub struct Places {
    /// A word for each place, and then a byte for each.
    slot: StackSlot,
    tags: Vec<PlaceTags>,
    /// The marks before this one are the places'.
    pub first_local: Mark,
}

/// A place keeps the parts of a tag that some fill from it may find.
#[derive(Clone, Copy, Default)]
struct PlaceTags {
    mark: Option<Mark>,
    has_byte: bool,
}

impl Places {
    pub fn new(
        emit: &mut Emitter,
        frame: &FrameLayout,
        code: &Code,
        resolved: &ResolvedCode,
    ) -> Places {
        let (mut tags, mut marks) =
            (vec![PlaceTags::default(); frame.places.len()], ANY_LOCAL + 1..);
        for (label, block) in &resolved.blocks {
            for issue in block.issues() {
                let (place, value) = match issue.operation_in(&code.blocks[label]).action {
                    Action::Fill { from, .. } => (from, issue.results[0]),
                    // Calls and returns read these without a fill.
                    Action::Spill(to @ (Storage::Incoming(_) | Storage::Outgoing(_))) => {
                        (to, issue.operands[0])
                    }
                    _ => continue,
                };
                let (kept, found) = (&mut tags[frame.index(place)], block.values[value].tags);
                kept.has_byte |= has_byte(found);
                if found.bad_address && kept.mark.is_none() {
                    kept.mark = marks.next();
                }
            }
        }
        let data = StackSlotData::new(StackSlotKind::ExplicitSlot, 9 * tags.len() as u32, 3);
        Places {
            slot: emit.cursor.func.create_sized_stack_slot(data),
            tags,
            first_local: marks.start,
        }
    }
}

/// Whether a value with these possible tags needs [`Tags::byte`].
pub fn has_byte(tags: resolved::Tags) -> bool {
    tags.none || tags.bad_arithmetic
}

impl Translator<'_, '_> {
    pub(super) fn spill(&mut self, to: Storage, value: ValueId) {
        let known = self.get(value, Demand::Any);
        self.write_place(to, known);
        if let Some(address) = self.frame_address(to) {
            self.time_store(address);
        }
    }

    pub(super) fn fill(&mut self, action: &Action, value: ValueId) -> Known {
        let Action::Fill { from, ty } = *action else { unreachable!("not a fill") };
        if let Some(address) = self.frame_address(from) {
            self.values.flights[value].ready = Some(self.time_load(address, &[], action));
        }
        self.read_place(from, ty)
    }

    /// Where the caches see a place, relative to the program's memory, if they do.
    fn frame_address(&mut self, place: Storage) -> Option<Value> {
        let depth = self.outline.frame.depth(place).filter(|_| self.state.timing.is_some())?;
        let top = self.emit.ins().band_imm_u(self.stack, i64::from(u32::MAX));
        Some(self.emit.ins().iadd_imm_s(top, -((depth + Layout::MEMORY) as i64)))
    }

    pub(super) fn write_place(&mut self, place: Storage, known: Known) {
        let ([bits_at, byte_at], kept) = self.locate_place(place);
        let bits = self.emit.exact(&known);
        self.emit.store_at(Region::Places, bits, bits_at);
        if kept.has_byte {
            let byte = self.emit.or_zero(known.tags.byte);
            self.emit.store_at(Region::Places, byte, byte_at);
        }
        if let Some(mark) = kept.mark {
            self.values.spilled.insert(mark, known.tags.marks);
        }
    }

    pub(super) fn read_place(&mut self, place: Storage, ty: Type) -> Known {
        let ([bits_at, byte_at], kept) = self.locate_place(place);
        let marks = kept.mark.map(|mark| {
            self.values.spilled.get(&mark).cloned().unwrap_or_else(|| marks::only(mark))
        });
        let byte = kept.has_byte.then(|| self.emit.load_at(I8, Region::Places, byte_at));
        let bits = self.emit.load_at(host_type(ty), Region::Places, bits_at);
        Known::tagged(bits, Tags { marks: marks.unwrap_or_default(), byte })
    }

    /// Where its bits lie, and its byte.
    fn locate_place(&mut self, place: Storage) -> ([(Value, i32); 2], PlaceTags) {
        let (index, Places { slot, tags, .. }) = (self.outline.frame.index(place), &self.places);
        let base = self.emit.ins().stack_addr(I64, *slot, 0);
        ([8 * index, 8 * tags.len() + index].map(|offset| (base, offset as i32)), tags[index])
    }
}
