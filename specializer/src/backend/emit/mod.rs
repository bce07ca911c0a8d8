//! Emission: the last step, which changes no instruction's time.
//!
//! **In:** a schedule whose homes have addresses. **Out:** conAsm.
//!
//! [`lists`] works out backward what each rescue and side exit must keep. [`layout`] orders the
//! blocks. [`positions`] then replays the belt forward, or [`registers`] names the registers.

mod layout;
pub mod lists;
mod positions;

use crate::backend::allocate::Addresses;
use crate::backend::code::Schedule;
use crate::backend::registers;
use crate::backend::registers::Unfit;
use crate::ssa::Function;
use beltsim_machine::conasm::Code;
use beltsim_machine::config::{Machine, OperandStore};
use beltsim_machine::ops::Action;
use cranelift_entity::EntityRef;

pub fn emit(
    mut schedule: Schedule,
    addresses: &Addresses,
    function: &Function,
    machine: &Machine,
) -> Result<Code, Unfit> {
    note_origins(&mut schedule, function);
    lists::complete(&mut schedule, machine);
    let former = layout::arrange(&mut schedule);
    let blocks = match machine.operand_store() {
        OperandStore::Belt(_) => positions::resolve(schedule, function, machine),
        OperandStore::Registers(_) => registers::allocate(schedule, function, machine)
            .map_err(|unfit| unfit.iter().map(|label| former[label.index()]).collect::<Unfit>())?,
    };
    Ok(Code { blocks, scratch_bytes: addresses.scratch_bytes, frame_bytes: addresses.frame_bytes })
}

/// Gives each spill and fill the origin of its value.
pub fn note_origins(schedule: &mut Schedule, function: &Function) {
    let mut origins = function.value_table();
    for inst in function.blocks.values().flat_map(|block| &block.insts) {
        inst.results.iter().for_each(|&result| origins[result] = inst.origin);
    }
    for op in schedule.blocks.values_mut().flat_map(|block| &mut block.instructions).flatten() {
        if matches!(op.action, Action::Spill(_) | Action::Fill { .. }) {
            let mut values = op.args.iter().chain(&op.results);
            op.note.origin = op.note.origin.or(values.find_map(|&value| origins[value]));
        }
    }
}
