//! Dynamic cores in each command, beside belt machines.

use super::SQUARES;
use crate::support::Scratch;

#[test]
fn the_suite_gives_the_same_results_on_dynamic_cores_and_a_wider_one_is_faster() {
    let scratch = Scratch::new();
    scratch.beltsim("compare -m tin -m inorder -m ooo -m ooo-wide -o all.csv").exits(0);
    for rows in scratch.csv("all.csv").chunks(4).filter(|rows| rows[0]["program"] != "saturation") {
        let count = |row: usize, name: &str| rows[row][name].parse::<u64>().unwrap();
        assert!(
            count(1, "cycles") > count(2, "cycles").max(count(3, "cycles")),
            "{}",
            rows[0]["program"]
        );
        for (row, width) in [(1, 2), (2, 4), (3, 8)] {
            assert_eq!(count(row, "cycles"), count(row, "instructions") + count(row, "stalls"));
            // A fused compare goes with its branch.
            assert!(count(row, "operations") <= 2 * width * count(row, "instructions"));
        }
    }
}

#[test]
fn an_axis_changes_only_the_machines_that_have_its_field() {
    let scratch = Scratch::new();
    scratch.beltsim("sweep sort -m tin -m ooo --vary window=8,64 --vary belt=8,16 -o out").exits(0);
    for row in scratch.csv("out/results.csv") {
        let key = if row["machine"] == "tin" { "belt" } else { "window" };
        let alone = scratch.stats(&format!("sort -m {}:{key}={}", row["machine"], row[key]));
        assert_eq!(row["cycles"], alone["cycles"].to_string());
    }
}

#[test]
fn a_field_that_means_nothing_on_a_dynamic_core_is_refused() {
    let scratch = Scratch::new();
    for args in
        ["run sort -m ooo --set spiller.bytes=64", "compare sort -m ooo --vary slots.pick=1,2"]
    {
        scratch.beltsim(args).exits(2).says("means nothing on a dynamic core");
    }
    scratch.beltsim("run sort -m silver --set window=64").exits(2).says("no belt");
}

#[test]
fn code_for_a_dynamic_core_is_conasm_that_runs_as_it_was_written() {
    let scratch = Scratch::new();
    scratch.beltsim("specialize lisp -m ooo -o lisp.conasm").exits(0);
    assert_eq!(
        scratch.stats("lisp.conasm -m ooo")["cycles"],
        scratch.stats("lisp -m ooo")["cycles"]
    );
    scratch.beltsim("run lisp.conasm -m vliw").exits(2).says("lisp.conasm:");
}

#[test]
fn a_measured_part_and_intervals_add_up_on_a_dynamic_core() {
    let scratch = Scratch::new();
    scratch.file("squares.wat", SQUARES);
    let whole = scratch.stats("squares.wat -m ooo --intervals 50 --intervals-out parts.csv");
    let parts =
        scratch.csv("parts.csv").into_iter().map(|row| row["cycles"].parse::<u64>().unwrap());
    assert_eq!(whole["cycles"], parts.sum::<u64>());
    let own =
        whole["functions"].as_array().unwrap().iter().find(|function| function["name"] == "square");
    assert_eq!(
        scratch.stats("squares.wat -m ooo --measure square")["cycles"],
        own.unwrap()["cycles"]
    );
}
