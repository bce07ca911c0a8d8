//! Generated SSA on random machines, judged by a direct interpreter.

pub mod generate;
mod interpret;

use crate::wasm::Engines;
use crate::wasm::judge::{random, random_machine, random_options, seeds};
use beltsim_machine::conasm;
use beltsim_simulator::Cause;
use beltsim_specializer::{genasm, opt, specialize, ssa};
use fastrand::Rng;
use interpret::Interpreter;
use std::panic::catch_unwind;

/// With these, a value and the one in its home are both filled from frame memory.
#[test]
fn a_swap_of_spilled_parameters_ends_on_the_smallest_machines() {
    for seed in [20117, 20897] {
        check(seed);
    }
}

#[test]
fn tangled_programs_survive_both_text_forms_and_compute_what_they_say() {
    let seeds = seeds(120);
    let run = |&seed: &u64| {
        let path = format!("{}/ssa-{seed}", env!("CARGO_TARGET_TMPDIR"));
        catch_unwind(|| check(seed)).unwrap_or_else(|_| {
            let rng = &mut Rng::with_seed(seed);
            std::fs::write(format!("{path}.genasm"), genasm::print(&generate::program(rng)))
                .unwrap();
            std::fs::write(format!("{path}.ron"), random_machine(rng).to_ron()).unwrap();
            panic!("seed {seed} fails with {:?}; see {path}.genasm and .ron", random_options(rng))
        })
    };
    let returned = seeds.clone().filter(run).count();
    assert!(
        returned >= seeds.count() / 2,
        "only {returned} programs returned, which proves little"
    );
}

/// Returns whether the program returned, and didn't trap.
fn check(seed: u64) -> bool {
    let rng = &mut Rng::with_seed(seed);
    let program = generate::program(rng);
    let (machine, options) = (random_machine(rng), random_options(rng));
    ssa::validate(&program).unwrap();
    let optimized = opt::optimize(&program, &options);
    ssa::validate(&optimized).unwrap();
    let module = specialize(&optimized, &machine, &options);

    // Equal listings give equal counts, and show more of a difference than counts would.
    let listing = conasm::print(&module);
    for form in [&program, &optimized] {
        let again = opt::optimize(&genasm::parse(&genasm::print(form)).unwrap(), &options);
        let again = conasm::print(&specialize(&again, &machine, &options));
        assert_eq!(again.lines().zip(listing.lines()).find(|(a, b)| a != b), None);
    }
    let (parsed, _) = conasm::parse(&listing).unwrap();
    assert!(conasm::print(&parsed) == listing, "the listing reads back differently");
    let verified = [module, parsed].map(|module| conasm::verify(module, &machine).unwrap());

    let main = program.interface.find("f0").unwrap();
    let arguments: Vec<_> =
        program.interface.signature_of(main).params.iter().map(|&ty| random(ty, rng)).collect();
    let mut judge = Interpreter::new(&program);
    let expected = judge.call(main, arguments.clone());
    let ideal = rng.bool();
    let counts = verified.each_ref().map(|verified| {
        let mut engines = Engines::new(verified, ideal);
        let found = engines.invoke("f0", &arguments);
        if let Ok(results) = &expected {
            assert_eq!(found.as_ref(), Ok(results));
            assert!(engines.jit.memory() == judge.memory, "the memory differs");
            assert!(judge.globals.iter().all(|(&id, &value)| engines.jit.global(id) == value));
        } else {
            // Of two traps, either may be reported.
            assert!(matches!(found, Err(Cause::Trap(_))), "{found:?} in place of {expected:?}");
        }
        engines.jit.counts()
    });
    assert_eq!(counts[0], counts[1]);
    expected.is_ok()
}
