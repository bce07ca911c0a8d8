//! `compare`.

use super::{programs, returning};
use crate::support::Scratch;

/// The cells after the first, of the line that starts with this name.
fn cells(table: &str, name: &str) -> Vec<String> {
    let line = table.lines().find_map(|line| line.strip_prefix(name));
    let line = line.unwrap_or_else(|| panic!("no {name} in:\n{table}"));
    line.split_whitespace().map(|cell| cell.replace(',', "")).collect()
}

#[test]
fn the_table_has_the_counts_of_each_run_and_their_geometric_mean() {
    let scratch = programs();
    let table = scratch.beltsim("compare squares.wat saturation").exits(0).stdout;
    assert_eq!(cells(&table, "cycles"), ["tin", "copper", "silver", "gold"]);
    let mut product = 1.0;
    for (name, program) in [("squares", "squares.wat"), ("saturation", "saturation")] {
        let cycles = |machine| scratch.stats(&format!("{program} -m {machine}"))["cycles"].clone();
        let (tin, gold) = (cycles("tin"), cycles("gold"));
        let row = cells(&table, name);
        assert_eq!([&row[0], &row[3]], [&tin.to_string(), &gold.to_string()]);
        product *= gold.as_f64().unwrap() / tin.as_f64().unwrap();
    }
    assert_eq!(cells(&table, "cycles / tin (geomean)")[3], format!("{:.3}", product.sqrt()));
}

#[test]
fn a_machine_on_which_a_program_failed_has_no_mean() {
    let scratch = programs();
    // Two constants in one instruction take two flow slots, and tin has one.
    scratch.edit("by-hand.conasm", "%1;", "%1,");
    let ran = scratch.beltsim("compare by-hand.conasm saturation -m gold -m tin --ideal").exits(1);
    let ran = ran
        .says("by-hand on tin:")
        .says("failed on 1 of the 2 machines")
        .says("Fewest cycles: gold (4 in");
    assert_eq!(cells(&ran.stdout, "by-hand"), ["2", "failed"]);
    assert_eq!(cells(&ran.stdout, "cycles / gold (geomean)"), ["1.000", "-"]);
}

#[test]
fn the_means_of_the_suite_are_those_of_its_programs() {
    let scratch = Scratch::new();
    scratch.beltsim("compare -m gold --ideal -o suite.json").exits(0);
    let results: beltsim::Results = serde_json::from_value(scratch.json("suite.json")).unwrap();
    let means = results.means();
    let names = means.programs.iter().map(|&program| &*results.programs[program].name);
    let missing = results.programs.iter().filter(|p| !names.clone().any(|name| name == p.name));
    assert_eq!(missing.map(|program| &*program.name).collect::<Vec<_>>(), ["saturation"]);
}

#[test]
fn machines_that_disagree_on_a_result_fail_loudly() {
    let scratch = Scratch::new();
    // `b1` is the product if that drops before the 7, and the 7 if it drops after.
    scratch.file(
        "timed.conasm",
        "F(\"_start\") %0;\n con(6);\n mul(b0, b0);\n nop;\n nop;\n con(7), retn(b1);",
    );
    let ran =
        scratch.beltsim("compare timed.conasm --vary latency.multiply=2,3,4 -m tin:slots.flow=2");
    ran.exits(1)
        .says("latency.multiply=4: its result differs")
        .says("returned [7] instead of [36]");
}

#[test]
fn programs_can_be_required_to_give_the_same_result() {
    let scratch = programs();
    scratch.file("right.wat", returning("_start", 42));
    scratch.file("wrong.wat", returning("_start", 41));
    scratch.beltsim("compare by-hand.conasm right.wat --same-result").exits(0);
    scratch.beltsim("compare by-hand.conasm wrong.wat").exits(0);
    let ran = scratch.beltsim("compare by-hand.conasm wrong.wat --same-result -m tin").exits(1);
    ran.says("wrong on tin").says("returned [41] instead of [42]");
}

#[test]
fn belt_and_register_machines_share_a_table() {
    let ran = programs().beltsim("compare saturation -m silver -m vliw:registers=4").exits(0);
    let ran = ran.says("moves per 1000 operations");
    assert_eq!(cells(&ran.stdout, "rescues per 1000 operations")[1], "0.000");
}

#[test]
fn names_stay_text_in_every_format() {
    let scratch = Scratch::new();
    scratch.file("=1+1 <b>\"x\"|y.wat", returning("_start", 0));
    for format in ["csv", "json", "md", "html"] {
        scratch
            .shell(&format!("beltsim compare =*.wat -m tin -o out.{format}"))
            .exits(0)
            .prints("");
    }
    assert_eq!(scratch.csv("out.csv")[0]["program"], "'=1+1 <b>\"x\"|y");
    assert_eq!(scratch.json("out.json")["programs"][0]["name"], "=1+1 <b>\"x\"|y");
    assert!(scratch.read("out.md").contains(r#"| =1+1 \<b\>"x"\|y |"#));
    assert!(!scratch.read("out.html").contains("<b>\""));
}

#[test]
fn files_with_one_stem_are_told_apart() {
    let scratch = Scratch::new();
    scratch.file("a/p.wat", returning("_start", 0));
    scratch.file("b/p.wat", returning("_start", 0));
    scratch.beltsim("compare a/p.wat b/p.wat -m tin").exits(0).says("a/p.wat").says("b/p.wat");
    scratch.beltsim("compare a/p.wat a/p.wat").exits(2).says("two programs");
    scratch.beltsim("compare a/p.wat --set belt=1").exits(2).says("impossible");
}
