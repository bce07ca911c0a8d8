//! From a schedule to conAsm: addresses for the homes, positions for the operands, and an order
//! for the blocks.

mod addresses;
mod layout;
mod lists;
mod positions;

pub use addresses::{Addresses, assign_addresses};

use crate::schedule::Schedule;
use crate::ssa::Function;
use beltsim_machine::conasm::Code;
use beltsim_machine::config::Machine;

pub fn emit(
    mut schedule: Schedule,
    addresses: &Addresses,
    function: &Function,
    machine: &Machine,
) -> Code {
    addresses.apply(&mut schedule);
    lists::complete(&mut schedule, machine);
    layout::arrange(&mut schedule);
    Code {
        blocks: positions::resolve(schedule, function, machine),
        scratch_bytes: addresses.scratch_bytes,
        frame_bytes: addresses.frame_bytes,
    }
}
