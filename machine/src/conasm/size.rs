//! The size of code in an encoding of our own, whose fields are as wide as the machine needs.

use super::{Code, Instruction, Label, Module, Operation};
use crate::config::Machine;
use crate::ops::{Action, Address, Base, Callee, Constant, Slot, Storage, Type};
use cranelift_entity::EntityRef;
use strum::IntoEnumIterator;

/// A branch's target, as an offset.
const LABEL_BITS: u32 = 16;
const FUNCTION_BITS: u32 = 24;
/// Fixed, since the numbering of signatures means nothing and does not survive printing.
const SIGNATURE_BITS: u32 = 10;

pub fn module_bytes(module: &Module, machine: &Machine) -> u64 {
    module.code().map(|(_, code)| function_bytes(code, machine)).sum()
}

pub fn function_bytes(code: &Code, machine: &Machine) -> u64 {
    code.blocks.keys().flat_map(|label| block_bytes(code, label, machine)).map(u64::from).sum()
}

/// The size of each instruction of a block.
pub fn block_bytes(code: &Code, label: Label, machine: &Machine) -> impl Iterator<Item = u32> {
    let instructions = &code.blocks[label].instructions;
    let encoded =
        instructions.len() - usize::from(machine.is_dynamic() && code.falls_through(label));
    instructions.iter().enumerate().map(move |(index, each)| {
        if index < encoded { instruction_bytes(each, machine) } else { 0 }
    })
}

/// One word, and more for a constant past 32 bits or for a table's targets.
fn sequential_bytes(action: &Action) -> u32 {
    4 + match action {
        Action::Constant(constant) if i32::try_from(constant.signed()).is_err() => 4,
        Action::Table(targets) => 2 * (targets.len() as u32).next_multiple_of(2),
        _ => 0,
    }
}

/// A header with the number of operations of each kind of slot, then those operations.
pub fn instruction_bytes(instruction: &Instruction, machine: &Machine) -> u32 {
    if machine.is_dynamic() {
        return instruction.operations.iter().map(|op| sequential_bytes(&op.action)).sum();
    }
    let header: u32 = Slot::iter().map(|slot| bits_for(machine.slots.count(slot) + 1)).sum();
    let operations = instruction.operations.iter().map(|op| operation_bits(op, machine));
    (header + operations.sum::<u32>()).div_ceil(8)
}

pub fn operation_bits(operation: &Operation, machine: &Machine) -> u32 {
    let action = &operation.action;
    let opcode = match action.slot() {
        Slot::Exu => 8,
        Slot::Flow => 6,
        Slot::Reader => 4,
        Slot::Writer => 2,
        Slot::Pick => 0,
    };
    let registers = operation.results.iter().filter(|result| result.register.is_some()).count();
    let has_list = action.is_exit() || matches!(action, Action::Call(_) | Action::Rescue);
    // A list starts with its length, which is as wide as a position.
    let positions = operation.operands.len() + registers + usize::from(has_list);
    opcode + positions as u32 * bits_for(machine.operands() as u32) + literal_bits(action, machine)
}

fn literal_bits(action: &Action, machine: &Machine) -> u32 {
    match *action {
        Action::Constant(constant) if !constant.is_popular() => constant_bits(constant),
        Action::GetGlobal(global) | Action::SetGlobal(global) => number_bits(global.index() as i64),
        Action::Fill { from: storage, .. } | Action::Spill(storage) => match storage {
            Storage::Scratch(_) => bits_for(machine.scratchpad.bytes / 4),
            Storage::Frame(at) | Storage::Incoming(at) | Storage::Outgoing(at) => {
                number_bits(at.into())
            }
        },
        Action::Alu { immediate: Some(_), .. } => {
            bits_for(machine.immediates.max.abs_diff(machine.immediates.min).saturating_add(1))
        }
        Action::Load { address, .. } => {
            address_bits(address)
                + number_bits((action.latency(machine) - machine.latency.load).into())
        }
        Action::Store { address, .. } => address_bits(address),
        Action::Call(Callee::Direct(_)) => FUNCTION_BITS,
        Action::Call(Callee::Indirect(_)) => SIGNATURE_BITS,
        Action::Branch { .. } => LABEL_BITS,
        Action::Table(ref targets) => {
            number_bits(targets.len() as i64) + LABEL_BITS * targets.len() as u32
        }
        _ => 0,
    }
}

/// Three bits for the form and the scale, then the constants.
fn address_bits(address: Address) -> u32 {
    let base = match address.base {
        Base::Operand => 0,
        Base::Constant(base) => number_bits((base as i32).into()),
    };
    3 + base + number_bits((address.offset as i32).into())
}

fn constant_bits(constant: Constant) -> u32 {
    match constant.ty {
        Type::I32 | Type::I64 => number_bits(constant.signed()),
        Type::F32 | Type::F64 => constant.ty.bits(),
    }
}

/// Two bits that choose a length of 0, 1, 2 or 4 bytes, and those bytes. A wider number is two.
fn number_bits(number: i64) -> u32 {
    match number {
        0 => 2,
        _ if i8::try_from(number).is_ok() => 2 + 8,
        _ if i16::try_from(number).is_ok() => 2 + 16,
        _ if i32::try_from(number).is_ok() => 2 + 32,
        _ => 2 * (2 + 32),
    }
}

/// The bits that tell so many choices apart.
fn bits_for(choices: u32) -> u32 {
    u32::BITS - choices.saturating_sub(1).leading_zeros()
}
