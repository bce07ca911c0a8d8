//! Each 32-bit value as a sum of multiples of other values and a constant, modulo 2^32.

use crate::ssa::{BlockId, Function, Value};
use beltsim_machine::ops::{Action, Address, Alu, Base, Opcode, Type};
use cranelift_entity::SecondaryMap;

const MAX_TERMS: usize = 3;

/// A value and its factor.
pub type Term = (Value, u32);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sum {
    /// In the order of their values, with the unused places last.
    terms: [Option<Term>; MAX_TERMS],
    pub constant: u32,
}

impl Sum {
    pub fn of_value(value: Value) -> Sum {
        Sum { terms: [Some((value, 1)), None, None], constant: 0 }
    }

    pub fn of_constant(constant: u32) -> Sum {
        Sum { constant, ..Sum::default() }
    }

    pub fn terms(&self) -> impl Iterator<Item = Term> {
        self.terms.iter().flatten().copied()
    }

    /// How much greater it is than the other, if that is a constant.
    pub fn distance_from(&self, other: &Sum) -> Option<u32> {
        (self.terms == other.terms).then(|| self.constant.wrapping_sub(other.constant))
    }

    /// Adds a multiple of another sum, unless the result has too many terms.
    pub fn plus(&self, other: &Sum, factor: u32) -> Option<Sum> {
        let constant = self.constant.wrapping_add(other.constant.wrapping_mul(factor));
        if other.terms[0].is_none() {
            return Some(Sum { constant, ..*self });
        }
        let mut all: smallvec::SmallVec<[Term; 2 * MAX_TERMS]> = self.terms().collect();
        for (value, own) in other.terms() {
            match all.binary_search_by_key(&value, |term| term.0) {
                Ok(at) => all[at].1 = all[at].1.wrapping_add(own.wrapping_mul(factor)),
                Err(at) => all.insert(at, (value, own.wrapping_mul(factor))),
            }
        }
        let mut rest = all.into_iter().filter(|term| term.1 != 0);
        let terms = std::array::from_fn(|_| rest.next());
        rest.next().is_none().then_some(Sum { terms, constant })
    }
}

pub struct Sums(SecondaryMap<Value, Option<Sum>>);

impl Sums {
    /// `order` lists the reachable blocks in reverse postorder.
    pub fn of(function: &Function, order: &[BlockId]) -> Sums {
        let mut sums = Sums(function.value_table());
        for inst in order.iter().flat_map(|&block| &function.blocks[block].insts) {
            let [result] = inst.results[..] else { continue };
            sums.0[result] = match inst.action {
                Action::Constant(constant) => Some(Sum::of_constant(constant.bits as u32)),
                Action::Alu { alu: Alu { opcode, ty: Type::I32 }, immediate, .. } => {
                    sums.combine(opcode, &inst.args, immediate)
                }
                _ => continue,
            };
        }
        sums
    }

    pub fn get(&self, value: Value) -> Sum {
        self.0[value].unwrap_or_else(|| Sum::of_value(value))
    }

    /// The address of an access. That it is taken modulo 2^32 does no harm, since an access past
    /// that traps.
    pub fn address(&self, address: Address, operands: &[Value]) -> Option<Sum> {
        let mut sum = match address.base {
            Base::Operand => self.get(operands[0]),
            Base::Constant(base) => Sum::of_constant(base),
        };
        sum.constant = sum.constant.wrapping_add(address.offset);
        match address.shift {
            Some(shift) => sum.plus(&self.get(operands[address.operands() - 1]), 1 << shift),
            None => Some(sum),
        }
    }

    fn combine(&self, opcode: Opcode, args: &[Value], immediate: Option<i32>) -> Option<Sum> {
        if !matches!(opcode, Opcode::Add | Opcode::Sub | Opcode::Shl | Opcode::Mul) {
            return None;
        }
        let first = self.get(args[0]);
        let second = immediate.map_or_else(|| self.get(args[1]), |x| Sum::of_constant(x as u32));
        let constant = second.distance_from(&Sum::default());
        match opcode {
            Opcode::Add => first.plus(&second, 1),
            Opcode::Sub => first.plus(&second, u32::MAX),
            Opcode::Shl => Sum::default().plus(&first, 1u32.wrapping_shl(constant?)),
            _ => Sum::default().plus(&first, constant?),
        }
    }
}
