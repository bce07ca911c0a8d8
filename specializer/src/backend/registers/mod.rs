//! Register assignment, for a machine that has no belt.
//!
//! **In:** a schedule in which no more values are held at once than there are registers, which
//! [`place`](super::place) has seen to. **Out:** conAsm's blocks.
//!
//! [`variables`] turns the schedule into SSA again, [`color`] or [`reverse_scan`] assigns registers,
//! and [`write`](mod@write) writes the operations. Registers are assigned within each tree of blocks. Between
//! trees, a branch's parallel move takes each argument to its parameter, so both allocators try to
//! give the two the same register.

mod color;
mod kernels;
mod preferences;
mod reverse_scan;
mod variables;
mod write;

use crate::backend::code::Schedule;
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
    // A dynamic core keeps its last register free, for moves that form a cycle.
    let registers = machine.operands() - usize::from(machine.is_dynamic());
    let assignment = match machine.allocator {
        Allocator::ReverseScan => reverse_scan::assign(&mut variables, registers, &mut unfit),
        Allocator::SsaColor => color::assign(&variables, machine, registers, &mut unfit),
    };
    if !unfit.is_empty() {
        return Err(unfit);
    }
    Ok(write::blocks(&schedule, &variables, &assignment, function, machine))
}
