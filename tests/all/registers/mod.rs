//! What is particular to register machines. The specification's tests and the random programs run
//! on them too.

mod allocators;
mod pressure;
mod suite;

use beltsim_machine::conasm::{self, Code, Operation, Verified};
use beltsim_machine::config::{Allocator, Machine};
use beltsim_specializer::{Options, genasm, opt, specialize};

pub const ALLOCATORS: [Allocator; 2] = [Allocator::ReverseScan, Allocator::SsaColor];

pub fn machine(preset: &str, registers: u32, allocator: Allocator) -> Machine {
    Machine {
        belt: None,
        registers: Some(registers),
        allocator,
        ..Machine::preset(preset).unwrap()
    }
}

/// A run with chosen seeds also tries every size of register file with both allocators.
pub fn is_campaign() -> bool {
    std::env::var_os("BELTSIM_SEEDS").is_some()
}

fn compile(text: &str, machine: &Machine, options: &Options) -> Verified {
    let program = opt::optimize(&genasm::parse(text).unwrap(), options);
    conasm::verify(specialize(&program, machine, options), machine).unwrap()
}

fn first_function(program: &Verified) -> &Code {
    program.module().code().next().unwrap().1
}

fn operations(code: &Code) -> impl Iterator<Item = &Operation> {
    let instructions = code.blocks.values().flat_map(|block| &block.instructions);
    instructions.flat_map(|instruction| &instruction.operations)
}
