//! conAsm reads back as it was printed, and what the verifier accepts runs alike on all engines.

use super::{Engines, Verdict, confine, refused};
use crate::generate::conasm::constant;
use crate::generate::one_of;
use beltsim_machine::conasm::{self, Module, Verified};
use beltsim_machine::config::Machine;
use beltsim_machine::module::Body;
use beltsim_machine::ops::{Action, Callee, Constant};
use beltsim_simulator::{Cause, Counts, Options};
use fastrand::Rng;

pub fn conasm(text: &str) -> Verdict {
    let (module, map) = match conasm::parse(text) {
        Ok(parsed) => parsed,
        Err(error) => return refused(&error, text),
    };
    reads_back(&module);
    if let Err(error) = conasm::verify(module, &Machine::default()) {
        refused(&map.locate(&error), text);
    }
    Verdict::Accepted
}

/// Returns the module as it was read back.
pub(super) fn reads_back(module: &Module) -> Module {
    let printed = conasm::print(module);
    let (again, _) = conasm::parse(&printed).expect("printed conAsm parses");
    assert!(
        renumbered(again.clone(), module) == renumbered(module.clone(), module),
        "conAsm reads back differently"
    );
    again
}

/// The module with the signatures of another, since their numbers mean nothing.
fn renumbered(mut module: Module, other: &Module) -> Module {
    let signatures = other.interface.signatures.clone();
    let own = std::mem::replace(&mut module.interface.signatures, signatures);
    let known = &other.interface.signatures;
    let find =
        |id| known.keys().find(|&other| known[other] == own[id]).expect("no signature is new");
    module.interface.functions.values_mut().for_each(|each| each.signature = find(each.signature));
    for body in module.bodies.values_mut() {
        let Body::Code(code) = body else { continue };
        let instructions = code.blocks.values_mut().flat_map(|block| &mut block.instructions);
        for operation in instructions.flat_map(|each| &mut each.operations) {
            if let Action::Call(Callee::Indirect(id)) = &mut operation.action {
                *id = find(*id);
            }
        }
    }
    module
}

pub fn verifier(text: &str, machine: &Machine, rng: &mut Rng) -> Verdict {
    let Ok((mut module, map)) = conasm::parse(text) else { return Verdict::Irrelevant };
    let can_run = confine(&mut module.interface.memory);
    match conasm::verify(module, machine) {
        Err(error) => refused(&map.locate(&error), text),
        Ok(program) if can_run && run_alike(&program, rng).0.iter().any(Result::is_ok) => {
            Verdict::Judged
        }
        Ok(_) => Verdict::Accepted,
    }
}

type Outcome = Result<Vec<Constant>, Cause>;

/// Makes the same calls with and without stalls. Returns what they gave and counted with stalls.
pub fn run_alike(program: &Verified, rng: &mut Rng) -> (Vec<Outcome>, Counts) {
    let module = program.module();
    let functions: Vec<_> = module.code().map(|(id, _)| id).collect();
    let calls: Vec<(_, Vec<_>)> = (0..12.min(6 * functions.len()))
        .map(|_| {
            let id = one_of(rng, &functions);
            let params = &module.interface.signature_of(id).params;
            (id, params.iter().map(|&ty| constant(rng, ty)).collect())
        })
        .collect();
    let options = Options {
        max_cycles: rng.u64(..3000),
        measure: Vec::from_iter(rng.choice(functions).filter(|_| rng.u8(..6) == 0)),
        // So soon that `auto` changes engines in the middle of these short runs, or never.
        compile_after: one_of(rng, &[0, 0, 1, u32::MAX]),
        ..Options::default()
    };
    let [(ideal, _), (stalled, counts)] = [true, false].map(|ideal| {
        let Ok(mut engines) = Engines::with(program, Options { ideal, ..options.clone() }) else {
            return Default::default();
        };
        let outcomes = calls.iter().map(|(id, arguments)| {
            let outcome = engines.call(*id, arguments);
            engines.assert_same_state();
            outcome
        });
        (outcomes.collect::<Vec<_>>(), engines.jit.counts())
    });
    let mut in_time =
        stalled.iter().zip(&ideal).take_while(|(stalled, _)| **stalled != Err(Cause::CycleLimit));
    assert!(in_time.all(|(stalled, ideal)| stalled == ideal), "stalls change a result");
    (stalled, counts)
}
