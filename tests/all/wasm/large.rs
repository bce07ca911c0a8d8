//! A module of 1 MB with one very long function, on the narrowest preset.

use crate::support::Scratch;
use fastrand::Rng;
use std::fmt::Write;

const LOCALS: usize = 24;
const HELPERS: usize = 800;

type Operator = (&'static str, fn(u64, u64) -> u64);

const OPERATORS: [Operator; 4] = [
    ("add", u64::wrapping_add),
    ("sub", u64::wrapping_sub),
    ("xor", |a, b| a ^ b),
    ("rotl", |a, b| a.rotate_left(b as u32 % 64)),
];

/// A function that mixes its argument with long constants, and those constants.
fn helper(rng: &mut Rng) -> (String, Vec<u64>) {
    let constants: Vec<_> = (0..100).map(|_| rng.u64(..) | 1).collect();
    let mix =
        |pair: &[u64]| format!("i64.const {} i64.mul i64.const {} i64.xor ", pair[0], pair[1]);
    let body: String = constants.chunks(2).map(mix).collect();
    (format!("(func (param i64) (result i64) local.get 0 {body})"), constants)
}

/// The text of a module whose `mix` has 20,000 operations, and what it returns for this argument.
fn module(rng: &mut Rng, argument: u64) -> (String, u64) {
    let (helpers, constants): (String, Vec<_>) = (0..HELPERS).map(|_| helper(rng)).unzip();
    let (mut body, mut locals) = (String::new(), [argument; LOCALS]);
    (1..LOCALS).for_each(|local| write!(body, "(local.set {local} (local.get 0))").unwrap());
    for step in 0..20_000 {
        let (to, from, callee) = (step % LOCALS, rng.usize(..LOCALS), step / 25);
        let (name, apply) = rng.choice(OPERATORS).unwrap();
        let (mut text, mut value) = (format!("(local.get {from})"), locals[from]);
        if step % 25 == 0 {
            text = format!("(call {callee} {text})");
            let mix = |value: u64, pair: &[u64]| value.wrapping_mul(pair[0]) ^ pair[1];
            value = constants[callee].chunks(2).fold(value, mix);
        } else if from == to {
            (text, value) = (format!("(i64.const {step})"), step as u64);
        }
        write!(body, "(local.set {to} (i64.{name} (local.get {to}) {text}))").unwrap();
        locals[to] = apply(locals[to], value);
    }
    let declared = "(local i64)".repeat(LOCALS - 1);
    let main =
        format!(r#"(func (export "mix") (param i64) (result i64) {declared} {body} local.get 0)"#);
    (format!("(module {helpers} {main})"), locals[0])
}

#[test]
fn a_megabyte_with_a_function_of_20000_operations_runs_on_tin() {
    let (text, expected) = module(&mut Rng::with_seed(1), 12345);
    let binary = wat::parse_str(text).unwrap();
    assert!(binary.len() > 1_000_000);
    let scratch = Scratch::new();
    scratch.file("large.wasm", binary);
    let ran = scratch.beltsim("run large.wasm -m tin --stats stats.json --entry mix -- 12345");
    ran.exits(0).prints(&format!("{}\n", expected as i64));
    let stats = scratch.json("stats.json");
    let functions = stats["functions"].as_array().unwrap().iter();
    let most = functions.map(|function| function["operations"].as_u64().unwrap()).max();
    assert!(most >= Some(20_000), "the optimiser left only {most:?} operations");
}

/// Each exit needs a longer part of one chain of sums, and the ends are a chain of small joins.
#[test]
fn the_code_of_nested_blocks_grows_in_step_with_their_depth() {
    let code_bytes = |depth: usize| {
        let enter = |i| {
            format!(
                "block local.get 0 i32.const {i} i32.eq br_if 0 local.get 1 local.get 0 i32.add local.set 1 "
            )
        };
        let leave = |i| format!("end i32.const {i} local.get 1 i32.store ");
        let body: String = (0..depth).map(enter).chain((0..depth).map(leave)).collect();
        let scratch = Scratch::new();
        scratch.file(
            "deep.wat",
            format!(r#"(module (memory 1) (func (export "f") (param i32 i32) {body}))"#),
        );
        scratch.stats("deep.wat --ideal --entry f -- 7 7")["code_bytes"].as_u64().unwrap()
    };
    assert!(code_bytes(2000) < 6 * code_bytes(500));
}

#[test]
fn a_module_with_a_data_count_section_runs() {
    // `data.drop` makes the encoder write that section.
    let text = r#"(module (memory 1) (data (i32.const 0) "*")
        (func (export "f") (result i32) (i32.load8_u (i32.const 0))) (func (data.drop 0)))"#;
    let scratch = Scratch::new();
    scratch.file("counted", wat::parse_str(text).unwrap());
    scratch.beltsim("run counted --entry f").exits(0).prints("42\n");
}
