//! The operators on whole ranges of memory. Short copies and fills are expanded in place, and
//! the others call routines that are added to the program.

use super::body::Translator;
use super::routines::Routine;
use crate::ssa::Value;
use beltsim_machine::module::GlobalId;
use beltsim_machine::ops::{Access, Action, Constant, Opcode, Type, Width};

/// A copy in place holds all that it moves at once, so it has the lower limit.
const MAX_SHORT_COPY: u32 = 32;
const MAX_SHORT_FILL: u32 = 64;

impl Translator<'_> {
    pub fn grow_memory(&mut self) {
        self.call_routine(Routine::Grow);
    }

    pub fn copy_memory(&mut self) {
        let Some(length) = self.pop_short_length(MAX_SHORT_COPY) else {
            return self.call_routine(Routine::Copy);
        };
        let (from, to) = (self.pop(), self.pop());
        for (access, offset) in pieces(length) {
            self.stack.extend([to, from]);
            self.load(access, offset);
        }
        pieces(length).rev().for_each(|(access, offset)| self.store(access, offset));
    }

    pub fn fill_memory(&mut self) {
        let Some(length) = self.pop_short_length(MAX_SHORT_FILL) else {
            return self.call_routine(Routine::Fill);
        };
        let (pattern, to) = (self.pop_repeated_byte(), self.pop());
        for (access, offset) in pieces(length).rev() {
            self.stack.extend([to, pattern]);
            self.store(access, offset);
        }
    }

    fn pop_short_length(&mut self, limit: u32) -> Option<u32> {
        let last = self.function.blocks[self.current()].insts.last()?;
        let Action::Constant(Constant { bits, .. }) = last.action else { return None };
        let is_short = self.stack.ends_with(&last.results) && (1..=limit.into()).contains(&bits);
        is_short.then(|| {
            self.pop();
            bits as u32
        })
    }

    fn pop_repeated_byte(&mut self) -> Value {
        self.apply(Action::alu(Opcode::WidenU.on(Type::I32)), 1, [Type::I64]);
        for (opcode, bits) in [(Opcode::And, 0xff), (Opcode::Mul, u64::MAX / 0xff)] {
            self.binary(opcode, Constant::new(Type::I64, bits));
        }
        self.pop()
    }

    /// The host copies the bytes, and copying them again where they lie stands for the cost.
    pub fn init_memory(&mut self, segment: u32) {
        let (to, length) = (self.stack[self.stack.len() - 3], self.stack[self.stack.len() - 1]);
        let state = self.segment_state(segment);
        self.apply(Action::GetGlobal(state), 0, [Type::I32]);
        self.call_routine(Routine::Init);
        self.stack.extend([to, to, length]);
        self.call_routine(Routine::Copy);
    }

    pub fn drop_segment(&mut self, segment: u32) {
        let state = self.segment_state(segment);
        self.constant(Constant::new(Type::I32, 0));
        self.apply(Action::SetGlobal(state), 1, []);
    }

    /// Holds the segment's place among the passive ones, from 1, or 0 while it is empty.
    fn segment_state(&mut self, segment: u32) -> GlobalId {
        let globals = &mut self.module.interface.globals;
        *self
            .module
            .segment_states
            .entry(segment)
            .or_insert_with(|| globals.push(Constant::new(Type::I32, 0)))
    }
}

/// The fewest equal accesses that cover a length. The last may overlap the one before. It is
/// stored first, so that a range that is out of bounds traps before anything is written.
fn pieces(length: u32) -> impl DoubleEndedIterator<Item = (Access, u32)> {
    let widths = [Width::Eight, Width::Four, Width::Two];
    let width = widths.into_iter().find(|width| width.bytes() <= length).unwrap_or(Width::One);
    let (access, bytes) = (Access { ty: Type::I64, width, signed: false }, width.bytes());
    (0..length.div_ceil(bytes)).map(move |index| (access, (index * bytes).min(length - bytes)))
}
