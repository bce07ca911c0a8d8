//! The resolved form: which value each operand is, and which values may be NaR or None.

use crate::verify;
use beltsim_machine::conasm::resolved::{Event, ResolvedCode, ValueId};
use beltsim_machine::text::joined;

fn resolve(machine: &str, text: &str) -> ResolvedCode {
    let verified = verify(machine, text).unwrap();
    verified.resolve(verified.module().interface.find("f").unwrap())
}

fn entry_events(code: &ResolvedCode) -> Vec<String> {
    let list = |values: &[ValueId]| joined(values, " ").to_string();
    let show = |event: &Event| match event {
        Event::Retire { instruction, value, .. } => format!("{instruction}: retire {value}"),
        Event::Issue(issue) => {
            let edges = issue.edges.iter().map(|edge| {
                format!(" {}({}; {})", edge.target, list(&edge.params), list(&edge.arrivals))
            });
            format!(
                "{}: ({}) ({}){}",
                issue.instruction,
                list(&issue.operands),
                list(&issue.results),
                joined(edges, "")
            )
        }
    };
    code.blocks.values().next().unwrap().events.iter().map(show).collect()
}

/// For each block, a letter for each value: `r` for NaR, `n` for None, `b` for both.
fn tags(text: &str) -> Vec<String> {
    let code = resolve("gold latency.load=1 latency.spill=1", text);
    let blocks = code.blocks.values().map(|block| block.values.values());
    let letter = |nar, none| ['-', 'r', 'n', 'b'][usize::from(nar) + 2 * usize::from(none)];
    blocks
        .map(|values| {
            values
                .map(|value| {
                    letter(value.tags.bad_address || value.tags.bad_arithmetic, value.tags.none)
                })
                .collect()
        })
        .collect()
}

#[test]
fn events_follow_the_phases_and_a_branch_keeps_the_rescued_belt() {
    let text = "F(\"f\") _ _;
        brtr(b3, $1, i0), rescue(b0, b2), add(b0, b1), mul(b2, b2), rd(1);
        retn();
        L($1) _ _, due(1, value); retn();";
    // The `rd` drops v2 first. The `add` retires at once, and the `mul` stays in flight.
    let expected = [
        "0: () (v2)",
        "0: (v2 v1) (v3)",
        "0: (v0 v0) (v4)",
        "0: retire v3",
        "0: (v3 v1) ()",
        "0: (v0 v4) () $1(v3 v1; v4)",
        "1: () ()",
    ];
    assert_eq!(entry_events(&resolve("silver", text)), expected);
}

#[test]
fn a_branch_on_a_register_machine_moves_in_parallel() {
    let code =
        resolve("risc", "F(\"f\", (w, w, w)) r1, r2; br($1, r1, r2) r2 r1; L($1) r1, r2; retn();");
    assert_eq!(code.arguments, [1, 2]);
    assert_eq!(entry_events(&code), ["0: (v0 v1) () $1(v1 v0; )"]);
}

#[test]
fn tags_flow_through_operations_until_something_would_fault() {
    let text = "F(\"f\") _; rd(None), load?([b1]); add(b0, b1), check(b1); add(b1, 1), add(b0, 1), retn();";
    assert_eq!(tags(text), ["-nrb-b"]);
}

#[test]
fn tags_flow_around_loops_and_in_flight() {
    let text = "F(\"f\") _; br($1, b0, b0);
        L($1) _ _; rd(None), divu?(b1, b1), brtr(b2, $2, i0), br($1, b2, b0);
        L($2) due(14, value); retn();";
    assert_eq!(tags(text), ["-", "-nnb", "b"]);
}

#[test]
fn tags_pass_through_storage_only_from_the_spills_that_reach_a_fill() {
    let text = "F(\"f\") _; scratchf(s[3]), rd(None), spill(s[0], b0), br($1);
        L($1) b1; brtab(b1, [$2, $3]);
        L($2); fill(s[0]), retn();
        L($3); fill(s[0]), rd(0), spill(s[0], b0); fill(s[0]), retn();";
    assert_eq!(tags(text), ["-n", "-", "n", "n--"]);
}
