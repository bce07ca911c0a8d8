//! `bless` and `check`.

use super::{programs, returning};
use crate::support::{Ran, Scratch};

/// A baseline in which `by-hand` takes 3 cycles on each of two machines.
fn blessed() -> Scratch {
    let scratch = programs();
    scratch.beltsim("machine tin -o mine.ron").exits(0);
    scratch
        .beltsim("bless base.ron squares.wat by-hand.conasm -m mine.ron -m gold --ideal")
        .exits(0);
    scratch
}

#[test]
fn the_suite_matches_the_projects_own_baseline() {
    let baseline = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/baseline.ron");
    Ran::from(Scratch::new().command("check").arg(baseline)).exits(0);
}

#[test]
fn a_baseline_passes_from_any_folder_and_check_writes_nothing() {
    let scratch = blessed();
    let listing = || scratch.shell("ls -AlR --time-style=full-iso . 2>/dev/null || ls -AlR").stdout;
    scratch.shell("mkdir elsewhere").exits(0);
    let (before, baseline) = (listing(), scratch.read("base.ron"));
    scratch.shell("cd elsewhere && beltsim check ../base.ron").exits(0).says("all 4 cases match");
    assert_eq!(listing(), before);
    scratch.shell("cd elsewhere && beltsim bless ../base.ron").exits(0);
    assert_eq!(scratch.read("base.ron"), baseline);
    scratch.file("base.ron", format!("\u{feff}{}", baseline.replace('\n', "\r\n")));
    scratch.beltsim("check base.ron").exits(0);
}

#[test]
fn one_cycle_fails_the_check_and_names_the_case() {
    let scratch = blessed();
    scratch.edit("base.ron", "\"cycles\": 3,", "\"cycles\": 2,");
    let ran = scratch.beltsim("check base.ron --junit out.xml --markdown out.md").exits(1);
    ran.says("FAILED by-hand on gold\n  cycles 2 -> 3 (+1, +50.00%)").says("1 of 4 cases");
    assert!(scratch.read("out.xml").contains("tests=\"4\" failures=\"1\""));
    assert!(scratch.read("out.xml").contains("<failure message=\"cycles 2 -&gt; 3"));
    assert!(scratch.read("out.md").contains("| by-hand on gold | failed |"));
    scratch.beltsim("bless base.ron").exits(0).says("1 changed");
    scratch.beltsim("check base.ron").exits(0);
    scratch.edit("base.ron", "(cycles: 3,", "(cycles: 4,");
    scratch.beltsim("check base.ron").exits(1).says("in _start: cycles 4 -> 3");
}

#[test]
fn tolerances_and_improvements_let_only_what_they_name_pass() {
    let scratch = blessed();
    scratch.edit("base.ron", "\"cycles\": 3,", "\"cycles\": 4,");
    for (options, status) in [
        ("--tolerance 1", 0),
        ("--tolerance cycles=25%", 0),
        ("--tolerance cycles=24%", 1),
        ("--tolerance spills=50%", 1),
        ("--metric spills", 0),
        ("--metric cycles", 1),
        ("--metric cycels", 2),
        ("--accept-improvements", 0),
    ] {
        scratch.beltsim(&format!("check base.ron {options}")).exits(status);
    }
    scratch.edit("base.ron", "\"cycles\": 4,", "\"cycles\": 2,");
    scratch.beltsim("check base.ron --accept-improvements").exits(1);
}

#[test]
fn check_says_what_changed() {
    let scratch = blessed();
    scratch.edit("mine.ron", "multiply: 3", "multiply: 9");
    let ran = scratch.beltsim("check base.ron").exits(1);
    ran.says("in square: cycles").says("the machine changed: latency.multiply 3 -> 9");

    let scratch = blessed();
    scratch.edit("by-hand.conasm", "22", "23");
    let ran = scratch.beltsim("check base.ron --tolerance 100%").exits(1);
    ran.says("it returned [43] instead of [42]").says("the program changed");
}

#[test]
fn a_missing_or_failing_case_fails_and_is_not_blessed() {
    let scratch = blessed();
    let baseline = scratch.read("base.ron");
    scratch.edit("base.ron", "\"squares on gold\"", "\"squares on lead\"");
    let ran = scratch.beltsim("check base.ron").exits(1);
    ran.says("squares on gold\n  the baseline does not have it")
        .says("on lead\n  the study no longer");

    scratch.file("base.ron", &baseline);
    scratch.file("squares.wat", returning("main", 1));
    scratch.beltsim("check base.ron --accept-improvements").exits(1).says("exit status 1");
    scratch.beltsim("bless base.ron").exits(1).says("not written");
    assert_eq!(scratch.read("base.ron"), baseline);
}

#[test]
fn bless_replaces_nothing_but_a_baseline() {
    let scratch = programs();
    scratch.beltsim("bless squares.wat saturation").exits(2);
    assert_eq!(scratch.read("squares.wat"), super::SQUARES);
}
