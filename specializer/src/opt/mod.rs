//! The optimiser: two plain lists of passes over SSA.
//!
//! Every pass keeps a program's results and output, and whether it traps. A pass that returns a
//! `bool` says whether it changed anything, and leaves the cleaning up to its list.

mod absorb;
mod cost;
mod counted;
mod dead;
mod divide;
mod emit;
mod flow;
mod forward;
mod hoist;
mod if_convert;
mod induction;
mod jam;
mod likelihood;
mod multiply;
mod predicate;
mod promote;
mod reassociate;
mod rotate;
mod simplify;
mod tails;
mod thread;
mod tight;
mod tuning;
mod unroll;
mod version;
mod widen;

use crate::module::ReturnedArguments;
use crate::pass::Passes;
use crate::ssa::{Function, Program};
use crate::{Options, Pass, Transform as Switch};
use beltsim_machine::config::Machine;

/// Runs the passes that pay on every machine.
pub fn optimize(program: &Program, options: &Options) -> Program {
    let returned = ReturnedArguments::of(program);
    program.map(|id, function| {
        optimize_function(function, &returned, &Passes::new(program, id, options))
    })
}

pub(crate) fn optimize_function(
    original: &Function,
    returned: &ReturnedArguments,
    passes: &Passes,
) -> Function {
    let mut function = original.clone();
    if function.optimized {
        return function;
    }
    let (f, has_loops) = (&mut function, may_loop(original));
    passes.run(Pass::ForwardArguments, Switch::ForwardArguments, f, |f| returned.forward(f));
    passes.run(Pass::Simplify, Switch::Simplify, f, |f| clean(f, passes));
    let mut changed = passes.run(Pass::ThreadJumps, Switch::Simplify, f, thread::jumps);
    changed |=
        passes.run(Pass::RotateLoops, Switch::RotateLoops, f, |f| has_loops && rotate::loops(f));
    if changed {
        flow::tidy(f);
    }
    changed |= passes.run(Pass::ForwardLoads, Switch::ForwardLoads, f, forward::loads);
    if changed {
        clean(f, passes);
    }
    // The extensions that it leaves dead no longer fit their operands.
    passes.run(Pass::AbsorbExtensions, Switch::Simplify, f, |f| {
        absorb::into_accesses(f).then(|| dead::remove(f, &passes.interface.memory)).is_some()
    });
    f.compact();
    likelihood::estimate(f);
    passes.show(Pass::EstimateLikelihoods, f);
    Function { optimized: *passes.options != Options::no_opt(), ..function }
}

/// Runs the passes whose profit depends on the machine. If-conversion adds speculative operations,
/// None and `check`, which the passes before it do not take.
pub fn tune(program: &Program, machine: &Machine, options: &Options) -> Program {
    program.map(|id, function| {
        let mut function = function.clone();
        tune_function(&mut function, machine, &Passes::new(program, id, options));
        function
    })
}

pub(crate) fn tune_function(f: &mut Function, machine: &Machine, passes: &Passes) {
    let (memory, has_loops) = (&passes.interface.memory, may_loop(f));
    let mut changed = passes.run(Pass::DivideByConstants, Switch::DivideByConstants, f, |f| {
        divide::by_constants(f, machine)
    });
    changed |= passes.run(Pass::VersionLoops, Switch::VersionLoops, f, |f| {
        has_loops && version::loops(f, machine)
    });
    changed |=
        passes.run(Pass::Promote, Switch::Promote, f, |f| has_loops && promote::cells(f, machine));
    if changed && has_loops {
        changed = !clean(f, passes);
    }
    if passes.run(Pass::Jam, Switch::Jam, f, |f| has_loops && jam::loops(f, machine)) {
        clean(f, passes);
    }
    changed |= passes.run(Pass::ReduceStrength, Switch::ReduceStrength, f, |f| {
        (has_loops && induction::share_counters(f)) | multiply::by_constants(f, machine)
    });
    changed |=
        passes.run(Pass::Unroll, Switch::Unroll, f, |f| has_loops && unroll::loops(f, machine));
    changed |= passes.run(Pass::Widen, Switch::Widen, f, |f| has_loops && widen::loops(f, machine));
    if changed {
        clean(f, passes);
    }
    if passes.run(Pass::Reassociate, Switch::Reassociate, f, |f| reassociate::trees(f, machine)) {
        dead::remove(f, memory);
    }
    if passes.run(Pass::HoistInvariants, Switch::HoistInvariants, f, |f| {
        has_loops && hoist::invariants(f, machine)
    }) {
        flow::tidy(f);
    }
    if passes
        .run(Pass::IfConvert, Switch::IfConvert, f, |f| if_convert::hammocks(f, memory, machine))
    {
        flow::tidy(f);
    }
    let extends = passes.options.allows(Switch::ExtendBlocks);
    if passes
        .run(Pass::DuplicateTails, Switch::DuplicateTails, f, |f| extends && tails::duplicate(f))
    {
        flow::tidy(f);
    }
    f.compact();
}

/// Says whether it ran.
fn clean(function: &mut Function, passes: &Passes) -> bool {
    let is_allowed = passes.options.allows(Switch::Simplify);
    if is_allowed {
        simplify::run(function);
        dead::remove(function, &passes.interface.memory);
        flow::tidy(function);
    }
    is_allowed
}

/// However the blocks are numbered, a cycle has an edge that does not lead to a higher number.
fn may_loop(function: &Function) -> bool {
    function
        .blocks
        .iter()
        .any(|(id, block)| block.exit.edges().iter().any(|edge| edge.target <= id))
}
