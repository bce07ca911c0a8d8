//! Bounds checks, and the proofs that make many of them needless. The memory never shrinks.

use super::Translator;
use super::emit::{Emitter, Region};
use super::memory::Pointer;
use beltsim_machine::module::PAGE_BYTES;
use beltsim_machine::ops::{Trap, Width};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{DataFlowGraph, InstBuilder, InstructionData, Opcode, Value};

/// How many operations deep an address is searched for a bound.
const SEARCH_DEPTH: u32 = 5;

impl Emitter<'_> {
    /// Not a lasting load, since the result may be used after a call.
    pub fn memory_pages(&mut self) -> Value {
        let len = self.load(I64, Region::Runtime, &raw const self.runtime.memory_len);
        let pages = self.ins().ushr_imm_u(len, i64::from(PAGE_BYTES.ilog2()));
        self.ins().ireduce(I32, pages)
    }

    pub fn out_of_bounds(&mut self, pointer: &Pointer, width: Width) -> Value {
        let (reach, len) = (pointer.reach(width) as i64, self.runtime.memory_len as i64);
        if self.memory_grows {
            let end = self.ins().iadd_imm_u(pointer.index, reach);
            let len = self.load_lasting(&raw const self.runtime.memory_len);
            self.ins().icmp(IntCC::UnsignedGreaterThan, end, len)
        } else {
            self.ins().icmp_imm_s(IntCC::SignedGreaterThan, pointer.index, len - reach)
        }
    }

    pub fn check_bounds(&mut self, pointer: &Pointer, width: Width) {
        let bad = self.out_of_bounds(pointer, width);
        self.trap_if(bad, Trap::BadAddress);
    }
}

impl Translator<'_, '_> {
    pub(super) fn is_in_bounds(&self, pointer: &Pointer, width: Width) -> bool {
        let greatest = upper_bound(&self.emit.cursor.func.dfg, pointer.index, SEARCH_DEPTH);
        greatest.saturating_add(pointer.reach(width)) <= self.state.memory.len()
            || self.values.checked_reach(pointer.origin) >= pointer.reach(width)
    }

    /// Checks what is not yet known.
    pub(super) fn require_in_bounds(&mut self, pointer: &Pointer, width: Width) {
        if !self.is_in_bounds(pointer, width) {
            self.emit.check_bounds(pointer, width);
            self.values.set_checked_reach(pointer.origin, pointer.reach(width));
        }
    }
}

impl Pointer {
    /// How far past the index the access ends.
    fn reach(&self, width: Width) -> u64 {
        u64::from(self.offset) + u64::from(width.bytes())
    }
}

pub fn as_constant(dfg: &DataFlowGraph, value: Value) -> Option<u64> {
    match dfg.insts[dfg.value_def(value).inst()?] {
        InstructionData::UnaryImm { imm, .. } => Some(imm.bits() as u64),
        _ => None,
    }
}

/// The greatest that an integer can be as an unsigned number, as far as a short search shows.
fn upper_bound(dfg: &DataFlowGraph, value: Value, depth: u32) -> u64 {
    let bits = dfg.value_type(value).bits();
    let any = u64::MAX >> (64 - bits);
    let Some(inst) = dfg.value_def(value).inst().filter(|_| depth > 0) else { return any };
    let operands = dfg.inst_args(inst);
    let bound = |index: usize| upper_bound(dfg, operands[index], depth - 1);
    let count = || as_constant(dfg, operands[1]).map(|count| count % u64::from(bits));
    let found = match dfg.insts[inst].opcode() {
        Opcode::Iconst => as_constant(dfg, value),
        Opcode::Uload8 => Some(u8::MAX.into()),
        Opcode::Uload16 => Some(u16::MAX.into()),
        Opcode::Uextend => Some(bound(0)),
        Opcode::Band => Some(bound(0).min(bound(1))),
        Opcode::Iadd => bound(0).checked_add(bound(1)),
        Opcode::Ishl => count().and_then(|count| bound(0).checked_mul(1 << count)),
        Opcode::Ushr => count().map(|count| bound(0) >> count),
        _ => None,
    };
    // Past the type's range the operation may wrap, and then the result is anything.
    found.map_or(any, |found| found.min(any))
}
