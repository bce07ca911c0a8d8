//! Frames that pass between the interpreter and code that is compiled in part.

use crate::support::{Run, load, run_with, silver};
use beltsim_simulator::Options;

/// Compiles each function at its first backward branch, or after its first return.
fn run_eagerly(text: &str, argument: u64) -> [Run; 2] {
    let program = load(text, &silver("latency.load=1 l1d.latency=1 latency.spill=1"));
    [true, false].map(|ideal| {
        run_with(&program, Options { ideal, compile_after: 0, ..Options::default() }, &[argument])
    })
}

#[test]
fn one_call_may_reach_new_blocks_again_and_again() {
    // Counts down, and adds the sixteenth of the count in a block of its own for each such value.
    let cases = 0..40;
    let labels: Vec<_> = cases.clone().map(|case| format!("${}", case + 3)).collect();
    let blocks: String = cases
        .map(|case| format!("L(${}) _ _; add(b1, {case}), br($2, b0, b1);", case + 3))
        .collect();
    let text = format!(
        r#"F("main") %0; rd(0), br($1, b0, b1);
        L($1) _ _; shru(b0, 4), brtab(b0, [{}], b2, b1);
        L($2) _ _; sub(b0, 1), brtr(b0, $1, b2, b0), retn(b2); {blocks}"#,
        labels.join(", ")
    );
    for run in run_eagerly(&text, 16 * 40 - 1) {
        assert_eq!(run.results(), [16 * (39 * 40 / 2)]);
    }
}

#[test]
fn nothing_of_a_wider_value_is_left_in_a_place() {
    let text = r#"F("main") %0; scratchf(s[7]), br($1, b0);
        L($1) _; rd.d(-1), spill(s[0], b0), br($2, b1);
        L($2) _; fill.d(s[0]); rd(0), spill(s[0], b0); sub(b2, 1), brtr(b0, $1, b0), br($3);
        L($3); fill(s[0]); con(7), con(9), pick(b2, b1, b0), retn(b0);"#;
    for run in run_eagerly(text, 5) {
        assert_eq!(run.results(), [9]);
    }
}

#[test]
fn a_load_in_flight_retires_in_a_block_that_was_left_out() {
    // Each round stores its count, and leaves with a load of it in flight.
    let text = r#"memory 1; F("main") %0; br($1, b0);
        L($1) _; store([64], b0); sub(b0, 1), load?([64], delay 2), brtr(b0, $1, b0), br($2, i0);
        L($2) due(0, load?); retn(b0);"#;
    for run in run_eagerly(text, 5) {
        assert_eq!(run.results(), [1]);
    }
}

#[test]
fn a_recursion_through_a_block_that_was_left_out_may_be_deeper_than_the_interpreter_goes() {
    let text = r#"F("main") %0; rd(0), call1("sum", b0); call1("sum", b2), retn(b0);
        F("sum", (w) -> w) %0; brtr(b0, $1, b0), retn(b0);
        L($1) _; sub(b0, 1), call1("sum", b0); add(b0, b2), retn(b0);"#;
    for run in run_eagerly(text, 50_000) {
        assert_eq!(run.results(), [50_000 * 50_001 / 2]);
    }
}
