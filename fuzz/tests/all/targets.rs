//! Each target on generated programs and on their mutants.

use beltsim_fuzz::generate::{self, machines};
use beltsim_fuzz::{Input, Target, Verdict, check, seeds};
use beltsim_machine::config::Machine;
use beltsim_machine::ops::{Constant, Type};
use beltsim_specializer::{Options, Transform, genasm, opt, wasm};
use fastrand::Rng;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

fn checked(input: &Input, target: Target, seed: u64) -> Verdict {
    catch_unwind(|| input.check()).unwrap_or_else(|_| {
        let stem = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{target:?}-{seed}"));
        input.save(&stem);
        panic!("seed {seed} fails with {:?}; see {}.*", input.options(), stem.display())
    })
}

fn generated_programs_pass(target: Target, usual_seeds: u64) {
    let verdict = |seed| checked(&Input::generate(target, &mut Rng::with_seed(seed)), target, seed);
    let verdicts: Vec<_> = seeds(usual_seeds).map(verdict).collect();
    let judged = verdicts.iter().filter(|&&verdict| verdict == Verdict::Judged).count();
    assert!(judged >= verdicts.len() / 2, "only {judged} programs returned, which proves little");
}

fn mutants_pass(target: Target, usual_seeds: u64, mutants_per_seed: usize) {
    let (mut accepted, mut refused) = (0, 0);
    for seed in seeds(usual_seeds) {
        let rng = &mut Rng::with_seed(seed);
        let original = Input::generate(target, rng);
        for _ in 0..mutants_per_seed {
            match checked(&original.mutate(rng), target, seed) {
                Verdict::Irrelevant => {}
                Verdict::Refused => refused += 1,
                Verdict::Accepted | Verdict::Judged => accepted += 1,
            }
        }
    }
    assert!(
        accepted * 20 > refused && refused * 20 > accepted,
        "{accepted} to {refused} proves little"
    );
}

#[test]
fn random_modules_and_kernels_agree_with_wasmi() {
    generated_programs_pass(Target::Wasm, 500);
}

#[test]
fn tangled_programs_survive_both_text_forms_and_compute_what_they_say() {
    generated_programs_pass(Target::Genasm, 120);
}

#[test]
fn damaged_genasm_is_refused_or_computes_what_it_says() {
    mutants_pass(Target::Genasm, 20, 15);
}

#[test]
fn damaged_conasm_is_refused_or_reads_back() {
    mutants_pass(Target::Conasm, 30, 40);
}

#[test]
fn damaged_conasm_is_refused_or_runs_alike_on_all_engines() {
    mutants_pass(Target::Verifier, 8, 12);
}

#[test]
fn damaged_modules_are_refused_or_agree_with_wasmi() {
    mutants_pass(Target::Wasm, 20, 5);
}

#[test]
fn a_loop_of_loads_compiles_with_fewer_stations_than_its_pipeline_wants() {
    let step = |k| format!("%a{k} = load([%i + {}]); %s{} = mul(%s{k}, %a{k});", 4 * k, k + 1);
    let (steps, threes) = ((0..4).map(step).collect::<String>(), r"\03\00\00\00".repeat(8));
    let text = format!(
        r#"memory 1; data 16 "{threes}";
        define function @f w (w) {{ br($loop(%0, 1));
        label $loop(%i, %s0): {steps} %n = sub(%i, 16); brtr(%n, $loop(%n, %s4) 0.99, $end);
        label $end: retn(%s4); }}"#
    );
    let machine = Machine { retire_stations: 1, ..Machine::default() };
    let code = check::compile(&genasm::parse(&text).unwrap(), &machine, &Options::default());
    let product = check::Engines::new(&code, true).invoke("f", &[Constant::new(Type::I32, 32)]);
    assert_eq!(product, Ok(vec![Constant::new(Type::I32, 3u64.pow(8))]));
}

/// With these, a value and the one in its home are both filled from frame memory.
#[test]
fn a_swap_of_spilled_parameters_ends_on_the_smallest_machines() {
    for seed in [20117, 20897] {
        let rng = &mut Rng::with_seed(seed);
        let program = generate::ssa::program(rng);
        check::ssa(program, &machines::varied(rng), &generate::options(rng), rng);
    }
}

#[test]
fn nests_of_loops_keep_their_results_when_they_are_versioned_and_jammed() {
    let (transforms, mut changed) =
        ([Transform::VersionLoops, Transform::Promote, Transform::Jam], [0; 3]);
    for seed in seeds(150) {
        let rng = &mut Rng::with_seed(seed);
        let (text, preset) = (
            generate::kernels::nest_module(rng),
            generate::one_of(rng, &["silver", "gold", "gold", "inorder"]),
        );
        let machine = Machine::preset(preset).unwrap();
        catch_unwind(AssertUnwindSafe(|| {
            check::wasm(text.as_bytes(), &machine, &Options::default(), rng)
        }))
        .unwrap_or_else(|_| panic!("seed {seed} fails on {preset}"));
        let program =
            opt::optimize(&wasm::read(text.as_bytes(), &[]).unwrap(), &Options::default());
        let without = |disabled: &[Transform]| {
            opt::tune(&program, &machine, &Options { disabled: disabled.iter().copied().collect() })
        };
        for (transform, count) in transforms.iter().zip(&mut changed) {
            *count += usize::from(without(&[*transform]) != without(&[]));
        }
    }
    assert!(
        changed.iter().all(|count| 20 * count >= seeds(150).count()),
        "{changed:?} proves little"
    );
}

#[test]
fn tangled_programs_keep_the_calling_convention_of_dynamic_cores() {
    for seed in seeds(100) {
        let rng = &mut Rng::with_seed(seed);
        let (program, machine) = (generate::ssa::program(rng), machines::dynamic(rng));
        catch_unwind(AssertUnwindSafe(|| {
            check::ssa(program, &machine, &generate::options(rng), rng)
        }))
        .unwrap_or_else(|_| panic!("seed {seed} fails"));
    }
}

/// The first result leaves `r0`, which then gets its former value back, before it is passed on.
#[test]
fn a_register_that_is_filled_after_a_call_no_longer_holds_its_result() {
    let text = "memory 1;
        define function @g w (w) { %1 = add(%0, 1); retn(%1); }
        define function @f w (w, w) { brtr(%1, $rare 0.001, $end);
        label $rare: %2 = call(@g, %1); store([8], %0); %3 = call(@g, %2); %4 = sub(%3, %0); retn(%4);
        label $end: retn(%0); }";
    let code = check::compile(
        &genasm::parse(text).unwrap(),
        &Machine::preset("ooo").unwrap(),
        &Options::default(),
    );
    let number = |number| Constant::new(Type::I32, number);
    assert_eq!(
        check::Engines::new(&code, true).invoke("f", &[number(5), number(20)]),
        Ok(vec![number(17)])
    );
}
