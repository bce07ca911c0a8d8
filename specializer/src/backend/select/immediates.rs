//! Folding small constants into arithmetic.

use crate::ssa::{Function, Value};
use beltsim_machine::config::Machine;
use beltsim_machine::ops::{Action, Constant, Opcode, Unit};
use cranelift_entity::SecondaryMap;

pub fn fold(function: &mut Function, machine: &Machine) {
    let mut constants = SecondaryMap::<Value, Option<Constant>>::new();
    for inst in &function.blocks[function.entry()].insts {
        if let Action::Constant(constant) = inst.action {
            constants[inst.results[0]] = Some(constant);
        }
    }
    for inst in function.blocks.values_mut().flat_map(|block| &mut block.insts) {
        let Action::Alu { alu, immediate: immediate @ None, .. } = &mut inst.action else {
            continue;
        };
        let [a, b] = inst.args[..] else { continue };
        if alu.ty.is_float() {
            continue;
        }
        let orders = [Some((alu.opcode, a, b)), alu.opcode.swapped().map(|opcode| (opcode, b, a))];
        let folded = orders.into_iter().flatten().find_map(|(opcode, operand, constant)| {
            let mut forms = equivalents(opcode, constants[constant]?);
            Some((forms.find(|&(_, value)| machine.immediates.holds(value))?, operand))
        });
        if let Some(((opcode, value), operand)) = folded {
            (alu.opcode, *immediate) = (opcode, Some(value as i32));
            inst.args = [operand][..].into();
        }
    }
}

/// The operation as written, and another with a different constant that gives the same result.
fn equivalents(opcode: Opcode, constant: Constant) -> impl Iterator<Item = (Opcode, i64)> {
    use Opcode::*;
    let value = constant.signed();
    let other = match opcode {
        Add => Some((Sub, value.wrapping_neg())),
        Sub => Some((Add, value.wrapping_neg())),
        LtS if value > 0 => Some((LeS, value - 1)),
        LtU if value > 0 => Some((LeU, value - 1)),
        GeS if value > 0 => Some((GtS, value - 1)),
        GeU if value > 0 => Some((GtU, value - 1)),
        _ if opcode.unit() == Unit::Shift => {
            Some((opcode, value & i64::from(constant.ty.bits() - 1)))
        }
        _ => None,
    };
    [(opcode, value)].into_iter().chain(other)
}
