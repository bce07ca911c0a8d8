//! Test scripts in the specification's format: its own, and ours for the operators that it lacks.

use super::{Engines, compile};
use crate::registers::{ALLOCATORS, is_campaign, machine};
use crate::support::shared;
use beltsim_machine::config::Machine;
use beltsim_machine::ops::{Constant, Trap, Type};
use beltsim_simulator::Cause;
use beltsim_specializer::{Options, wasm};
use rayon::prelude::*;
use std::fs;
use std::path::Path;
use wasmparser::{Parser, Payload, Validator, WasmFeatures};
use wast::core::{NanPattern, WastArgCore, WastRetCore};
use wast::lexer::Lexer;
use wast::parser::{self, ParseBuffer};
use wast::token::Id;
use wast::{Wast, WastArg, WastDirective, WastExecute, WastRet};

#[test]
#[ignore = "needs BELTSIM_SHARED"]
fn outside_the_specification_holds_on_tin() {
    specification_holds_on(Machine::preset("tin").unwrap());
}

#[test]
#[ignore = "needs BELTSIM_SHARED"]
fn outside_the_specification_holds_on_gold() {
    specification_holds_on(Machine::preset("gold").unwrap());
}

#[test]
#[ignore = "needs BELTSIM_SHARED"]
fn outside_the_specification_holds_on_4_and_256_registers() {
    // Each allocator takes one size, unless a long campaign is asked for.
    let count = if is_campaign() { 2 } else { 1 };
    let mut sizes = [("risc", 4), ("vliw", 256)];
    for allocator in ALLOCATORS {
        for (preset, registers) in sizes.into_iter().take(count) {
            specification_holds_on(machine(preset, registers, allocator));
        }
        sizes.reverse();
    }
}

#[test]
#[ignore = "needs BELTSIM_SHARED"]
fn outside_the_specification_holds_on_a_dynamic_core() {
    specification_holds_on(Machine::preset("inorder").unwrap());
}

fn specification_holds_on(machine: Machine) {
    assert_eq!(run_folder(&shared("wasm-spec"), &machine, Scope::Lime1), 20_199);
}

/// The files assert 70, 70 and 224 invocations. Those left out call an imported function that
/// throws (3 and 2), or are of a module with typed references (5).
#[test]
#[ignore = "needs BELTSIM_SHARED"]
fn outside_exceptions_tail_calls_and_passive_data_follow_the_specification() {
    let more = shared("wasm-spec-more");
    for preset in ["tin", "vliw", "ooo"] {
        let run =
            |name| run_folder(&more.join(name), &Machine::preset(preset).unwrap(), Scope::Accepted);
        assert_eq!(
            ["exceptions", "exceptions-legacy", "other"].map(run),
            [70 - 3 - 5, 70 - 2, 224]
        );
    }
}

/// Which modules of a script are run.
#[derive(Clone, Copy)]
enum Scope {
    Lime1,
    Accepted,
}

fn run_folder(folder: &Path, machine: &Machine, scope: Scope) -> usize {
    let paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    let scripts = paths.par_iter().filter(|path| path.extension().is_some_and(|x| x == "wast"));
    let counts = scripts.map(|path| {
        let text = unfold_legacy_try(&fs::read_to_string(path).unwrap());
        run_script(&path.to_string_lossy(), &text, machine, &Options::default(), scope)
    });
    counts.sum()
}

/// The `wast` crate reads the legacy `try` only in its flat form. Lines keep their numbers.
fn unfold_legacy_try(text: &str) -> String {
    let mut lexer = Lexer::new(text);
    lexer.allow_confusing_unicode(true);
    let tokens: Vec<_> = lexer.iter(0).map(|token| token.unwrap().src(text)).collect();
    // For each open parenthesis: whether it is a `try`, and what closes it.
    let (mut open, mut unfolded) = (Vec::<(bool, &str)>::new(), String::new());
    for (index, &token) in tokens.iter().enumerate() {
        let is_in_try = open.last().is_some_and(|&(is_try, _)| is_try);
        unfolded += match (token, tokens.get(index + 1).copied()) {
            ("(", Some("try")) => {
                open.push((true, " end)"));
                "(nop "
            }
            ("(", Some(clause @ ("do" | "catch" | "catch_all" | "delegate"))) if is_in_try => {
                open.last_mut().unwrap().1 = if clause == "delegate" { ")" } else { " end)" };
                open.push((false, " "));
                " "
            }
            ("(", _) => {
                open.push((false, ")"));
                token
            }
            (")", _) => open.pop().unwrap().1,
            ("do", _) => "",
            _ => token,
        };
    }
    unfolded
}

#[test]
fn our_own_scripts_hold_on_every_machine() {
    let presets = Machine::preset_names().map(|name| Machine::preset(name).unwrap());
    for machine in presets.chain(ALLOCATORS.map(|allocator| machine("vliw", 4, allocator))) {
        for options in [Options::default(), Options::no_opt()] {
            for script in [include_str!("operators.wast"), include_str!("control.wast")] {
                let count = run_script("ours", script, &machine, &options, Scope::Accepted);
                assert_eq!(count, script.matches("(assert_").count());
            }
        }
    }
}

/// Returns the number of asserted invocations, all of which have passed.
fn run_script(name: &str, text: &str, machine: &Machine, options: &Options, scope: Scope) -> usize {
    let mut lexer = Lexer::new(text);
    lexer.allow_confusing_unicode(true);
    let buffer = ParseBuffer::new_with_lexer(lexer).unwrap();
    let mut script: Wast = parser::parse(&buffer).unwrap();
    let mut programs = Vec::new();
    for directive in &mut script.directives {
        match directive {
            WastDirective::Module(module) => {
                let binary = module.encode().ok().filter(|binary| is_in_scope(binary, scope));
                programs.push(binary.map(|binary| compile(&binary, machine, options)));
            }
            WastDirective::AssertInvalid { module, span, .. }
            | WastDirective::AssertMalformed { module, span, .. } => {
                let is_read = module.encode().is_ok_and(|binary| wasm::read(&binary, &[]).is_ok());
                assert!(!is_read, "{name}:{}: accepted", span.linecol_in(text).0 + 1);
            }
            _ => {}
        }
    }
    let mut programs = programs.iter();
    let mut modules: Vec<Loaded> = Vec::new();
    let mut count = 0;
    for directive in &script.directives {
        if let WastDirective::Module(module) = directive {
            let program = programs.next().unwrap().as_ref();
            modules.retain(|(name, _)| name.is_some());
            modules.push((module.name(), program.map(|program| Engines::new(program, true))));
        }
        count += run_directive(&mut modules, directive).unwrap_or_else(|found| {
            panic!("{name}:{}: found {found}", directive.span().linecol_in(text).0 + 1)
        });
    }
    count
}

/// These call a function of another module that throws. Here an import is opaque.
const NEED_IMPORTS: [&str; 3] = ["catch-imported", "catch-imported-alias", "imported-mismatch"];

/// A module's name, and its instances if it is in scope.
type Loaded<'a> = (Option<Id<'a>>, Option<Engines<'a>>);

fn is_in_scope(binary: &[u8], scope: Scope) -> bool {
    let imports = |payload| matches!(payload, Ok(Payload::ImportSection(s)) if s.count() > 0);
    match scope {
        Scope::Accepted => wasm::read(binary, &[]).is_ok(),
        Scope::Lime1 => {
            Validator::new_with_features(WasmFeatures::LIME1).validate_all(binary).is_ok()
                && !Parser::new(0).parse_all(binary).any(imports)
        }
    }
}

fn run_directive(modules: &mut [Loaded], directive: &WastDirective) -> Result<usize, String> {
    use WastDirective::{AssertException, AssertExhaustion, AssertReturn, AssertTrap, Invoke};
    let (Invoke(invoke)
    | AssertReturn { exec: WastExecute::Invoke(invoke), .. }
    | AssertTrap { exec: WastExecute::Invoke(invoke), .. }
    | AssertException { exec: WastExecute::Invoke(invoke), .. }
    | AssertExhaustion { call: invoke, .. }) = directive
    else {
        return Ok(0);
    };
    let is_meant = |module: &&mut Loaded| invoke.module.is_none() || invoke.module == module.0;
    let Some((_, Some(engines))) = modules.iter_mut().rfind(is_meant) else { return Ok(0) };
    if NEED_IMPORTS.contains(&invoke.name) {
        return Ok(0);
    }
    let outcome =
        engines.invoke(invoke.name, &invoke.args.iter().map(argument).collect::<Vec<_>>());
    let passes = match (directive, &outcome) {
        (AssertReturn { results, .. }, Ok(found)) => {
            found.len() == results.len() && found.iter().zip(results).all(is_expected)
        }
        (AssertTrap { message, .. } | AssertExhaustion { message, .. }, Err(cause)) => {
            *cause == Cause::Trap(trap(message))
        }
        (AssertException { .. }, Err(cause)) => *cause == Cause::Trap(Trap::Thrown),
        (Invoke(_), Ok(_)) => return Ok(0),
        _ => false,
    };
    if passes { Ok(1) } else { Err(format!("{outcome:x?}")) }
}

fn argument(argument: &WastArg) -> Constant {
    match *argument {
        WastArg::Core(WastArgCore::I32(x)) => Constant::new(Type::I32, x as u64),
        WastArg::Core(WastArgCore::I64(x)) => Constant::new(Type::I64, x as u64),
        WastArg::Core(WastArgCore::F32(x)) => Constant::new(Type::F32, x.bits.into()),
        WastArg::Core(WastArgCore::F64(x)) => Constant::new(Type::F64, x.bits),
        _ => panic!("{argument:?} is out of scope"),
    }
}

fn is_expected((found, expected): (&Constant, &WastRet)) -> bool {
    fn float<T>(found: &Constant, pattern: &NanPattern<T>, bits: fn(&T) -> u64) -> bool {
        let (nan, sign) = (found.ty.canonical_nan(), 1 << (found.ty.bits() - 1));
        match pattern {
            NanPattern::CanonicalNan => found.bits & !sign == nan,
            NanPattern::ArithmeticNan => found.bits & nan == nan,
            NanPattern::Value(value) => found.bits == bits(value),
        }
    }
    let WastRet::Core(expected) = expected else { return false };
    match (found.ty, expected) {
        (Type::I32, WastRetCore::I32(x)) => found.signed() == i64::from(*x),
        (Type::I64, WastRetCore::I64(x)) => found.signed() == *x,
        (Type::F32, WastRetCore::F32(pattern)) => float(found, pattern, |x| x.bits.into()),
        (Type::F64, WastRetCore::F64(pattern)) => float(found, pattern, |x| x.bits),
        _ => false,
    }
}

fn trap(message: &str) -> Trap {
    let starts = [
        ("unreachable", Trap::Unreachable),
        ("out of bounds memory", Trap::BadAddress),
        ("integer divide by zero", Trap::DivideByZero),
        ("integer overflow", Trap::Overflow),
        ("invalid conversion", Trap::InvalidConversion),
        ("undefined element", Trap::BadTableIndex),
        ("uninitialized element", Trap::EmptyTableEntry),
        ("indirect call type mismatch", Trap::BadSignature),
        ("call stack exhausted", Trap::StackExhausted),
    ];
    starts.into_iter().find(|(start, _)| message.starts_with(start)).expect(message).1
}
