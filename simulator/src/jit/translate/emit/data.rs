//! Accesses to the host's memory.

use super::Emitter;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{
    self, Endianness, Function, InstBuilder, MemFlagsData, StackSlot, StackSlotData, StackSlotKind,
    Value,
};
use strum::EnumIter;

/// Accesses in different regions never overlap, which lets Cranelift reuse loaded values.
#[derive(Clone, Copy, EnumIter)]
pub enum Region {
    Memory,
    Globals,
    /// The scratchpad and frame memory.
    Places,
    Marks,
    /// Changed only by Rust.
    Runtime,
    /// Counters and passed values.
    Records,
    /// The recorder's buffer.
    Stream,
}

/// Aligned for words.
pub fn stack_slot(function: &mut Function, bytes: usize) -> StackSlot {
    function.create_sized_stack_slot(StackSlotData::new(
        StackSlotKind::ExplicitSlot,
        bytes as u32,
        3,
    ))
}

impl Emitter<'_> {
    /// Cranelift's allocator gives up on a value that lives through a whole large function, and
    /// loads it again for every use. A copy for each stretch of code stays in a register.
    pub fn renew_anchor(&mut self) {
        let home = self.slot_address(self.anchor_home);
        self.anchor = self.load_at(I64, Region::Records, (home, 0));
    }

    pub fn slot_address(&mut self, slot: StackSlot) -> Value {
        self.ins().stack_addr(I64, slot, 0)
    }

    /// For an access that is known to be within bounds.
    pub fn flags(&self, region: Region) -> MemFlagsData {
        let flags = match region {
            Region::Memory => MemFlagsData::new().with_notrap().with_endianness(Endianness::Little),
            _ => MemFlagsData::trusted(),
        };
        flags.with_alias_region(Some(self.regions[region as usize]))
    }

    /// A host address as a base and an offset. Most lie close enough to the anchor to share it.
    pub fn locate<T>(&mut self, pointer: *const T) -> (Value, i32) {
        match i32::try_from(pointer.addr().wrapping_sub(self.anchor_address) as isize) {
            Ok(offset) => (self.anchor, offset),
            Err(_) => (self.ins().iconst(I64, pointer.addr() as i64), 0),
        }
    }

    /// The same for the element of an array that an index of 64 bits selects.
    pub fn element<T>(&mut self, array: *const T, index: Value) -> (Value, i32) {
        let (base, offset) = self.locate(array);
        let bytes = self.ins().imul_imm_u(index, size_of::<T>() as i64);
        (self.ins().iadd(base, bytes), offset)
    }

    pub fn load_at(&mut self, ty: ir::Type, region: Region, (base, offset): (Value, i32)) -> Value {
        let flags = self.flags(region);
        self.ins().load(ty, flags, base, offset)
    }

    pub fn store_at(&mut self, region: Region, value: Value, (base, offset): (Value, i32)) {
        let flags = self.flags(region);
        self.ins().store(flags, value, base, offset);
    }

    pub fn load<T>(&mut self, ty: ir::Type, region: Region, pointer: *const T) -> Value {
        let place = self.locate(pointer);
        self.load_at(ty, region, place)
    }

    /// A word that only a call can change, for a use before the next call. A call renews the anchor,
    /// so to Cranelift the word is a constant, unless it lies too far from the anchor.
    pub fn load_lasting<T>(&mut self, pointer: *const T) -> Value {
        let ((base, offset), mut flags) = (self.locate(pointer), self.flags(Region::Runtime));
        if base == self.anchor {
            flags = flags.with_readonly().with_can_move();
        }
        self.ins().load(I64, flags, base, offset)
    }

    pub fn add_to(&mut self, counter: *mut u64, amount: Value) {
        let place = self.locate(counter);
        let count = self.load_at(I64, Region::Records, place);
        let count = self.ins().iadd(count, amount);
        self.store_at(Region::Records, count, place);
    }

    pub fn store<T>(&mut self, region: Region, value: Value, pointer: *const T) {
        let place = self.locate(pointer);
        self.store_at(region, value, place);
    }
}
