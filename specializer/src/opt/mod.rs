//! The optimiser: two plain lists of passes over SSA.
//!
//! Every pass keeps a program's results and output, and whether it traps.

mod absorb;
mod dead;
mod flow;
mod likelihood;
mod simplify;

use crate::ssa::{Function, Program};
use crate::{Options, Transform};
use beltsim_machine::config::Machine;
use beltsim_machine::module::Interface;

/// Runs the passes that pay on every machine.
pub fn optimize(program: &Program, options: &Options) -> Program {
    program.map(|_, function| {
        let mut function = function.clone();
        if !function.optimized {
            optimize_function(&mut function, &program.interface, options);
        }
        function
    })
}

fn optimize_function(function: &mut Function, interface: &Interface, options: &Options) {
    function.compact();
    if options.allows(Transform::Simplify) {
        clean(function, interface);
        clean(function, interface);
        absorb::into_accesses(function);
        dead::remove(function, &interface.memory);
    }
    likelihood::estimate(function);
    function.compact();
    function.optimized = *options != Options::no_opt();
}

/// Runs the passes whose profit depends on the machine. They may add speculative operations, None
/// and `check`, which `optimize` does not take.
pub fn tune(_: &mut Function, _: &Interface, _: &Machine, _: &Options) {}

fn clean(function: &mut Function, interface: &Interface) {
    simplify::run(function);
    dead::remove(function, &interface.memory);
    flow::tidy(function);
}
