//! What the front end says about modules that it cannot take, and how it names functions.

use crate::support::Scratch;
use beltsim_machine::module::Body;
use beltsim_specializer::wasm;

#[track_caller]
fn refused(text: &str, parts: &[&str]) {
    let message = wasm::read(text.as_bytes(), &[]).map(drop).unwrap_err().to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}

#[test]
fn errors_in_text_name_their_line() {
    refused("(module\n  (func\n    i32.konst 1))", &["line 3, column 5"]);
    refused(
        "\u{feff}(module (func)\r\n (func\r\n i64.const 1\r\n i32.eqz drop))",
        &["line 4", "type"],
    );
    refused(
        "(module (memory 1)\n(data (i32.const 0))\n(data (i32.const 65536) \"x\"))",
        &["line 3"],
    );
    refused("(module (table 1 funcref) (func)\n(elem (i32.const 1) 0))", &["line 2", "outside"]);
}

#[test]
fn unsupported_features_name_the_flag_that_avoids_them() {
    for (fields, flag) in [
        ("(func (drop (v128.const i64x2 0 0)))", "-mno-simd128"),
        ("(func (param v128))", "-mno-simd128"),
        ("(memory 1 1 shared)", "-mno-atomics"),
        ("(memory i64 1)", "wasm32"),
        ("(memory 1) (memory 1)", "-mno-multimemory"),
        ("(table 1 funcref) (func (drop (table.size 0)))", "-mno-reference-types"),
        ("(func (param externref))", "-mno-reference-types"),
        ("(import \"env\" \"memory\" (memory 1))", "--import-memory"),
    ] {
        refused(&format!("(module {fields})"), &[flag]);
    }
}

#[test]
fn modules_past_a_limit_are_refused() {
    let nested = |kind: &str, depth| {
        format!("(module (func {}))", kind.repeat(depth) + &"end ".repeat(depth))
    };
    for (kind, most, message) in [
        ("block ", 9_999, "nested blocks: the limit is 10000"),
        ("loop ", 256, "nested loops: the limit is 256"),
    ] {
        assert!(wasm::read(nested(kind, most).as_bytes(), &[]).is_ok());
        refused(&nested(kind, most + 1), &[message]);
    }
    assert!(
        wasm::read(format!("(module (func {}))", "(loop)".repeat(300)).as_bytes(), &[]).is_ok()
    );
    refused("(module (table 1000001 funcref))", &["table entries"]);
    let results = "i32 ".repeat(1000);
    let calls = "call 0 call 1 ".repeat(500);
    let wide = format!("(func (result {results}) unreachable) (func (param {results}) {calls})");
    refused(&format!("(module {wide})"), &["operators in a function"]);
    refused(&" ".repeat(wasm::MAX_MODULE_BYTES + 1), &["bytes in a module"]);
}

#[test]
fn functions_get_unique_names_and_may_be_opaque() {
    let text = r#"(module (import "env" "foo" (func)) (import "env" "bar" (func))
        (func (@name "foo")) (func (export "entry")) (func))"#;
    let program = wasm::read(text.as_bytes(), &["bar".to_owned()]).unwrap();
    let names: Vec<_> = program.interface.functions.values().map(|f| f.name.as_str()).collect();
    assert_eq!(names, ["foo", "bar", "foo.2", "entry", "function4"]);
    let bodies: Vec<_> = program.bodies.values().collect();
    assert!(matches!(bodies[..2], [Body::Import { .. }, Body::Opaque]));
}

#[test]
fn too_much_code_is_refused_before_it_takes_memory() {
    let leb = |number: usize| {
        [0, 7, 14, 21].map(|at| (number >> at) as u8 & 0x7f | u8::from(at < 21) << 7)
    };
    let sized = |bytes: Vec<u8>| [&leb(bytes.len())[..], &bytes].concat();
    // No locals, `i32.const 1`, many `i32.clz`, `drop` and `end`.
    let body = sized([&[0, 0x41, 1][..], &[0x67; 990_000], &[0x1a, 0x0b]].concat());
    let functions = sized([&[21][..], &[0; 21]].concat());
    let code = sized([vec![21], body.repeat(21)].concat());
    let start = b"\0asm\x01\0\0\0\x01\x04\x01\x60\0\0";
    let scratch = Scratch::new();
    scratch.file("much.wasm", [&start[..], &[3], &functions, &[10], &code].concat());
    scratch
        .shell("ulimit -v 1000000 && beltsim run much.wasm")
        .exits(2)
        .says("operators in a module");
}
