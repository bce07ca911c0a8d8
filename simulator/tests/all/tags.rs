//! NaR and None.

use crate::support::{load, run, run_with, silver};
use beltsim_machine::ops::Trap;
use beltsim_simulator::Options;

/// Runs the instructions after three others, which leave a NaR in `b0`, None in `b1` and 8 in `b2`.
fn with_tags(instructions: &str) -> crate::support::Run {
    let start = r#"memory 1; global g0 w 5; opaque "f" (w); F("main"); con(8), rd(None), load?([70000]); nop; nop;"#;
    run(&format!("{start} {instructions}"), "", &[])
}

#[test]
fn a_use_that_needs_the_bits_faults_on_either_tag() {
    for usage in [
        "brtr(X, $1); br($1); L($1); retn();",
        "brtab(X, [$1]); L($1); retn();",
        r#"call0("f", X), retn();"#,
        "retn(X);",
    ] {
        assert_eq!(with_tags(&usage.replace('X', "b0")).trap(), Trap::BadAddress, "{usage}");
        assert_eq!(with_tags(&usage.replace('X', "b1")).trap(), Trap::NoneUsed, "{usage}");
    }
}

#[test]
fn an_effect_faults_on_a_nar_and_does_not_happen_on_none() {
    for effect in ["store([b2], X)", "store([X], b2)", "wr(g0, X)", "check(X)"] {
        let text = format!("{effect}; load([8]), load([0]); nop; rd(g0), retn(b2, b1, b0);");
        let run = with_tags(&text.replace('X', "b0"));
        assert_eq!((run.trap(), run.stopped_at()), (Trap::BadAddress, (0, 3)), "{effect}");
        assert_eq!(with_tags(&text.replace('X', "b1")).results(), [5, 0, 0], "{effect}");
    }
}

#[test]
fn tags_flow_until_they_are_used() {
    // Through arithmetic, an address, the scratchpad and a label.
    let run = with_tags(
        "add(b0, b2); load([b0]); nop; scratchf(s[3]), spill(s[0], b0); nop; nop; fill(s[0]), br($1, b0); L($1) %0; retn(b0);",
    );
    assert_eq!((run.trap(), run.stopped_at()), (Trap::BadAddress, (1, 0)));
}

#[test]
fn none_wins_over_a_nar_and_a_bad_address_over_a_division_by_zero() {
    assert_eq!(with_tags("add(b0, b1), retn(b0);").trap(), Trap::NoneUsed);
    let text =
        r#"memory 0; F("main"); rd(0), divu?(b0, b0), load?([0]); nop; nop; add(X), retn(b0);"#;
    for operands in ["b1, b0", "b0, b1"] {
        let run = run(&text.replace('X', operands), "latency.divide=3", &[]);
        assert_eq!(run.trap(), Trap::BadAddress);
    }
}

#[test]
fn nothing_of_a_wide_address_is_left_in_the_nar_that_it_gives() {
    let run = with_tags("or(b0, -1); load([b0 + 1]); nop; nop; divs?(b0, b0), clz(b0); retn(b0);");
    assert_eq!(run.trap(), Trap::BadAddress);
}

#[test]
fn pick_ignores_the_side_that_it_does_not_select() {
    assert_eq!(with_tags("pick(b2, b2, b0), retn(b0);").results(), [8]);
    assert_eq!(with_tags("pick(b0, b1, b1), retn(b0);").trap(), Trap::BadAddress);
}

/// Loads upwards in steps of 4, one round ahead, and counts the rounds by using what the round
/// before has loaded. So the load past the good ones fails, and only the next round would notice.
#[test]
fn a_nar_that_first_arises_in_a_late_round_faults_only_in_the_next() {
    let text = r#"memory 1; F("main") %0 %1; rd(0), br($1, b2, b1, b0);
        L($1) _ _ _; check(b3), load?([b1]), add(b1, 4), sub(b2, 1), brtr(b0, $1, b0, b1, b2), retn(b1);"#;
    let program = load(text, &silver("latency.load=1 l1d.latency=1"));
    // After some 70 rounds `auto` starts compiled code at the label: before the failure or after it.
    let options = Options { compile_after: 1, ..Options::default() };
    for good in 60..76 {
        let rounds = |count| run_with(&program, options.clone(), &[count, 65536 - 4 * good]);
        assert_eq!(rounds(good + 1).results(), [65540]);
        let failed = rounds(good + 2);
        assert_eq!((failed.trap(), failed.counts.instructions), (Trap::BadAddress, good + 3));
    }
}

#[test]
fn each_frame_of_a_recursion_keeps_its_own_nar() {
    // Each call loads from its argument, calls itself with 65,536 less, and returns the value or 7.
    let text = r#"memory 1; F("main", (w, w) -> w) %0 %1; scratchf(s[3]), load?([b1]), spill(s[0], b0), brfl(b2, $1, b1, b2);
        con(65536), sub(b3, b0), call1("main", b0, b3), br($1, b4, b5);
        L($1) _ _; fill(s[0]), con(7), ne(b2, b3), pick(b0, b1, b2), retn(b0);"#;
    let run = |unwanted| run(text, "latency.load=1 latency.spill=1", &[3 << 16, unwanted]);
    assert_eq!(run(0).results(), [7]);
    assert_eq!(run(2 << 16).trap(), Trap::BadAddress);
    // The inner two calls have returned, and the outer two stop.
    assert_eq!(run(2 << 16).counts.instructions, 2 + 3 + 3 + 2);
}
