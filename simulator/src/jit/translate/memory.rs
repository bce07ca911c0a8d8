//! Loads and stores.

use super::Translator;
use super::emit::{Emitter, Region, host_type};
use super::tags::Tags;
use super::values::{Demand, Known, Recipe, Source};
use beltsim_machine::conasm::resolved::{Issue, ValueId};
use beltsim_machine::ops::{Access, Action, Address, Base, Constant, Trap, Width};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{self, InstBuilder, Value};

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

impl<'t> Translator<'t, '_> {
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
            (sum, tags) = (self.emit.ins().iadd(sum, scaled), self.emit.join(tags, &index.tags));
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

    fn host_address(&mut self, pointer: &Pointer) -> (Value, i32) {
        let (emit, offset) = (&mut self.emit, pointer.offset);
        let (base, offset) = if emit.memory_grows {
            let base = emit.load_lasting(&raw const emit.runtime.memory_base);
            match i32::try_from(offset) {
                Ok(offset) => (base, offset),
                Err(_) => (emit.ins().iadd_imm_u(base, i64::from(offset)), 0),
            }
        } else {
            emit.locate(emit.runtime.memory_base.wrapping_add(offset as usize))
        };
        (emit.ins().iadd(base, pointer.index), offset)
    }

    pub(super) fn issue_load(&mut self, issue: &'t Issue, action: &Action) {
        let Action::Load { address, .. } = *action else { unreachable!("not a load") };
        let (value, mut source) = (issue.results[0], Source::Operands(address, &issue.operands));
        if self.keeps_records() {
            let pointer = self.pointer(source, Demand::Any);
            self.report_load(&pointer);
            source = Source::Computed(pointer);
        }
        self.values.flights[value].source = Some(source);
    }

    pub(super) fn retire_load(&mut self, value: ValueId, access: Access, speculative: bool) {
        let source = self.values.flights[value].source.take().expect("a load has an address");
        if speculative {
            return self.put_off(value, Recipe::Load(access, source));
        }
        let pointer = self.pointer(source, Demand::Any);
        let known = if pointer.tags.is_empty() {
            self.plain_load(access, &pointer)
        } else {
            let bits = self.read_or(access, &pointer, |emit| {
                let tag = emit.whole_tag(&pointer.tags).expect("it has a part");
                let is_plain = emit.ins().icmp_imm_u(IntCC::Equal, tag, 0);
                emit.trap_if(is_plain, Trap::BadAddress);
            });
            Known::tagged(bits, pointer.tags)
        };
        self.values.define(value, known);
    }

    /// Faults on a bad address.
    pub(super) fn plain_load(&mut self, access: Access, pointer: &Pointer) -> Known {
        self.require_in_bounds(pointer, access.width);
        Known::plain(self.read(access, pointer))
    }

    pub(super) fn speculative_load(&mut self, access: Access, pointer: Pointer) -> Known {
        let mut tags = self.values.untested(pointer.tags.clone());
        if self.is_in_bounds(&pointer, access.width) {
            return Known { tags, ..self.plain_load(access, &pointer) };
        }
        let mark = self.new_mark();
        let bits = self.read_or(access, &pointer, |emit| match tags.byte {
            Some(byte) => {
                let is_plain = emit.ins().icmp_imm_u(IntCC::Equal, byte, 0);
                emit.rarely(is_plain, |emit| emit.set_mark(mark));
            }
            None => emit.set_mark(mark),
        });
        tags.marks.grow_and_insert(mark);
        Known::tagged(bits, tags)
    }

    /// If the address is out of bounds, runs `fail` instead and gives zero.
    fn read_or(
        &mut self,
        access: Access,
        pointer: &Pointer,
        fail: impl FnOnce(&mut Emitter),
    ) -> Value {
        let after = self.emit.block();
        let failed = self.emit.rare(|emit| {
            fail(emit);
            let zero = emit.constant(Constant::new(access.ty, 0));
            emit.jump(after, &[zero]);
        });
        let bad = self.emit.out_of_bounds(pointer, access.width);
        self.emit.branch(bad, true, failed);
        let bits = self.read(access, pointer);
        self.emit.jump(after, &[bits]);
        self.emit.switch_to(after);
        self.emit.param(after, host_type(access.ty))
    }

    fn read(&mut self, access: Access, pointer: &Pointer) -> Value {
        let ((base, offset), ty) = (self.host_address(pointer), host_type(access.ty));
        let flags = self.emit.flags(Region::Memory);
        let ins = self.emit.ins();
        match (access.width, access.signed) {
            (width, _) if width == Width::of(access.ty) => ins.load(ty, flags, base, offset),
            (Width::One, false) => ins.uload8(ty, flags, base, offset),
            (Width::One, true) => ins.sload8(ty, flags, base, offset),
            (Width::Two, false) => ins.uload16(ty, flags, base, offset),
            (Width::Two, true) => ins.sload16(ty, flags, base, offset),
            (_, false) => ins.uload32(flags, base, offset),
            (_, true) => ins.sload32(flags, base, offset),
        }
    }

    /// The loads that only this store needs become plain ones, before the others are settled.
    pub(super) fn store(&mut self, access: Access, address: Address, operands: &[ValueId]) {
        let settle = |this: &mut Self| this.settle(None);
        if operands.iter().any(|&operand| self.values.may_mix(operand)) {
            self.draft(Self::no_address);
        }
        self.unless_none(operands, settle, |this| {
            let pointer = this.pointer(Source::Operands(address, operands), Demand::Any);
            this.require_in_bounds(&pointer, access.width);
            this.draft(|_| pointer.origin);
            let mut bits = this.exact(operands[address.operands()]);
            if access.width != Width::of(access.ty) {
                let narrow = ir::Type::int_with_byte_size(access.width.bytes() as u16);
                bits = this.emit.ins().ireduce(narrow.expect("it is an integer's width"), bits);
            }
            let place = this.host_address(&pointer);
            this.emit.store_at(Region::Memory, bits, place);
        });
        self.advance();
    }
}
