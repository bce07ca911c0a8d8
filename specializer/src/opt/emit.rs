//! Writes new instructions for the passes that expand or rebuild code.

use crate::analysis::Sum;
use crate::ssa::{Function, Inst, Replacements, Value};
use beltsim_machine::conasm::Origin;
use beltsim_machine::ops::{Action, Constant, Opcode, Type};
use cranelift_entity::PrimaryMap;
use smallvec::smallvec;

pub struct Emitter<'a> {
    pub types: &'a mut PrimaryMap<Value, Type>,
    pub insts: Vec<Inst>,
    pub origin: Option<Origin>,
}

impl<'a> Emitter<'a> {
    pub fn new(types: &'a mut PrimaryMap<Value, Type>, origin: Option<Origin>) -> Emitter<'a> {
        Emitter { types, insts: Vec::new(), origin }
    }

    pub fn emit(&mut self, action: Action, args: &[Value], ty: Type) -> Value {
        let result = self.types.push(ty);
        self.insts.push(Inst::new(action, args, smallvec![result], self.origin));
        result
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.emit(Action::Constant(Constant::new(ty, bits)), &[], ty)
    }

    pub fn alu(&mut self, opcode: Opcode, args: &[Value]) -> Value {
        let alu = opcode.on(self.types[args[0]]);
        self.emit(Action::alu(alu), args, alu.result())
    }

    pub fn with_constant(&mut self, opcode: Opcode, a: Value, bits: u64) -> Value {
        let b = self.constant(self.types[a], bits);
        self.alu(opcode, &[a, b])
    }

    pub fn sum(&mut self, sum: &Sum) -> Value {
        let constant = self.constant(Type::I32, sum.constant.into());
        sum.terms().fold(constant, |total, (value, factor)| {
            let (factor, is_negative) =
                (factor.cast_signed().unsigned_abs(), factor.cast_signed() < 0);
            let term = self.times(value, factor.into());
            self.alu(if is_negative { Opcode::Sub } else { Opcode::Add }, &[total, term])
        })
    }

    pub fn times(&mut self, value: Value, factor: u64) -> Value {
        match factor {
            1 => value,
            _ if factor.is_power_of_two() => {
                self.with_constant(Opcode::Shl, value, factor.ilog2().into())
            }
            _ => self.with_constant(Opcode::Mul, value, factor),
        }
    }

    pub fn pick(&mut self, condition: Value, [a, b]: [Value; 2]) -> Value {
        if a == b { a } else { self.emit(Action::Pick, &[condition, a, b], self.types[a]) }
    }
}

/// Offers each instruction to `expand`, which may emit others that compute its one result. Says
/// whether any was replaced.
pub fn expand_each(
    function: &mut Function,
    mut expand: impl FnMut(&mut Emitter, &Inst) -> Option<Value>,
) -> bool {
    let mut replacements = Replacements::default();
    let mut emitter = Emitter::new(&mut function.types, None);
    for block in function.blocks.values_mut() {
        for inst in block.insts.drain(..) {
            emitter.origin = inst.origin;
            match expand(&mut emitter, &inst) {
                Some(value) => replacements.insert(inst.results[0], value),
                None => emitter.insts.push(inst),
            }
        }
        block.insts.append(&mut emitter.insts);
    }
    replacements.apply(function)
}
