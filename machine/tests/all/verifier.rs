//! Each invariant of the verifier, by a listing that breaks it and a near one that doesn't.

use crate::{machine, verify};
use beltsim_machine::conasm::{self, Rule};

/// In the listing, `<bad|good>` gives the two versions. It follows `F("f") %0 %1;`, unless it has
/// a header of its own.
#[track_caller]
fn rejects(rule: Rule, machine: &str, listing: &str, message: &str) {
    let header = if listing.contains("F(") { "" } else { "F(\"f\") %0 %1; " };
    let (before, rest) = listing.split_once('<').unwrap();
    let (bad, rest) = rest.split_once('|').unwrap();
    let (good, after) = rest.split_once('>').unwrap();
    let error = verify(machine, &format!("{header}{before}{bad}{after}")).unwrap_err();
    assert!(error.rule == <&str>::from(rule) && error.message.contains(message), "{error:?}");
    verify(machine, &format!("{header}{before}{good}{after}")).unwrap();
}

#[test]
fn the_machine_and_the_module_are_consistent() {
    let (mut module, _) = conasm::parse("F(\"f\"); retn();").unwrap();
    assert_eq!(
        conasm::verify(module.clone(), &machine("tin belt=2")).unwrap_err().rule,
        Rule::Machine
    );
    module.interface.table.push(Some(module.bodies.next_key()));
    assert_eq!(conasm::verify(module, &machine("tin")).unwrap_err().rule, Rule::Module);
}

#[test]
fn sizes_are_limited() {
    rejects(Rule::Size, "tin", "framef(f[<16777216|16777215>]), retn();", "a frame");
    rejects(Rule::Size, "tin", "retn(); L($1) due(<65536|65535>, value); retn();", "due by");
}

#[test]
fn actions_are_well_formed() {
    rejects(Rule::Form, "tin", "<fadd|add>(b0, b1), retn();", "`fadd.wf` and `fadd.df`");
    rejects(Rule::Form, "tin", "<clz|add>(b0, 1), retn();", "immediate");
    rejects(Rule::Form, "silver", "<load8u.wf?|load8u.d?>([b0]), retn();", "narrow");
    rejects(Rule::Form, "tin", "global g0 w 0; F(\"f\"); rd(<g1|g0>), retn();", "no global g1");
    rejects(
        Rule::Form,
        "tin",
        "opaque \"g\" (); F(\"f\"); <call1|call0>(\"g\"); retn();",
        "results",
    );
    rejects(Rule::Form, "tin", "<move(b0)|nop>, retn();", "no `move`");
    rejects(Rule::Form, "tin", "brtab(b0, [<|$1>]); L($1); retn();", "needs a target");
    rejects(Rule::Form, "risc", "F(\"f\"); rd(0)<| r1>, retn();", "names its register");
    rejects(Rule::Form, "risc", "F(\"f\") r0; <rescue|move>(r0) r1; retn();", "no `rescue`");
    rejects(Rule::Form, "risc", "F(\"f\") r0; br($1, r0)<| r1>; L($1); retn();", "moves");
}

#[test]
fn an_instruction_fits_the_slots() {
    rejects(Rule::Slots, "tin", "add(b0, b1)<,|;> add(b0, b1), retn();", "`slots.exu` of 2");
    rejects(Rule::Slots, "tin", "<con(2)|rd(1)>, retn();", "`slots.flow` of 2");
    rejects(Rule::Slots, "copper", "mul(b0, b1), <mul|shl>(b0, b1), retn();", "`slots.multiply`");
    rejects(Rule::Slots, "copper", "retntr(b0)<,|;> retn();", "`slots.control`");
    rejects(
        Rule::Slots,
        "silver",
        "load?([0]), load?([4]), <load?([8])|con(8)>; retn();",
        "`slots.memory`",
    );
}

#[test]
fn immediates_delays_and_stations_are_the_machines() {
    rejects(Rule::Immediate, "tin", "add(b0, <256|255>), retn();", "-128 to 255");
    rejects(Rule::Immediate, "tin", "add(b0, <-129|-128>), retn();", "-128 to 255");
    rejects(Rule::Delay, "tin", "load?([b0], delay <2|3>); retn();", "load latency");
    // The first load holds its station in the instruction where it retires, too.
    rejects(
        Rule::Stations,
        "tin retire_stations=1",
        "load?([0]); nop; <|nop;> load?([0]); retn();",
        "1 retire",
    );
    rejects(
        Rule::Stations,
        "tin retire_stations=1",
        "retn(); L($1) due(0, fill), due(0, <fill|value>); retn();",
        "1 retire",
    );
}

#[test]
fn positions_exist_and_hold_values_in_their_phase() {
    rejects(Rule::Position, "tin", "retn(<b2|b1>);", "holds no value");
    rejects(
        Rule::Position,
        "tin belt=4",
        "rd(0), rd(0); rd(0), rd(0), check(<b4|b3>); retn();",
        "needs a belt of 5",
    );
    rejects(Rule::Position, "tin", "mul(b0, b1); <|nop;> retn(b2);", "holds no value");
    rejects(Rule::Position, "silver", "add(b0, b1)<,|;> add(b2, b1), retn();", "holds no value");
    rejects(
        Rule::Position,
        "silver",
        "pick(b0, b0, b0)<,|;> call0(\"g\", b2), retn();",
        "holds no value",
    );
    rejects(Rule::Position, "silver", "rescue(b0)<;|,> retn(b1);", "holds no value");
    rejects(Rule::Position, "tin", "mul(b0, b1), retn(<i0|b0>);", "in flight");
    rejects(Rule::Position, "tin", "retn(<r0|b0>);", "has a belt");
    rejects(Rule::Position, "risc", "F(\"f\"); rd(0) <r32|r31>, retn();", "needs 33");
}

#[test]
fn types_and_names_agree() {
    rejects(Rule::Type, "tin", "<add.d|add>(b0, b1), retn();", "a `w`, where a `d`");
    rejects(Rule::Type, "tin", "add(b0<|, b1>), retn();", "must be 2, not 1");
    rejects(Rule::Type, "tin", "rd.d(0), pick(b1, b0, <b1|b0>), retn();", "a `w`, where a `d`");
    rejects(Rule::Type, "tin", "rd.d(0), retntr(<b0|b1>); retn();", "a `d`, where a `w`");
    rejects(Rule::Type, "tin", "retntr(b0, b1); retn(<|b0>);", "must be 1, not 0");
    rejects(Rule::Name, "tin", "retn(<b0|b1> %0);", "holds `%1`, not `%0`");
    // Results that retire together drop in the order of their issue.
    rejects(
        Rule::Name,
        "tin",
        "mul(b0, b1) %2; nop; add(b0, b1) %3, retn(<b0|b1> %2);",
        "holds `%3`",
    );
    rejects(
        Rule::Name,
        "risc",
        "F(\"f\") r0; mul(r0, r0) r1 %1; nop; add(r0, r0) r1 %2, retn(r1 <%1|%2>);",
        "holds `%2`",
    );
}

#[test]
fn lists_and_rescues_are_limited() {
    rejects(Rule::List, "tin belt=4", "br($1, b0, b0, b0<, b0|>); L($1); retn();", "at most 3");
    rejects(Rule::List, "tin belt=4", "rescue(b0, b0, b0, b0<, b0|>); retn();", "4 values");
    rejects(Rule::Rescue, "silver", "rescue(b0)<,|;> rescue(b0), retn();", "one rescue");
}

#[test]
fn a_block_ends_in_its_one_certain_exit() {
    rejects(Rule::Exit, "tin", "<retntr(b0)|retn()>;", "must end");
    rejects(Rule::Exit, "tin", "retn(); <nop;|>", "follows an exit");
    rejects(Rule::Exit, "silver", "<retn()|retntr(b0)>, retn();", "follows one");
}

#[test]
fn an_edge_supplies_its_label() {
    rejects(Rule::Join, "tin", "br($1<, b0|>); L($1) b1; retn();", "leaves nothing");
    rejects(Rule::Join, "tin", "br($1); L($1) _<:d|>; retn();", "leaves a `w`");
    rejects(Rule::Join, "silver", "br($1)<, rescue(b0)|>; L($1) b1; retn();", "leaves nothing");
    rejects(
        Rule::Join,
        "tin",
        "brtab(b0, [$1, $2]); L($1); retn(); L($2) <b2|b1>; retn();",
        "leaves nothing",
    );
    rejects(Rule::Join, "tin", "br($1); L($1) b0, <b0|b1>; retn();", "twice");
    rejects(
        Rule::Join,
        "tin",
        "mul(b0, b1), br($1<|, i0>); L($1) due(1, value); retn();",
        "hands it 0",
    );
    rejects(
        Rule::Join,
        "tin",
        "mul(b0, b1), br($1, i0); L($1) due(<2|1>, value); retn();",
        "hands it `due(1, value)",
    );
    rejects(
        Rule::Join,
        "silver",
        "load?([0]), br($1, i0); L($1) due(1, <load8u?|load?>); retn();",
        "load8u?",
    );
    rejects(
        Rule::Join,
        "silver",
        "mul(b0, 2), mul(b0, 3), br($1, <i1, i0|i0, i1>); L($1) due(1, value), due(1, value); retn();",
        "rising",
    );
    rejects(
        Rule::Join,
        "risc",
        "F(\"f\") r0; mul(r0, 2) r1, br($1, i0); L($1) due(1, value) <r2|r1>; retn();",
        "r1",
    );
}

#[test]
fn no_exit_discards_a_result_that_can_fault() {
    rejects(Rule::Discard, "tin", "<divu|divu?>(b0, b1), retn();", "can fault");
    rejects(Rule::Discard, "tin", "load([b0]); <|nop;> br($1); L($1); retn();", "can fault");
    rejects(
        Rule::Discard,
        "tin",
        "divu(b0, b1), br($1, i0); L($1) due(14, faulting); <retn()|fault(unreachable)>;",
        "can fault",
    );
}

#[test]
fn a_fill_reads_one_whole_spill_on_every_path() {
    let rejects = |listing: &str, message| {
        rejects(
            Rule::Storage,
            "silver latency.spill=1",
            &format!("scratchf(s[15]), {listing}"),
            message,
        )
    };
    rejects("scratchf(s[<256|255>]), retn();", "scratchpad of 256");
    rejects("spill(s[<16|12>], b0), retn();", "`scratchf` reserves");
    rejects("framef(f[3]), spill(f[<4|0>], b0), retn();", "`framef` reserves");
    rejects("rd.d(0), spill(s[<4|8>], b0), retn();", "not aligned");
    rejects("spill(s[0], b0)<,|;> fill(s[0]), retn();", "none has been spilled");
    rejects("spill(s[0], b0); <fill.wf|fill>(s[0]), retn();", "a `w` was spilled");
    rejects(
        "rd.d(0), spill(s[0], b0), spill(s[<4|8>], b1); fill.d(s[0]), retn();",
        "to `s[4]` last",
    );
    rejects("rd.d(0), spill(s[4], b1), spill(s[<0|8>], b0); fill(s[4]), retn();", "to `s[0]` last");
    rejects(
        "brtr(b0, $1)<;|,> spill(s[0], b0), br($1); L($1); fill(s[0]), retn();",
        "none has been spilled",
    );
    rejects(
        "spill(s[0], b0), br($1); L($1); fill(s[0]), <rd.wf|rd>(0), spill(s[0], b0), br($1);",
        "a `wf` was spilled",
    );
    rejects("<spill(out[0], b0)|nop>, retn();", "any call");
    rejects("<spill(in[0], b0)|nop>, retn();", "no parameter");
}

#[test]
fn a_fill_waits_for_its_spill_across_labels_too() {
    let spill = "scratchf(s[3]), spill(s[0], b0)";
    rejects(
        Rule::Delay,
        "tin",
        &format!("{spill}; nop; <|nop;> fill(s[0]), retn();"),
        "only 2 after",
    );
    rejects(
        Rule::Delay,
        "tin",
        &format!("{spill}, br($1); L($1); br($2); L($2); <|nop;> fill(s[0]), retn();"),
        "only 2 after",
    );
    // The second fill is the nearer one, and its walk meets the first's.
    let two = "L($1) _; brtab(b0, [$2, $3]); L($2); nop; nop; fill(s[0]), retn(); L($3); <|nop;> fill(s[0]), retn();";
    rejects(Rule::Delay, "tin", &format!("{spill}, br($1); {two}"), "only 2 after");
}

#[test]
fn values_past_the_belt_go_through_in_and_out() {
    let rejects =
        |listing: &str, message| rejects(Rule::Convention, "gold belt=4", listing, message);
    let (callee, call) =
        ("opaque \"g\" (w, w, w, w) -> (w, w, w, d); F(\"f\") _;", "call3(\"g\", b0, b0, b0)");
    rejects("F(\"f\") _ _ _< _|>; retn();", "only 3");
    rejects("F(\"f\", (d)) _<|:d>; retn();", "receives a `d`");
    rejects("F(\"f\")< due(0, value)|>; retn();", "nothing is in flight");
    rejects(&format!("{callee} spill(out[0], b0)<,|;> {call}, retn();"), "none has been spilled");
    rejects(
        &format!("{callee} spill(out[0], b0); {call}<|, spill(out[0], b0)>; {call}, retn();"),
        "a call has overwritten",
    );
    rejects(
        "F(\"f\", (w) -> (w, w, w, w)) _; <|spill(in[0], b0),> retn(b0, b0, b0);",
        "`in[0]` must hold",
    );
    rejects("F(\"f\", (w, w, w, d) -> (w, w, w, <w|d>)) _; retn(b0, b0, b0);", "`in[0]` must hold");
    let fill = format!("{callee} spill(out[0], b0); {call}; <fill|fill.d>(out[0]), retn();");
    self::rejects(Rule::Storage, "gold belt=4", &fill, "a call has overwritten");
}

#[test]
fn code_for_a_dynamic_core_is_sequential() {
    for (rule, body, message) in [
        (Rule::Slots, "rd(1) r0<,|;> retn();", "each instruction is one operation"),
        (Rule::Form, "load([0]<, delay 9|>) r0; retn();", "no deferred loads"),
        (Rule::Form, "rd(1) r0; <check(r0);|> retn();", "no NaR or None"),
        (
            Rule::Exit,
            "rd(1) r0; brtr(r0, $a); <retn()|br($a)>; L($a); retn();",
            "only `br` follows",
        ),
    ] {
        rejects(rule, "ooo", &format!(r#"memory 1; F("f"); {body}"#), message);
    }
    rejects(Rule::Form, "vliw", r#"F("f"); <save(r19);|> retn();"#, "dynamic core");
}

#[test]
fn a_dynamic_core_keeps_the_calling_convention() {
    let callee = r#"F("g") r0 -> w; retn(r0);"#;
    for (rule, body, message) in [
        (Rule::Convention, "rd(1) <r19|r18>; retn();", "until it is saved"),
        (Rule::Convention, "save(r19); <|restore(r19);> retn();", "must be restored"),
        (Rule::Convention, "<save(r3);|> retn();", "not preserved"),
        (Rule::Convention, "<|save(r19);> restore(r19); retn();", "in turn"),
        (
            Rule::Convention,
            r#"rd(1) r0; rd(1) r1; call1("g", <r1|r0>) r0; retn();"#,
            "pass in `r0`",
        ),
        (
            Rule::Position,
            r#"rd(1) r0; rd(1) r5; call1("g", r0) r0; add(<r5|r0>, 1) r0; retn();"#,
            "holds no value",
        ),
        (
            Rule::Convention,
            "rd(1) r0; brtr(r0, $b); br($a); L($a); <save(r19);|> br($b); L($b); br($b);",
            "on another path",
        ),
    ] {
        rejects(rule, "ooo", &format!(r#"F("f"); {body} {callee}"#), message);
    }
}
