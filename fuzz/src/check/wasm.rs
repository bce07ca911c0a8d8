//! WebAssembly is accepted if it is valid, and computes on any machine what wasmi says it does.

use super::{Engines, MAX_PAGES, Verdict, compile, confine, refused};
use crate::generate::constants;
use beltsim_machine::conasm::Verified;
use beltsim_machine::config::Machine;
use beltsim_machine::module::PAGE_BYTES;
use beltsim_machine::ops::{Constant, Type};
use beltsim_simulator::Cause;
use beltsim_specializer::{Options, wasm};
use fastrand::Rng;
use wasmi::{F32, F64, Store, StoreLimits, StoreLimitsBuilder, TrapCode, Val};
use wasmparser::{Validator, WasmFeatures};

/// About as many operators as wasmi runs before it gives up.
const FUEL: u64 = 2_000_000;

/// Parts of the messages with which a valid module may be refused.
const STATED_LIMITS: [&str; 4] = ["too many", "only functions", "lies outside", "must be active"];

pub fn wasm(bytes: &[u8], machine: &Machine, options: &Options, rng: &mut Rng) -> Verdict {
    let is_valid = |binary: &[u8], features| {
        Validator::new_with_features(features).validate_all(binary).is_ok()
    };
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).filter(|rest| !rest.starts_with(b"\0"));
    let valid = wat::parse_bytes(text.unwrap_or(bytes))
        .ok()
        .filter(|binary| is_valid(binary, WasmFeatures::all()));
    // Of the later features only some are taken, and the judge lacks some.
    let is_basic = valid.as_ref().is_some_and(|binary| is_valid(binary, WasmFeatures::LIME1));
    let mut program = match wasm::read(bytes, &[]) {
        Ok(program) => program,
        Err(error) => {
            let is_stated = STATED_LIMITS.iter().any(|limit| error.to_string().contains(limit));
            assert!(!is_basic || is_stated, "a valid module is refused: {error}");
            let wasm::Error::Text(error) = error else { return Verdict::Refused };
            return refused(&error, str::from_utf8(bytes).unwrap());
        }
    };
    let binary = valid.expect("an accepted module is valid");
    let can_run = confine(&mut program.interface.memory);
    let verified = compile(&program, machine, options);
    if can_run && is_basic { compare(&binary, &verified, rng) } else { Verdict::Accepted }
}

fn limited_store() -> Store<StoreLimits> {
    let engine = wasmi::Engine::new(wasmi::Config::default().consume_fuel(true));
    let limits = StoreLimitsBuilder::new().memory_size(MAX_PAGES as usize * PAGE_BYTES as usize);
    let mut store = Store::new(&engine, limits.build());
    store.limiter(|limits| limits);
    store.set_fuel(FUEL).unwrap();
    store
}

/// Calls every exported function twice.
fn compare(binary: &[u8], program: &Verified, rng: &mut Rng) -> Verdict {
    let (mut store, mut verdict) = (limited_store(), Verdict::Accepted);
    let module = wasmi::Module::new(store.engine(), binary).unwrap();
    let Ok(judge) = wasmi::Instance::new(&mut store, &module, &[]) else { return verdict };
    let memory = judge.exports(&store).find_map(|export| export.into_memory());
    let interface = &program.module().interface;
    let (ideal, compile_after) = (rng.bool(), rng.u32(..3));
    let options = beltsim_simulator::Options { ideal, compile_after, ..Default::default() };
    let mut engines = Engines::with(program, options).unwrap();
    for (name, id) in interface.exports.iter().chain(&interface.exports) {
        let signature = interface.signature_of(*id);
        let arguments = constants(&signature.params, rng);
        let mut results = vec![Val::I32(0); signature.results.len()];
        let given: Vec<_> = arguments.iter().map(to_wasmi).collect();
        let expected = judge.get_func(&store, name).unwrap().call(&mut store, &given, &mut results);
        let trap = expected.map_err(|error| error.as_trap_code()).err();
        if let Some(None | Some(TrapCode::OutOfFuel | TrapCode::StackOverflow)) = trap {
            break;
        }
        let found = engines.call(*id, &arguments);
        if trap.is_some() {
            // Of two traps either may be reported, so the memories may differ from here on.
            assert!(
                matches!(found, Err(Cause::Trap(_))),
                "no trap: {name}{arguments:?} gave {found:?}"
            );
            break;
        }
        let results = results.iter().map(from_wasmi).collect();
        assert_eq!(found, Ok(results), "wasmi disagrees on {name}{arguments:?}");
        let is_same = memory.is_none_or(|memory| memory.data(&store) == engines.jit.memory());
        assert!(is_same, "the memory differs after {name}{arguments:?}");
        verdict = Verdict::Judged;
    }
    verdict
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
