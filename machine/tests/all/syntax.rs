//! conAsm as text: printing, parsing, and what a mistake is told.

use crate::verify;
use beltsim_machine::conasm::{parse, print};
use beltsim_machine::ops::{Action, Alu, Constant, Type};
use beltsim_machine::text::{Quoted, parse_constant};
use fastrand::Rng;

const SAMPLE: &str = include_str!("sample.conasm");

#[test]
fn a_listing_with_all_the_syntax_prints_as_it_was_written() {
    assert_eq!(print(verify("silver", SAMPLE).unwrap().module()), SAMPLE);
}

#[test]
fn register_code_prints_as_it_was_written() {
    let text = "version 1;\n\nF(\"f\") r0 %0, r1:d;\n        move(r0 %0) r2 %0,\n          br($1, r1, r2 %0) r0 r1;\n\nL($1) r0:d, r1;\n        retn();\n";
    assert_eq!(print(verify("vliw", text).unwrap().module()), text);
}

/// The verifier must say of the printed listing what it says of the written one.
#[test]
fn illegal_code_prints_as_it_was_written() {
    for (header, operation) in [
        ("", "wr(g0)"),
        ("", "widenu.d(b0)"),
        ("", "narrow.w(b0)"),
        ("", "load32s([b0])"),
        (" -> ()", "retn(b0)"),
    ] {
        let text = format!("version 1;\n\nF(\"f\") _{header};\n        {operation};\n");
        assert_eq!(print(&parse(&text).unwrap().0), text);
    }
}

#[test]
fn a_listing_reads_the_same_however_it_is_saved() {
    let outside_strings = SAMPLE.replace("\\\"", "\\22");
    let upper = outside_strings.split('"').enumerate().map(|(index, part)| match index % 2 {
        0 => part.to_uppercase(),
        _ => format!("\"{part}\""),
    });
    for text in [
        format!("\u{feff}{}", SAMPLE.replace('\n', "\r\n")),
        SAMPLE.replace(";\n", "; // so\r"),
        SAMPLE.replace("    ", "\t").trim_end().into(),
        SAMPLE.replace(";\n", "; // so \"far\n# and\n/* F(\"x\") **/"),
        upper.collect(),
    ] {
        assert_eq!(parse(&text).unwrap().0, parse(SAMPLE).unwrap().0);
    }
}

#[test]
fn every_arithmetic_operation_reads_back() {
    let (mut module, _) = parse("F(\"f\"); add(b0, b0);").unwrap();
    for (alu, speculative) in Alu::all().flat_map(|alu| [(alu, false), (alu, true)]) {
        module = module.map(|_, code| {
            let mut code = code.clone();
            let block = code.blocks.values_mut().next().unwrap();
            block.instructions[0].operations[0].action =
                Action::Alu { alu, immediate: None, speculative };
            code
        });
        assert_eq!(parse(&print(&module)).unwrap().0, module);
    }
}

#[test]
fn any_bits_and_any_name_read_back() {
    let mut rng = Rng::with_seed(1);
    for ty in [Type::I32, Type::I64, Type::F32, Type::F64].repeat(2000) {
        // Runs of ones and zeros reach the infinities, NaNs and subnormals.
        let run = (u64::MAX << rng.u32(..64)) >> rng.u32(..2);
        let bits = *rng.clone().choice(&[rng.u64(..), run, run >> 32, !run]).unwrap();
        let constant = Constant::new(ty, bits);
        assert_eq!(parse_constant(&constant.to_string(), ty), Ok(constant));

        let name: String = (0..rng.usize(..6)).map(|_| rng.char(..'\u{180}')).collect();
        let (module, _) = parse(&format!("opaque {} ();", Quoted(name.as_bytes()))).unwrap();
        assert!(module.interface.find(&name).is_some());
    }
}

#[test]
fn signatures_that_are_left_out_are_inferred() {
    let (module, _) = parse("F(\"f\") _ _; call2(\"g\", b0), retn(b0);").unwrap();
    let signature =
        |name| module.interface.signature_of(module.interface.find(name).unwrap()).to_string();
    assert_eq!([signature("f"), signature("g")], ["(w, w) -> w", "(w) -> (w, w)"]);
}

#[test]
fn a_mistake_is_named_where_it_stands() {
    for (text, column, message) in [
        ("F(\"f\"); ad(b0);", 9, "did you mean `add`?"),
        ("F(\"f\"); retn()", 15, "expected `,` or `;`, found the end"),
        ("F(\"f\"); br($1);", 12, "no such label"),
        ("F(\"f\"); L($1); L($1);", 18, "already defined"),
        ("F(\"f\"); F(\"f\");", 11, "already declared"),
        ("F(\"f\"); con(1);", 9, "write `rd`"),
        ("F(\"f\"); con(4294967296);", 13, "not a value of type `w`"),
        ("F(\"f\"); con.wf(1e39);", 16, "not a value of type `wf`"),
        ("F(\"f\"); rd(0) %1 %2;", 9, "must be 1, not 2"),
        ("F(\"f\"); pick?(b0);", 9, "no speculative form"),
        ("F(\"f\"); spill.d(s[0], b0);", 9, "takes no type"),
        ("F(\"f\"); load([b0 + b1 * 3]);", 25, "1, 2, 4 or 8"),
        ("F(\"é\") b0, %1;", 8, "to every parameter"),
        ("F(\"f", 3, "a string with no end"),
        ("F(\"f\"); \u{1b}[0m", 9, "found `\\u{1b}`"),
        ("version 2;", 1, "reads version 1"),
        ("memory 1; data 65535 \"ab\";", 11, "needs `memory 2`"),
        ("memory 2 max 1;", 1, "larger than its maximum"),
        ("table [\"f\"];", 8, "no function of this name"),
        ("opaque \"f\" (w); start \"f\";", 17, "no parameters"),
        ("grow \"f\" (d);", 6, "(w) -> w"),
    ] {
        let error = parse(&format!("\r\n\r{text}")).unwrap_err();
        assert!(error.message.contains(message), "{text}: {error}");
        assert_eq!((error.line, error.column), (3, column), "{text}: {error}");
    }
    assert!(parse("\u{feff}// to do\n").unwrap_err().message.contains("empty"));
}

#[test]
fn a_very_long_function_is_refused_without_showing_its_very_long_line() {
    let text = format!("F(@f);\n{}", ";".repeat(1 << 24));
    let shown = parse(&text).unwrap_err().render("f.conasm", &text, false);
    assert_eq!(shown, "error: a function has at most 16777216 statements\n--> f.conasm:2:16777216");
}

#[test]
fn an_error_shows_its_file_and_its_line() {
    let text = "\u{feff}F(\"f\") %0;\r\n  retn(b1 %0);\r\n";
    let shown = verify("tin", text).unwrap_err().render("f.conasm", text, false);
    let expected = "error: `b1` holds no value here\n --> f.conasm:2:8\n  |\n2 |   retn(b1 %0);\n  |        ^^^^^";
    assert_eq!(shown, expected);
}
