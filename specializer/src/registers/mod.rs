//! The last steps for a register machine: from a schedule to conAsm that names registers.
//!
//! Registers are assigned to the variables of each tree of blocks. Between trees, a branch's
//! parallel move takes each argument to its parameter, so both allocators try to give the two
//! the same register.

mod color;
mod held;
mod kernels;
mod residents;
mod reverse_scan;
mod variables;
mod write;

pub use residents::Residents;

use crate::schedule::Schedule;
use crate::ssa::Function;
use beltsim_machine::conasm::{Block, Label};
use beltsim_machine::config::{Allocator, Machine};
use cranelift_entity::{PrimaryMap, SecondaryMap};
use variables::{Variable, Variables};

type Register = u16;

/// A variable without a register is dead.
type Assignment = SecondaryMap<Variable, Option<Register>>;

/// The labels of the pipelined loops whose results in flight cannot all keep their registers.
/// Nothing else can fail, since the scheduler has kept the pressure within the machine's means.
pub type Unfit = Vec<Label>;

/// The schedule's lists must be complete.
pub fn allocate(
    mut schedule: Schedule,
    function: &Function,
    machine: &Machine,
) -> Result<PrimaryMap<Label, Block>, Unfit> {
    let mut unfit = Unfit::new();
    kernels::move_survivors(&mut schedule, machine, &mut unfit);
    let mut variables = Variables::of(&schedule, machine, &mut unfit);
    if !unfit.is_empty() {
        return Err(unfit);
    }
    let registers = machine.operands();
    let assignment = match machine.allocator {
        Allocator::ReverseScan => reverse_scan::assign(&mut variables, registers, &mut unfit),
        Allocator::SsaColor => color::assign(&variables, registers, &mut unfit),
    };
    if !unfit.is_empty() {
        return Err(unfit);
    }
    Ok(write::blocks(&schedule, &variables, &assignment, function, machine))
}
