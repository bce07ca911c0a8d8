//! SSA survives both text forms, and computes on any machine what an interpreter says it does.

use super::conasm::reads_back;
use super::interpret::{Halt, Interpreter};
use super::{Engines, Verdict, assert_same_text, confine, refused};
use crate::generate::constants;
use beltsim_machine::conasm::{self, Verified};
use beltsim_machine::config::Machine;
use beltsim_simulator::Cause;
use beltsim_specializer::ssa::{Program, validate};
use beltsim_specializer::{Options, genasm, opt, specialize};
use fastrand::Rng;

/// Optimises and specializes a program, with every check on the way.
pub fn compile(program: &Program, machine: &Machine, options: &Options) -> Verified {
    validate(program).expect("the front end gives valid SSA");
    let program = opt::optimize(program, options);
    validate(&program).expect("the optimiser gives valid SSA");
    conasm::verify(specialize(&program, machine, options), machine).expect("the schedule is legal")
}

pub fn genasm(text: &str, machine: &Machine, options: &Options, rng: &mut Rng) -> Verdict {
    genasm::parse(text)
        .map_or_else(|error| refused(&error, text), |program| ssa(program, machine, options, rng))
}

pub fn ssa(mut program: Program, machine: &Machine, options: &Options, rng: &mut Rng) -> Verdict {
    let can_run = confine(&mut program.interface.memory);
    let verified = compile(&program, machine, options);
    reads_back(verified.module());

    // Equal listings give equal counts, and show more of a difference than counts would.
    let printed = match rng.bool() {
        true => genasm::print(&program),
        false => genasm::print(&opt::optimize(&program, options)),
    };
    let again = compile(&genasm::parse(&printed).expect("printed genAsm parses"), machine, options);
    let [first, second] = [&verified, &again].map(|code| conasm::print(code.module()));
    assert_same_text(&first, &second, "printed genAsm gives another schedule");

    if can_run { run(&program, &verified, rng) } else { Verdict::Accepted }
}

/// Calls the first function.
fn run(program: &Program, verified: &Verified, rng: &mut Rng) -> Verdict {
    let Some((main, _)) = program.code().next() else { return Verdict::Accepted };
    let arguments = constants(&program.interface.signature_of(main).params, rng);
    let mut judge = Interpreter::new(program);
    let expected = judge.run(main, arguments.clone());
    let max_cycles = if expected == Err(Halt::GaveUp) { 20_000 } else { 200_000_000 };
    let (ideal, compile_after) = (rng.bool(), rng.u32(..3));
    let options =
        beltsim_simulator::Options { ideal, max_cycles, compile_after, ..Default::default() };
    let Ok(mut engines) = Engines::with(verified, options) else { return Verdict::Accepted };
    let found = engines.call(main, &arguments);
    match expected {
        Ok(results) => {
            assert_eq!(found, Ok(results), "the interpreter disagrees on {arguments:?}");
            assert!(engines.jit.memory() == judge.memory, "the memory differs");
            assert!(judge.globals.iter().all(|(&id, &value)| engines.jit.global(id) == value));
            return Verdict::Judged;
        }
        // Of two traps, either may be reported.
        Err(Halt::Trap(trap)) => {
            assert!(matches!(found, Err(Cause::Trap(_))), "no trap: {found:?} for {trap:?}")
        }
        Err(Halt::GaveUp) => {}
    }
    Verdict::Accepted
}
