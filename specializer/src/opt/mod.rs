//! The optimiser: two plain lists of passes over SSA.
//!
//! Every pass keeps a program's results and output, and whether it traps. A pass that returns a
//! `bool` says whether it changed anything, and leaves the cleaning up to its list.

mod absorb;
mod cost;
mod dead;
mod divide;
mod emit;
mod flow;
mod forward;
mod hoist;
mod if_convert;
mod induction;
mod likelihood;
mod multiply;
mod predicate;
mod reassociate;
mod rotate;
mod simplify;
mod tails;
mod thread;
mod tight;
mod unroll;
mod version;

use crate::Options;
use crate::Transform::*;
use crate::ssa::{Function, Program};
use beltsim_machine::config::Machine;
use beltsim_machine::module::{Interface, Memory};

/// Runs the passes that pay on every machine.
pub fn optimize(program: &Program, options: &Options) -> Program {
    program.map(|_, function| {
        let mut function = function.clone();
        if !function.optimized {
            optimize_function(&mut function, &program.interface.memory, options);
        }
        function
    })
}

fn optimize_function(function: &mut Function, memory: &Memory, options: &Options) {
    let on = |transform| options.allows(transform);
    let has_loops = may_loop(function);
    clean(function, memory, options);
    let mut changed = on(Simplify) && thread::jumps(function);
    changed |= has_loops && on(RotateLoops) && rotate::loops(function);
    if changed {
        flow::tidy(function);
    }
    changed |= on(ForwardLoads) && forward::loads(function);
    if changed {
        clean(function, memory, options);
    }
    if on(Simplify) && absorb::into_accesses(function) {
        dead::remove(function, memory);
    }
    function.compact();
    likelihood::estimate(function);
    function.optimized = *options != Options::no_opt();
}

/// Runs the passes whose profit depends on the machine. If-conversion adds speculative operations,
/// None and `check`, which the passes before it do not take.
pub fn tune(function: &mut Function, interface: &Interface, machine: &Machine, options: &Options) {
    let (on, memory) = (|transform| options.allows(transform), &interface.memory);
    let has_loops = may_loop(function);
    let mut changed = on(DivideByConstants) && divide::by_constants(function, machine);
    changed |= has_loops && on(VersionLoops) && version::loops(function, machine);
    changed |= has_loops && on(ReduceStrength) && induction::share_counters(function);
    changed |= on(ReduceStrength) && multiply::by_constants(function, machine);
    changed |= has_loops && on(Unroll) && unroll::loops(function, machine);
    if changed {
        clean(function, memory, options);
    }
    if on(Reassociate) && reassociate::trees(function, machine) {
        dead::remove(function, memory);
    }
    if has_loops && on(HoistInvariants) && hoist::invariants(function, machine) {
        flow::tidy(function);
    }
    if on(IfConvert) && if_convert::hammocks(function, memory, machine) {
        flow::tidy(function);
    }
    if on(DuplicateTails) && on(ExtendBlocks) && tails::duplicate(function) {
        flow::tidy(function);
    }
    function.compact();
}

fn clean(function: &mut Function, memory: &Memory, options: &Options) {
    if options.allows(Simplify) {
        simplify::run(function);
        dead::remove(function, memory);
        flow::tidy(function);
    }
}

/// However the blocks are numbered, a cycle has an edge that does not lead to a higher number.
fn may_loop(function: &Function) -> bool {
    function
        .blocks
        .iter()
        .any(|(id, block)| block.exit.edges().iter().any(|edge| edge.target <= id))
}
