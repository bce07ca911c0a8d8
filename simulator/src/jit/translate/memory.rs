//! Loads and stores, and the frame's own storage.

use super::Translator;
use super::emit::{Emitter, Region, host_type};
use super::tags::Tags;
use super::values::{Demand, Known, Recipe, Source};
use crate::jit::runtime::NOWHERE;
use crate::state::FrameLayout;
use crate::timing::Layout;
use beltsim_machine::conasm::Code;
use beltsim_machine::conasm::resolved::{Issue, ResolvedCode, ValueId};
use beltsim_machine::ops::{Access, Action, Address, Base, Storage, Trap, Type, Width};

use cranelift_codegen::ir::types::{I8, I32, I64};
use cranelift_codegen::ir::{self, InstBuilder, StackSlot, StackSlotData, StackSlotKind, Value};

/// An address in the program's memory. Its constant part is kept apart, to fold into the access.
#[derive(Clone)]
pub struct Pointer {
    /// Of 64 bits.
    pub index: Value,
    /// The value that the index extends. Pointers with the same one share their bounds checks.
    pub origin: Value,
    pub offset: u32,
    pub tags: Tags,
}

/// The scratchpad and frame memory, on the host's stack: a word for each place, then the tags.
pub struct Places {
    slot: StackSlot,
    /// For each place, whether any spill to it may have a tag.
    tagged: Vec<bool>,
}

impl Places {
    pub fn new(
        emit: &mut Emitter,
        frame: &FrameLayout,
        code: &Code,
        resolved: &ResolvedCode,
    ) -> Places {
        let mut tagged = vec![false; frame.places.len()];
        for (label, block) in &resolved.blocks {
            for issue in block.issues() {
                if let Action::Spill(place) = issue.operation_in(&code.blocks[label]).action {
                    tagged[frame.index(place)] |= block.values[issue.operands[0]].tags.any();
                }
            }
        }
        let data = StackSlotData::new(StackSlotKind::ExplicitSlot, 9 * tagged.len() as u32, 3);
        Places { slot: emit.cursor.func.create_sized_stack_slot(data), tagged }
    }
}

impl<'t> Translator<'t, '_> {
    pub(super) fn memory_len(&mut self) -> Value {
        if self.state.memory.can_grow() {
            self.emit.load(I64, Region::Runtime, &raw const self.emit.runtime.memory_len)
        } else {
            self.emit.ins().iconst(I64, self.state.memory.len() as i64)
        }
    }

    /// One of the runtime's addresses that change only when the memory grows.
    pub(super) fn moving_address<T>(&mut self, field: *const T) -> Value {
        let flags = self.emit.flags(Region::Runtime);
        let flags = if self.state.memory.can_grow() {
            flags
        } else {
            flags.with_readonly().with_can_move()
        };
        let (base, offset) = self.emit.locate(field);
        self.emit.ins().load(I64, flags, base, offset)
    }

    pub(super) fn pointer(&mut self, source: Source, demand: Demand) -> Pointer {
        let (address, operands) = match source {
            Source::Operands(address, operands) => (address, operands),
            Source::Computed(pointer) => {
                return Pointer { tags: self.values.untested(pointer.tags), ..pointer };
            }
        };
        let base = match address.base {
            Base::Operand => self.get(operands[0], demand),
            Base::Constant(base) => Known::plain(self.emit.ins().iconst(I32, i64::from(base))),
        };
        let (mut sum, mut tags) = (base.bits, base.tags);
        if let Some(shift) = address.shift {
            let index = self.get(operands[address.operands() - 1], demand);
            let scaled = self.emit.ins().ishl_imm_u(index.bits, i64::from(shift));
            (sum, tags) = (self.emit.ins().iadd(sum, scaled), self.join(tags, index.tags));
        }
        Pointer {
            index: self.emit.ins().uextend(I64, sum),
            origin: sum,
            offset: address.offset,
            tags,
        }
    }

    pub(super) fn whole(&mut self, pointer: &Pointer) -> Value {
        self.emit.ins().iadd_imm_u(pointer.index, i64::from(pointer.offset))
    }

    /// The pointer, or [`NOWHERE`] if it is bad.
    fn diverted(&mut self, pointer: &Pointer, bad: Option<Value>) -> Pointer {
        let Some(bad) = bad else { return pointer.clone() };
        let nowhere = self.emit.ins().iconst(I64, NOWHERE - i64::from(pointer.offset));
        Pointer { index: self.emit.ins().select(bad, nowhere, pointer.index), ..pointer.clone() }
    }

    fn host_address(&mut self, pointer: &Pointer) -> (Value, i32) {
        let base = self.moving_address(&raw const self.emit.runtime.memory_base);
        let (index, offset) = match i32::try_from(pointer.offset) {
            Ok(offset) => (pointer.index, offset),
            Err(_) => (self.whole(pointer), 0),
        };
        (self.emit.ins().iadd(base, index), offset)
    }

    pub(super) fn issue_load(&mut self, issue: &'t Issue, action: &Action) {
        let Action::Load { access, address, .. } = *action else { unreachable!("not a load") };
        let (value, mut source) = (issue.results[0], Source::Operands(address, &issue.operands));
        if self.state.timing.is_some() {
            let pointer = self.pointer(source, Demand::Any);
            let outside = self.out_of_bounds(&pointer, access.width).into_iter();
            let bad = outside.chain(pointer.tags.clone()).reduce(|a, b| self.emit.ins().bor(a, b));
            let diverted = self.diverted(&pointer, bad);
            let address = self.whole(&diverted);
            self.values.flights[value].ready = Some(self.time_load(address, action));
            source = Source::Computed(pointer);
        }
        self.values.flights[value].source = Some(source);
    }

    pub(super) fn retire_load(&mut self, value: ValueId, access: Access, speculative: bool) {
        let source = self.values.flights[value].source.take().expect("a load has an address");
        if speculative {
            return self.wait_or_make(value, Recipe::Load(access, source), true);
        }
        let pointer = self.pointer(source, Demand::Any);
        let known = if pointer.tags.is_empty() {
            self.load(access, pointer, Demand::Plain)
        } else {
            if let Some(failure) = self.out_of_bounds(&pointer, access.width) {
                let failure = self.unless_tagged(failure, &pointer.tags);
                self.emit.trap_if(failure, Trap::BadAddress);
            }
            Known { tags: pointer.tags.clone(), ..self.load(access, pointer, Demand::Any) }
        };
        self.values.define(value, known);
    }

    pub(super) fn load(&mut self, access: Access, mut pointer: Pointer, demand: Demand) -> Known {
        let tags = if demand == Demand::Plain {
            self.fault_on(&pointer.tags, false);
            self.check_bounds(&pointer, access.width);
            Tags::new()
        } else {
            let bad = self.out_of_bounds(&pointer, access.width);
            pointer = self.diverted(&pointer, bad);
            self.join(pointer.tags.clone(), bad)
        };
        let place = self.host_address(&pointer);
        let (ty, stored) = (host_type(access.ty), stored_type(access));
        let bits = match self.emit.load_at(stored, Region::Memory, place) {
            bits if stored == ty => bits,
            bits if access.signed => self.emit.ins().sextend(ty, bits),
            bits => self.emit.ins().uextend(ty, bits),
        };
        Known { bits, tags, loose_nan: false }
    }

    pub(super) fn store(&mut self, access: Access, address: Address, operands: &[ValueId]) {
        // The loads that only this store needs become plain ones, before the others are settled.
        let conditional = operands.iter().any(|&operand| self.values.may_be_none(operand));
        for &operand in operands {
            self.get(operand, if conditional { Demand::Any } else { Demand::Plain });
        }
        self.settle_loads();
        self.unless_none(operands, |this| {
            let pointer = this.pointer(Source::Operands(address, operands), Demand::Any);
            this.check_bounds(&pointer, access.width);
            let (mut bits, stored) =
                (this.exact(operands[address.operands()]), stored_type(access));
            if stored != host_type(access.ty) {
                bits = this.emit.ins().ireduce(stored, bits);
            }
            let place = this.host_address(&pointer);
            this.emit.store_at(Region::Memory, bits, place);
            if this.state.timing.is_some() {
                let address = this.whole(&pointer);
                this.time_store(address);
            }
        });
    }

    pub(super) fn spill(&mut self, to: Storage, value: ValueId) {
        let known = self.get(value, Demand::Any);
        self.write_place(to, &known);
        if let Some(address) = self.frame_address(to) {
            self.time_store(address);
        }
    }

    pub(super) fn fill(&mut self, action: &Action, value: ValueId) -> Known {
        let Action::Fill { from, ty } = *action else { unreachable!("not a fill") };
        if let Some(address) = self.frame_address(from) {
            self.values.flights[value].ready = Some(self.time_load(address, action));
        }
        self.read_place(from, ty, self.values.block.values[value].tags.any())
    }

    /// Where the caches see a place, relative to the program's memory, if they do.
    fn frame_address(&mut self, place: Storage) -> Option<Value> {
        let depth = self.outline.frame.depth(place).filter(|_| self.state.timing.is_some())?;
        let top = self.emit.ins().band_imm_u(self.stack, i64::from(u32::MAX));
        Some(self.emit.ins().iadd_imm_s(top, -((depth + Layout::MEMORY) as i64)))
    }

    pub(super) fn write_place(&mut self, place: Storage, known: &Known) {
        let ((bits_at, tag_at), bits) = (self.locate_place(place), self.emit.exact(known));
        self.emit.store_at(Region::Places, bits, bits_at);
        if let Some(tag_at) = tag_at {
            let tag = self.tag_or_zero(&known.tags);
            self.emit.store_at(Region::Places, tag, tag_at);
        }
    }

    pub(super) fn read_place(&mut self, place: Storage, ty: Type, with_tag: bool) -> Known {
        let (bits_at, tag_at) = self.locate_place(place);
        let tag = tag_at.filter(|_| with_tag).map(|at| self.emit.load_at(I8, Region::Places, at));
        Known::tagged(self.emit.load_at(host_type(ty), Region::Places, bits_at), tag)
    }

    fn locate_place(&mut self, place: Storage) -> ((Value, i32), Option<(Value, i32)>) {
        let (index, Places { slot, tagged }) = (self.outline.frame.index(place), &self.places);
        let base = self.emit.ins().stack_addr(I64, *slot, 0);
        (
            (base, 8 * index as i32),
            tagged[index].then_some((base, (8 * tagged.len() + index) as i32)),
        )
    }
}

/// The type of the bytes in memory.
fn stored_type(access: Access) -> ir::Type {
    let narrow = ir::Type::int_with_byte_size(access.width.bytes() as u16);
    narrow.filter(|_| access.width != Width::of(access.ty)).unwrap_or(host_type(access.ty))
}
