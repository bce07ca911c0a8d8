//! `report.html`, as a reader sees it.

use super::HOSTILE;
use super::browser::{NARROW, WIDE, browse};
use crate::support::Scratch;
use beltsim::results::Point;
use beltsim::{ProgramSpec, Results, Study, Totals, report};
use serde_json::json;

/// A study's results with two programs, and figures of the test's own choosing.
fn results(machines: &[&str], axes: &[&str], totals: impl Fn(usize, usize) -> Totals) -> Results {
    let study = Study {
        programs: vec![ProgramSpec::new("saturation")],
        machines: machines.iter().map(|machine| machine.parse().unwrap()).collect(),
        vary: axes.iter().map(|axis| axis.parse().unwrap()).collect(),
        ..Default::default()
    };
    let mut results = study.run().unwrap();
    with_programs(&mut results, 2, totals);
    results
}

fn with_programs(results: &mut Results, count: usize, totals: impl Fn(usize, usize) -> Totals) {
    let (info, outcome) = (results.programs[0].clone(), results.points[0].outcome.clone());
    (results.programs, results.points) = (vec![info; count], Vec::new());
    for program in 0..count {
        results.programs[program].name = format!("p{program}");
        for variant in 0..results.variants.len() {
            let mut outcome = outcome.clone();
            outcome.totals = Some(totals(program, variant));
            results.points.push(Point { program, variant, outcome });
        }
    }
}

/// A tenth of the cycles are late loads, and the instructions are twice their bound.
fn with_cycles(cycles: u64) -> Totals {
    let mut totals = Totals { bound: cycles * 9 / 20, code_bytes: 100, ..Default::default() };
    let counts = &mut totals.counts;
    (counts.cycles, counts.instructions, counts.stalls.load) =
        (cycles, cycles / 10 * 9, cycles / 10);
    (counts.operations, counts.spills) = (1000, 20);
    totals
}

fn page(results: &Results) -> Scratch {
    let scratch = Scratch::new();
    scratch.file("report.html", report::html(results));
    scratch
}

/// The second program takes four times the first's cycles, so the geometric mean is twice them.
fn belt_by_exu() -> Results {
    let cycles = [4000, 3000, 2000, 1020, 2000, 1000];
    let totals = |program, variant: usize| with_cycles(cycles[variant] * (1 + 3 * program as u64));
    results(&["silver"], &["belt=8,16,32", "slots.exu=2,4"], totals)
}

#[test]
#[ignore = "needs chromium"]
fn the_report_opens_with_the_answer_and_draws_the_figures() {
    let script = r##"
        const sizes = () => cells("#front").map(([machine, size]) => `${machine}: ${size}`);
        const found = {
          tiles: texts("#tiles strong"),
          findings: texts("#findings dd"),
          heat: cells("#heat-map"),
          lines: all("#axis-charts plot-box").map((plot) => all(".series", plot).length),
          bar: all("#breakdown .bar")[0].innerHTML.match(/[\d.]+%/g),
        };
        all("#formula input").forEach((weight, index) => enter(weight, index ? 0 : 1));
        enter(one("#toolbar select"), "p0");
        return { ...found, front: sizes(), chosen: texts("#tiles .tile")[0], p0: cells("#heat-map")[0] };
    "##;
    let found = browse(&page(&belt_by_exu()), "report.html", WIDE, script);
    let expected = json!({
        "tiles": ["silver belt=32 slots.exu=4", "silver belt=16 slots.exu=4"],
        "findings": [
            "Still pays at 32, the last value that was tried, which saves 2.0% over 16.",
            "Still pays at 4, the last value that was tried, which saves 50.0% over 2.",
        ],
        "heat": [["2", "8,000", "4,000", "4,000"], ["4", "6,000", "2,040", "2,000"]],
        // Cycles and spills on two axes, each with two workloads and their mean.
        "lines": [3, 3, 3, 3],
        "bar": ["45.00%", "45.00%", "10.00%"],
        // With only exu slots counting, a belt is free.
        "front": ["silver belt=16 slots.exu=2: 2.0", "silver belt=32 slots.exu=4: 4.0"],
        "chosen": "Fewest cycles for p0silver belt=32 slots.exu=41,000; the slowest takes 4.00 times as many",
        "p0": ["2", "4,000", "2,000", "2,000"],
    });
    assert_eq!(found, expected);
}

#[test]
#[ignore = "needs chromium"]
fn the_table_sorts_and_filters_in_a_narrow_window_and_names_stay_text() {
    let mut results = belt_by_exu();
    results.programs[1].name = format!("{HOSTILE}</script>");
    results.command = HOSTILE.into();
    let script = r##"
        const column = (index) => cells("#points").map((row) => row[index]);
        click("#points th button", "cycles");
        click("#points th button", "cycles");
        const slowest = cells("#points")[0].slice(0, 5);
        enter(one("#points input"), "P0 belt=16");
        const background = () => getComputedStyle(document.body).backgroundColor;
        const before = background();
        one("#theme").click();
        return { slowest, filtered: column(4), command: texts("#command"), themed: background() !== before };
    "##;
    let found = browse(&page(&results), "report.html", NARROW, script);
    let expected = json!({
        "slowest": [results.programs[1].name, "silver", "8", "2", "16,000"],
        "filtered": ["2,000", "1,020"],
        "command": [HOSTILE],
        "themed": true,
    });
    assert_eq!(found, expected);
}

#[test]
#[ignore = "needs chromium"]
fn a_belt_is_plotted_against_both_allocators() {
    let axes = ["operands=8,16,32", "allocator=reverse-scan,ssa-color"];
    let mut results = results(&["silver", "silver:belt=17"], &axes, |_, _| with_cycles(100));
    for variant in &mut results.variants[6..] {
        let machine = &mut variant.target.machine;
        machine.registers = machine.belt.take().map(|_| variant.values[0].parse().unwrap());
    }
    let script = r##"return [
        texts("#operands .legend span"),
        texts("#operands h3").slice(0, 2),
        all(".points", one("#operands plot-box")).map((dots) => dots.getAttribute("d").split("M").length - 1),
    ]"##;
    let found = browse(&page(&results), "report.html", WIDE, script);
    let kinds = ["belt", "registers, reverse-scan", "registers, ssa-color"];
    assert_eq!(found, json!([kinds, ["Cycles", "Code bytes"], [3, 3, 3]]));
}

#[test]
#[ignore = "needs chromium"]
fn ten_thousand_points_make_a_small_page_with_few_elements() {
    let mut results =
        results(&["silver"], &["belt=8..17", "slots.exu=1..5"], |_, _| with_cycles(10));
    with_programs(&mut results, 200, |p, v| {
        with_cycles(1_000_000 + (p * 7919 + v * 104_729) as u64)
    });
    let scratch = page(&results);
    assert!(scratch.read("report.html").len() < 3_000_000);
    let script = r##"return [all("*").length < 10000, one("#points .more").firstChild.data]"##;
    let found = browse(&scratch, "report.html", WIDE, script);
    assert_eq!(found, json!([true, "25 of 10,000 rows"]));
}

#[test]
#[ignore = "needs chromium"]
fn failed_points_are_named_and_leave_the_rest_of_the_page_working() {
    let scratch = Scratch::new();
    scratch.beltsim("sweep saturation -m tin --ideal --vary belt=2,8,16 -o some").exits(1);
    scratch.file("trap.wat", r#"(module (func (export "_start") unreachable))"#);
    scratch.beltsim("compare trap.wat -o none.html").exits(1);
    let script =
        r##"return [texts(".notice")[0].slice(0, 20), texts("#tiles .detail").slice(0, 1)]"##;
    let some = browse(&scratch, "some/report.html", WIDE, script);
    assert_eq!(some, json!(["1 of 3 points failed", ["19, in a tie with tin belt=16"]]));
    let none = browse(&scratch, "none.html", WIDE, script);
    assert_eq!(none, json!(["4 of 4 points failed", []]));
}

#[test]
#[ignore = "needs chromium"]
fn a_failure_breaks_a_line_and_a_mean_of_zero_is_no_failure() {
    let mut results = belt_by_exu();
    results
        .points
        .iter_mut()
        .for_each(|point| point.outcome.totals.as_mut().unwrap().counts.spills = 0);
    results.points[3].outcome.status = beltsim::results::Status::Trap;
    let script = r##"
        enter(one("#heat-controls select"), "spills");
        const strokes = all(".stroke", one("#axis-charts plot-box"));
        return [cells("#heat-map"), strokes.map((line) => line.getAttribute("d").replace(/[^ML]/g, ""))];
    "##;
    let found = browse(&page(&results), "report.html", WIDE, script);
    assert_eq!(
        found,
        json!([[["2", "0", "0", "0"], ["4", "0", "failed", "0"]], ["MM", "MLL", "MM"]])
    );
}

#[test]
#[ignore = "needs chromium"]
fn the_toolbar_chooses_the_machines_that_set_a_belt_against_registers() {
    let results = results(&["silver", "vliw"], &["slots.exu=2,4"], |_, _| with_cycles(100));
    let script = r##"return ["2", "4"].map((slots) => {
        enter(all("#toolbar select")[2], slots);
        return one("#operand-family").textContent;
    })"##;
    let found = browse(&page(&results), "report.html", WIDE, script);
    let like = |slots| format!("The machines here are like silver slots.exu={slots}.");
    assert_eq!(found, json!([like(2), like(4)]));
}
