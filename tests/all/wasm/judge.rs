//! Runs generated modules on random machines, and compares them with wasmi.
//!
//! `BELTSIM_SEEDS=FIRST..END` chooses other seeds, for a longer campaign or to repeat a failure.

use super::{Engines, compile};
use beltsim_machine::config::Machine;
use beltsim_machine::ops::{Constant, Type};
use beltsim_simulator::Cause;
use beltsim_specializer::{Options, Transform};
use fastrand::Rng;
use std::panic::{AssertUnwindSafe, catch_unwind};
use strum::IntoEnumIterator;
use wasmi::{F32, F64, Val};

pub fn seeds(default_seeds: u64) -> std::ops::Range<u64> {
    std::env::var("BELTSIM_SEEDS").map_or(0..default_seeds, |range| {
        let (first, end) = range.split_once("..").expect("BELTSIM_SEEDS is FIRST..END");
        first.parse().unwrap()..end.parse().unwrap()
    })
}

/// `generate` makes a module whose exported functions end, whatever their arguments.
pub fn campaign(default_seeds: u64, generate: impl Fn(&mut Rng) -> Vec<u8>) {
    let seeds = seeds(default_seeds);
    let (mut returns, mut failed) = (0, Vec::new());
    for seed in seeds.clone() {
        let mut rng = Rng::with_seed(seed);
        let module = generate(&mut rng);
        let (machine, options) = (random_machine(&mut rng), random_options(&mut rng));
        let run = AssertUnwindSafe(|| compare(&module, &machine, &options, &mut rng));
        returns += catch_unwind(run).unwrap_or_else(|_| {
            let path = format!("{}/seed-{seed}", env!("CARGO_TARGET_TMPDIR"));
            std::fs::write(format!("{path}.wasm"), &module).unwrap();
            std::fs::write(format!("{path}.ron"), machine.to_ron()).unwrap();
            failed.push(format!("seed {seed} fails with {options:?}; see {path}.wasm and .ron"));
            0
        });
    }
    assert!(failed.is_empty(), "{}", failed.join("\n"));
    assert!(returns >= seeds.count() / 2, "only {returns} calls returned, which proves little");
}

pub fn random_machine(rng: &mut Rng) -> Machine {
    let presets: Vec<_> = Machine::preset_names().take(4).collect();
    let mut machine = Machine::preset(rng.choice(presets).unwrap()).unwrap();
    let store = *rng.choice(&["belt", "registers"]).unwrap();
    let axes: [(&str, &[&str]); _] = [
        (store, &["4", "4", "5", "6", "8", "13", "32", "256"]),
        ("allocator", &["reverse-scan", "ssa-color"]),
        ("slots.reader", &["1", "2", "32"]),
        ("slots.exu", &["1", "3", "32"]),
        ("slots.flow", &["1", "2", "32"]),
        ("slots.pick", &["1", "4"]),
        ("slots.writer", &["1", "4"]),
        ("scratchpad.bytes", &["0", "4", "20", "4096"]),
        ("retire_stations", &["1", "2", "64"]),
        ("latency.alu", &["1", "2"]),
        ("latency.multiply", &["1", "5"]),
        ("latency.load", &["1", "2", "6"]),
        ("latency.spill", &["1", "5"]),
        ("immediates.max", &["0", "70000"]),
    ];
    let changes = rng.usize(..4);
    for (index, (key, values)) in axes.into_iter().enumerate() {
        if rng.usize(..4) < changes + usize::from(index == 0 && changes > 0) {
            machine.set(key, rng.choice(values).unwrap()).unwrap();
        }
    }
    machine
}

pub fn random_options(rng: &mut Rng) -> Options {
    let mut options = Options::default();
    let off_in_eight = *rng.choice(&[0, 0, 0, 0, 1, 4, 8]).unwrap();
    options.disabled.extend(Transform::iter().filter(|_| rng.u8(..8) < off_in_eight));
    options
}

/// Calls every exported function twice, and returns how many calls returned.
fn compare(module: &[u8], machine: &Machine, options: &Options, rng: &mut Rng) -> usize {
    let mut store = wasmi::Store::<()>::default();
    let judged = wasmi::Module::new(store.engine(), module).unwrap();
    let Ok(judge) = wasmi::Instance::new(&mut store, &judged, &[]) else { return 0 };
    let memory = judge.exports(&store).find_map(|export| export.into_memory());
    let program = compile(module, machine, options);
    let interface = &program.module().interface;
    let mut engines = Engines::new(&program, rng.bool());
    let mut returns = 0;
    for (name, id) in interface.exports.iter().chain(&interface.exports) {
        let signature = interface.signature_of(*id);
        let arguments: Vec<_> = signature.params.iter().map(|&ty| random(ty, rng)).collect();
        let mut results = vec![Val::I32(0); signature.results.len()];
        let given: Vec<_> = arguments.iter().map(to_wasmi).collect();
        let expected = judge.get_func(&store, name).unwrap().call(&mut store, &given, &mut results);
        let found = engines.invoke(name, &arguments);
        if expected.is_err() {
            // Of two traps either may be reported, so the memories may differ from here on.
            assert!(matches!(found, Err(Cause::Trap(_))), "{name}{arguments:?} gave {found:?}");
            break;
        }
        assert_eq!(found, Ok(results.iter().map(from_wasmi).collect()), "{name}{arguments:?}");
        for engine in [&engines.step, &engines.jit] {
            let is_same = memory.is_none_or(|memory| memory.data(&store) == engine.memory());
            assert!(is_same, "the memory differs after {name}{arguments:?}");
        }
        returns += 1;
    }
    returns
}

/// Mostly small numbers and edge cases.
pub fn random(ty: Type, rng: &mut Rng) -> Constant {
    let bits = match rng.u8(..6) {
        0 => rng.u64(..),
        1 => (1u64 << rng.u32(..ty.bits())).wrapping_sub(rng.u64(..2)),
        2 => rng.i64(-9..0) as u64,
        3 => rng.u64(..300),
        _ => rng.u64(..12),
    };
    Constant::new(ty, bits)
}

fn to_wasmi(&Constant { ty, bits }: &Constant) -> Val {
    match ty {
        Type::I32 => Val::I32(bits as i32),
        Type::I64 => Val::I64(bits as i64),
        Type::F32 => Val::F32(F32::from_bits(bits as u32)),
        Type::F64 => Val::F64(F64::from_bits(bits)),
    }
}

fn from_wasmi(value: &Val) -> Constant {
    match *value {
        Val::I32(x) => Constant::new(Type::I32, x as u64),
        Val::I64(x) => Constant::new(Type::I64, x as u64),
        Val::F32(x) => Constant::new(Type::F32, x.to_bits().into()),
        Val::F64(x) => Constant::new(Type::F64, x.to_bits()),
        _ => panic!("{value:?} is out of scope"),
    }
}
