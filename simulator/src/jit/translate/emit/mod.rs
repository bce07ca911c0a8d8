//! Writes Cranelift's IR, and keeps the position.

mod blocks;
mod data;
mod requests;

pub use data::{Region, stack_slot};

use super::Links;
use crate::Location;
use crate::jit::runtime::Runtime;
use crate::state::Halt;
use beltsim_machine::ops::{Constant, Trap, Type};
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::immediates::{Ieee32, Ieee64};
use cranelift_codegen::ir::types::{F32, F64, I32, I64};
use cranelift_codegen::ir::{
    self, AliasRegion, AliasRegionData, Block, Function, InstBuilder, MemFlagsData, SigRef,
    StackSlot, Value,
};
use strum::IntoEnumIterator;

pub struct Emitter<'t> {
    pub cursor: FuncCursor<'t>,
    pub runtime: &'t mut Runtime,
    /// If not, its address and its length are constants.
    pub memory_grows: bool,
    /// An address that most of the simulator's own data lies close to.
    pub anchor: Value,
    anchor_address: usize,
    anchor_home: StackSlot,
    pub entry_signature: SigRef,
    retreat: usize,
    /// The entry through which a function that catches exceptions makes its calls.
    pub catching: usize,
    attend: (usize, SigRef),
    shield: SigRef,
    regions: Vec<AliasRegion>,
    /// The words of the [marks](crate::jit::marks).
    pub marks: StackSlot,
    /// Whether the blocks that are begun now seldom run.
    pub is_rare: bool,
    /// Where the frame would be left, if it were now.
    pub halt: Halt,
    /// These two stand for those of the recorder, which learns them only when Rust is called.
    pub position: Value,
    pub reported: u32,
    /// Reports a stop and returns. It takes the last three arguments of `attend`.
    stop: Block,
    /// Only returns.
    stopped: Block,
    /// The latest path to a trap, which further checks of the same instruction share.
    last_trap: Option<((Location, u32, Value, Trap), Block)>,
}

pub fn host_type(ty: Type) -> ir::Type {
    match ty {
        Type::I32 => I32,
        Type::I64 => I64,
        Type::F32 => F32,
        Type::F64 => F64,
    }
}

impl<'t> Emitter<'t> {
    /// Starts a function. Also returns its last two arguments.
    pub fn new(
        function: &'t mut Function,
        links: Links,
        runtime: &'t mut Runtime,
        memory_grows: bool,
        halt: Halt,
    ) -> (Self, Value, Value) {
        function.signature = links.entry.clone();
        let [entry, stop, stopped] = [(); 3].map(|()| function.dfg.make_block());
        let [anchor, position, stack, word] =
            [I64; 4].map(|ty| function.dfg.append_block_param(entry, ty));
        function.layout.append_block(entry);
        let region = |region| AliasRegionData { user_id: region as u32, description: "".into() };
        let mut emitter = Emitter {
            regions: Region::iter()
                .map(|each| function.dfg.alias_regions.push(region(each)))
                .collect(),
            entry_signature: function.import_signature(links.entry),
            retreat: links.retreat,
            catching: links.catching,
            attend: (links.attend.0, function.import_signature(links.attend.1)),
            shield: function.import_signature(links.shield),
            marks: stack_slot(function, 0),
            anchor_home: stack_slot(function, size_of::<usize>()),
            cursor: FuncCursor::new(function).at_bottom(entry),
            runtime,
            memory_grows,
            anchor,
            anchor_address: links.anchor,
            halt,
            position,
            reported: 0,
            is_rare: false,
            stop,
            stopped,
            last_trap: None,
        };
        let home = emitter.slot_address(emitter.anchor_home);
        emitter.store_at(Region::Records, anchor, (home, 0));
        (emitter, stack, word)
    }

    pub fn ins(&mut self) -> impl InstBuilder<'_> {
        self.cursor.ins()
    }

    pub fn type_of(&self, value: Value) -> ir::Type {
        self.cursor.func.dfg.value_type(value)
    }

    pub fn constant(&mut self, Constant { ty, bits }: Constant) -> Value {
        match ty {
            Type::I32 | Type::I64 => self.ins().iconst(host_type(ty), bits as i64),
            Type::F32 => self.ins().f32const(Ieee32::with_bits(bits as u32)),
            Type::F64 => self.ins().f64const(Ieee64::with_bits(bits)),
        }
    }

    pub fn reinterpret(&mut self, ty: ir::Type, value: Value) -> Value {
        self.ins().bitcast(ty, MemFlagsData::new(), value)
    }

    /// A value's bits, zero-extended to 64.
    pub fn word(&mut self, value: Value) -> Value {
        let ty = self.type_of(value);
        let bits = if ty.is_float() { self.reinterpret(ty.as_int(), value) } else { value };
        if ty.bits() < 64 { self.ins().uextend(I64, bits) } else { bits }
    }

    pub fn of_word(&mut self, ty: Type, word: Value) -> Value {
        let bits = if ty.bits() < 64 { self.ins().ireduce(I32, word) } else { word };
        if ty.is_float() { self.reinterpret(host_type(ty), bits) } else { bits }
    }
}
