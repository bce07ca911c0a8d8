//! The operators on whole ranges of memory. Short copies and fills are expanded in place, and
//! the others call routines that are added to the program.

use super::body::Translator;
use crate::ssa::{Function, Value};
use beltsim_machine::module::{Body, FunctionId, Signature};
use beltsim_machine::ops::{Access, Action, Constant, Opcode, Type, Width};

/// A copy in place holds all that it moves at once, so it has the lower limit.
const MAX_SHORT_COPY: u32 = 32;
const MAX_SHORT_FILL: u32 = 64;

#[derive(Clone, Copy, PartialEq)]
enum Routine {
    Grow,
    Copy,
    Fill,
}

/// The routines that the module needs, in the order of their declarations.
#[derive(Default)]
pub struct Routines(Vec<(Routine, FunctionId)>);

impl Routines {
    pub fn bodies(&self) -> impl Iterator<Item = Body<Function>> {
        self.0.iter().map(|(routine, _)| match routine {
            Routine::Grow => Body::MemoryGrow,
            Routine::Copy => written_in_text(include_str!("copy.wat")),
            Routine::Fill => written_in_text(include_str!("fill.wat")),
        })
    }
}

/// The only function of a module. It has no place in the program's source, so it loses its origins.
fn written_in_text(text: &str) -> Body<Function> {
    let program = super::text::read(text, &[]).expect("the routines are valid");
    let mut function = program.code().next().expect("there is a function").1.clone();
    for block in function.blocks.values_mut() {
        block.exit_origin = None;
        block.insts.iter_mut().for_each(|inst| inst.origin = None);
    }
    Body::Code(function)
}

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
            self.constant(Constant::new(Type::I64, bits));
            self.apply(Action::alu(opcode.on(Type::I64)), 2, [Type::I64]);
        }
        self.pop()
    }

    fn call_routine(&mut self, routine: Routine) {
        let known = self.module.routines.0.iter().find(|known| known.0 == routine);
        let id = known.map(|known| known.1).unwrap_or_else(|| {
            let (name, params, results) = match routine {
                Routine::Grow => ("memory.grow", 1, 1),
                Routine::Copy => ("memory.copy", 3, 0),
                Routine::Fill => ("memory.fill", 3, 0),
            };
            let [params, results] = [params, results].map(|count| vec![Type::I32; count]);
            let id = self.module.declare(name, Signature { params, results });
            self.module.routines.0.push((routine, id));
            id
        });
        self.call(id);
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
