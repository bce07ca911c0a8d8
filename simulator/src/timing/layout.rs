//! Where frame memory, the program's memory and its code lie, as the caches see them.

use super::Line;
use crate::state::MAX_STACK_BYTES;
use beltsim_machine::conasm::size::{function_bytes, instruction_bytes};
use beltsim_machine::conasm::{Code, Verified};
use beltsim_machine::config::Machine;
use beltsim_machine::module::FunctionId;
use beltsim_machine::ops::Action;
use cranelift_entity::SecondaryMap;
use std::ops::Range;

/// Functions follow each other in the module's order, and their blocks in written order.
pub struct Layout {
    starts: SecondaryMap<FunctionId, u64>,
    pub code_bytes: u64,
}

impl Layout {
    /// Frame memory starts at 0, and a gap follows it. The gap's size keeps the first frames and
    /// the first bytes of the program's memory in different sets.
    pub const MEMORY: u64 = MAX_STACK_BYTES + (12 << 10);
    pub const CODE: u64 = 1 << 32;

    pub fn new(program: &Verified) -> Layout {
        let mut layout = Layout { starts: SecondaryMap::new(), code_bytes: 0 };
        for (function, code) in program.module().code() {
            layout.starts[function] = layout.code_bytes;
            layout.code_bytes += function_bytes(code, program.machine());
        }
        layout
    }

    /// For each instruction, its lines apart from the one that the instruction before it ended in.
    /// After a label or a call that one is fetched again.
    pub fn fetches(
        &self,
        function: FunctionId,
        code: &Code,
        machine: &Machine,
    ) -> Vec<Range<Line>> {
        let line = u64::from(machine.l1i.line);
        let (mut address, mut fetches) = (self.starts[function], Vec::new());
        for block in code.blocks.values() {
            let mut arrived = true;
            for instruction in &block.instructions {
                let first = if arrived { address / line } else { address.div_ceil(line) };
                address += u64::from(instruction_bytes(instruction, machine));
                fetches.push(first as Line..address.div_ceil(line) as Line);
                arrived =
                    instruction.operations.iter().any(|op| matches!(op.action, Action::Call(_)));
            }
        }
        fetches
    }
}
