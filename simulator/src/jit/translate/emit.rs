//! Writes Cranelift's IR: blocks, accesses to the simulator's own data, the clock, and the rare
//! paths that lead to Rust.

use super::Links;
use crate::jit::STOPPED;
use crate::jit::runtime::{Event, Need, Request, Runtime};
use crate::state::Site;
use beltsim_machine::ops::{Constant, Trap, Type};
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::immediates::{Ieee32, Ieee64};
use cranelift_codegen::ir::types::{F32, F64, I32, I64};
use cranelift_codegen::ir::{
    self, AliasRegion, AliasRegionData, Block, BlockArg, Endianness, Function, InstBuilder,
    MemFlagsData, SigRef, StackSlot, StackSlotData, StackSlotKind, Value,
};
use strum::{EnumIter, IntoEnumIterator};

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
    /// Counters, passed values and the timing model.
    Records,
}

pub struct Emitter<'t> {
    pub cursor: FuncCursor<'t>,
    pub runtime: &'t mut Runtime,
    /// If not, its address and its length are constants.
    pub memory_grows: bool,
    pub anchor: Value,
    anchor_address: usize,
    anchor_home: StackSlot,
    pub entry_signature: SigRef,
    retreat: usize,
    attend: (usize, SigRef),
    shield: SigRef,
    regions: Vec<AliasRegion>,
    /// The words of the [marks](crate::jit::marks).
    pub marks: StackSlot,
    is_rare: bool,
    /// The running instruction.
    pub site: Site,
    /// The clock is this value plus `lag`, so it is advanced only at calls and exits.
    pub clock: Value,
    pub lag: u32,
    /// Reports a stop and returns. It takes the last three arguments of `attend`.
    stop: Block,
    /// The latest path to a trap, which further checks of the same instruction share.
    last_trap: Option<((Site, Value, Trap), Block)>,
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
        site: Site,
    ) -> (Self, Value, Value) {
        function.signature = links.entry.clone();
        let (entry, stop) = (function.dfg.make_block(), function.dfg.make_block());
        let [anchor, clock, stack, word] =
            [I64; 4].map(|ty| function.dfg.append_block_param(entry, ty));
        function.layout.append_block(entry);
        let region = |region| AliasRegionData { user_id: region as u32, description: "".into() };
        let mut emitter = Emitter {
            regions: Region::iter()
                .map(|each| function.dfg.alias_regions.push(region(each)))
                .collect(),
            entry_signature: function.import_signature(links.entry),
            retreat: links.retreat,
            attend: (links.attend.0, function.import_signature(links.attend.1)),
            shield: function.import_signature(links.shield),
            marks: function.create_sized_stack_slot(StackSlotData::new(
                StackSlotKind::ExplicitSlot,
                0,
                2,
            )),
            anchor_home: function.create_sized_stack_slot(StackSlotData::new(
                StackSlotKind::ExplicitSlot,
                8,
                3,
            )),
            cursor: FuncCursor::new(function).at_bottom(entry),
            runtime,
            memory_grows,
            anchor,
            anchor_address: links.anchor,
            site,
            clock,
            lag: 0,
            is_rare: false,
            stop,
            last_trap: None,
        };
        let home = emitter.slot_address(emitter.anchor_home);
        emitter.store_at(Region::Records, anchor, (home, 0));
        (emitter, stack, word)
    }

    pub fn finish(mut self) {
        let [request, clock, operand] = [I32, I64, I64].map(|ty| self.param(self.stop, ty));
        self.switch_to_rare(self.stop);
        self.renew_anchor();
        let attend = self.cursor.ins().iconst(I64, self.attend.0 as i64);
        self.cursor.ins().call_indirect(
            self.attend.1,
            attend,
            &[self.anchor, request, clock, operand],
        );
        let stopped = self.ins().iconst(I64, STOPPED as i64);
        self.ins().return_(&[stopped]);
    }

    /// Cranelift's allocator gives up on a value that lives through a whole large function, and
    /// loads it again for every use. A copy for each stretch of code stays in a register.
    pub fn renew_anchor(&mut self) {
        let home = self.slot_address(self.anchor_home);
        self.anchor = self.load_at(I64, Region::Records, (home, 0));
    }

    pub fn slot_address(&mut self, slot: StackSlot) -> Value {
        self.ins().stack_addr(I64, slot, 0)
    }

    pub fn ins(&mut self) -> impl InstBuilder<'_> {
        self.cursor.ins()
    }

    pub fn block(&mut self) -> Block {
        self.cursor.func.dfg.make_block()
    }

    pub fn param(&mut self, block: Block, ty: ir::Type) -> Value {
        self.cursor.func.dfg.append_block_param(block, ty)
    }

    /// A block that is begun from within a rare one is rare too.
    pub fn switch_to(&mut self, block: Block) {
        self.cursor.func.layout.append_block(block);
        self.cursor.goto_bottom(block);
        if self.is_rare {
            self.cursor.func.layout.set_cold(block);
        }
    }

    /// For the blocks at the end of the function.
    pub fn switch_to_rare(&mut self, block: Block) {
        self.is_rare = true;
        self.switch_to(block);
    }

    /// Writes code at the very start of the function.
    pub fn at_entry(&mut self, body: impl FnOnce(&mut Self)) {
        let entry = self.cursor.func.layout.entry_block().expect("the function has begun");
        self.cursor.goto_first_inst(entry);
        body(self);
    }

    pub fn jump(&mut self, block: Block, arguments: &[Value]) {
        let arguments: Vec<_> = arguments.iter().map(|&value| BlockArg::Value(value)).collect();
        self.ins().jump(block, &arguments);
    }

    /// Branches to `block` if the condition's truth is `when`, and otherwise goes on in a new block.
    pub fn branch(&mut self, condition: Value, when: bool, block: Block) {
        let next = self.block();
        let (if_true, if_false) = if when { (block, next) } else { (next, block) };
        self.ins().brif(condition, if_true, &[], if_false, &[]);
        self.switch_to(next);
    }

    /// Writes a rare block, and comes back to the current one.
    pub fn rare(&mut self, body: impl FnOnce(&mut Self)) -> Block {
        let (position, block) = (self.cursor.position(), self.block());
        let was_rare = std::mem::replace(&mut self.is_rare, true);
        self.switch_to(block);
        body(self);
        self.is_rare = was_rare;
        self.cursor.set_position(position);
        block
    }

    /// Runs `body` if the condition holds, which it seldom does.
    pub fn rarely(&mut self, condition: Value, body: impl FnOnce(&mut Self)) {
        let after = self.block();
        let block = self.rare(|emit| {
            body(emit);
            emit.jump(after, &[]);
        });
        self.ins().brif(condition, block, &[], after, &[]);
        self.switch_to(after);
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

    /// A word that only a call can change. A call renews the anchor, so to Cranelift the word is a
    /// constant, unless it lies too far from the anchor.
    pub fn load_lasting<T>(&mut self, pointer: *const T) -> Value {
        let ((base, offset), mut flags) = (self.locate(pointer), self.flags(Region::Runtime));
        if base == self.anchor {
            flags = flags.with_readonly().with_can_move();
        }
        self.ins().load(I64, flags, base, offset)
    }

    pub fn store<T>(&mut self, region: Region, value: Value, pointer: *const T) {
        let place = self.locate(pointer);
        self.store_at(region, value, place);
    }

    /// The instructions issued so far, the running one included.
    pub fn now(&mut self) -> Value {
        let (clock, lag) = (self.clock, self.lag);
        if lag == 0 { clock } else { self.ins().iadd_imm_u(clock, i64::from(lag)) }
    }

    /// The same, and from here on the only form of the clock that needs a register.
    pub fn catch_up(&mut self) -> Value {
        (self.clock, self.lag) = (self.now(), 0);
        self.clock
    }

    pub fn request(&mut self, need: Need) -> u32 {
        self.runtime.register(Request { site: self.site, lag: self.lag, need })
    }

    /// The last three arguments of `attend` and `report`.
    fn arguments(&mut self, request: u32, operand: Option<Value>) -> [Value; 3] {
        let operand = operand.map_or(self.clock, |operand| self.word(operand));
        [self.ins().iconst(I32, i64::from(request)), self.clock, operand]
    }

    /// Hands an event to the timing model.
    pub fn report(&mut self, event: Event, operand: Option<Value>) {
        let report =
            self.runtime.register_report(Request { site: self.site, lag: self.lag, need: event });
        let [report, clock, operand] = self.arguments(report, operand);
        // As a constant, its address would be hoisted and take a register from the usual path.
        let shield = self.load(I64, Region::Runtime, &raw const self.runtime.shield);
        self.cursor.ins().call_indirect(
            self.shield,
            shield,
            &[self.anchor, report, clock, operand],
        );
    }

    pub fn leave_to_retreat(&mut self, clock: Value, callers: Value, retreat: Value) {
        let address = self.cursor.ins().iconst(I64, self.retreat as i64);
        let inputs = [self.anchor, clock, callers, retreat];
        let call = self.cursor.ins().call_indirect(self.entry_signature, address, &inputs);
        let clock = self.cursor.func.dfg.first_result(call);
        self.ins().return_(&[clock]);
    }

    /// Ends the block with a stop.
    pub fn stop(&mut self, request: u32, operand: Option<Value>) {
        let arguments = self.arguments(request, operand);
        self.jump(self.stop, &arguments);
    }

    pub fn stop_if(&mut self, condition: Value, need: Need, operand: Option<Value>) {
        let request = self.request(need);
        let block = self.rare(|this| this.stop(request, operand));
        self.branch(condition, true, block);
    }

    pub fn trap_if(&mut self, condition: Value, trap: Trap) {
        let key = (self.site, self.clock, trap);
        let shared = self.last_trap.filter(|&(last, _)| last == key).map(|(_, block)| block);
        let block = shared.unwrap_or_else(|| {
            let request = self.request(Need::Trap(trap));
            self.rare(|this| this.stop(request, None))
        });
        self.last_trap = Some((key, block));
        self.branch(condition, true, block);
    }
}
