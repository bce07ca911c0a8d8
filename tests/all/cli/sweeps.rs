//! `sweep` and `merge` on one host.

use super::{programs, returning};
use crate::support::{Row, Scratch};
use std::fs;
use std::path::PathBuf;
use std::process::Stdio;

pub const GRID: &str = "squares.wat saturation --vary belt=4..11 --vary slots.flow=1,2";

fn column<'a>(rows: &'a [Row], name: &str) -> Vec<&'a str> {
    rows.iter().map(|row| &*row[name]).collect()
}

/// The logs of finished points in a sweep's folder.
pub fn logs(scratch: &Scratch, folder: &str) -> Vec<PathBuf> {
    let children = |path| fs::read_dir(path).into_iter().flatten().map(|e| e.unwrap().path());
    children(scratch.path(folder).join("points")).flat_map(children).collect()
}

#[test]
fn a_row_has_the_counts_of_the_same_run_alone() {
    let scratch = programs();
    let axes = "--vary belt=6,4 --vary simplify=on,off --vary l1d.latency=3,9";
    scratch.beltsim(&format!("sweep squares.wat -m tin {axes} -o out")).exits(0);
    let header = "program,machine,belt,simplify,l1d.latency,status,cycles,instructions,operations,spills,fills,rescues,";
    assert!(scratch.read("out/results.csv").starts_with(header));
    let rows = scratch.csv("out/results.csv");
    assert_eq!(column(&rows, "belt"), ["6", "6", "6", "6", "4", "4", "4", "4"]);
    for row in &rows {
        let set =
            ["belt", "simplify", "l1d.latency"].map(|key| format!("--set {key}={}", row[key]));
        let stats = scratch.stats(&format!("squares.wat -m tin {}", set.join(" ")));
        for name in ["cycles", "operations", "spills", "rescues", "code_bytes", "bound"] {
            assert_eq!(row[name], stats[name].to_string(), "{name} of {set:?}");
        }
        assert_eq!(row["stalls.fetch"], stats["stalls"]["fetch"].to_string());
    }
    assert_eq!(scratch.json("out/results.json")["points"].as_array().unwrap().len(), 8);
    assert!(scratch.read("out/report.html").contains("squares"));
}

#[test]
fn threads_and_shards_give_the_same_bytes() {
    let scratch = programs();
    scratch.beltsim(&format!("sweep {GRID} -j 1 -o one")).exits(0);
    scratch.beltsim(&format!("sweep {GRID} -j 2 -o two")).exits(0);
    for shard in 1..=3 {
        scratch.beltsim(&format!("sweep {GRID} --shard {shard}/3 -o part{shard}")).exits(0);
        scratch.beltsim(&format!("sweep {GRID} --shard {}/3 -o shared", shard - 1)).exits(0);
    }
    scratch.beltsim("merge part1 part2 -o merged").exits(1).says("11 points are missing");
    assert!(!scratch.path("merged/results.csv").exists());
    scratch.beltsim("merge part1 part2 part3 -o merged").exits(0);
    scratch.beltsim("merge shared").exits(0);
    for folder in ["two", "merged", "shared"] {
        assert_eq!(scratch.read(&format!("{folder}/results.csv")), scratch.read("one/results.csv"));
    }
    scratch.beltsim(&format!("sweep {GRID} --shard 4/3 -o one")).exits(2);
}

#[test]
fn a_killed_sweep_resumes_to_the_same_bytes() {
    let scratch = programs();
    let sweep = "sweep squares.wat --entry sum --engine step --vary belt=4..19";
    let mut command = scratch.command(&format!("{sweep} -j 1 -o killed -- 20000"));
    let mut child = command.stderr(Stdio::null()).spawn().unwrap();
    let saved = || logs(&scratch, "killed").iter().any(|log| fs::metadata(log).unwrap().len() > 0);
    while !saved() && child.try_wait().unwrap().is_none() {
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    let log = logs(&scratch, "killed").remove(0);
    let lines = fs::read_to_string(&log).unwrap();
    // As if the kill had come in the middle of a write.
    fs::write(&log, format!("{lines}{}", &lines[..50])).unwrap();

    let left = format!("{} of 16 points to run", 16 - lines.lines().count());
    scratch.beltsim(&format!("{sweep} -o killed -- 20000")).exits(0).says(&left);
    scratch.beltsim(&format!("{sweep} -o whole -- 20000")).exits(0);
    assert_eq!(scratch.read("killed/results.csv"), scratch.read("whole/results.csv"));
}

#[test]
fn only_what_is_missing_or_stale_runs_again() {
    let scratch = programs();
    scratch.beltsim("machine tin -o mine.ron").exits(0);
    scratch.file("input", "first");
    let sweep = |belts: &str, more: &str| {
        format!(
            "sweep squares.wat cat.wat --stdin input -m mine.ron --vary belt={belts} -o out {more}"
        )
    };
    let runs = |args: String, points: &str| drop(scratch.beltsim(&args).exits(0).says(points));
    runs(sweep("4,5", ""), "4 of 4");
    runs(sweep("4,5", ""), "0 of 4");
    runs(sweep("4..6", ""), "2 of 6");
    scratch.edit("squares.wat", "(func $unused", "(func $other) (func $unused");
    runs(sweep("4..6", ""), "3 of 6");
    scratch.file("input", "second");
    runs(sweep("4..6", ""), "6 of 6");
    scratch.edit("mine.ron", "exu: 1", "exu: 2");
    runs(sweep("4..6", ""), "6 of 6");
    for option in ["--ideal", "--no-opt", "--max-cycles 99999", "--profile-guided", "-- x"] {
        let args = sweep("4..6", &format!("--overwrite {option}"));
        runs(args.replace("squares.wat ", ""), "3 of 3");
    }

    // Bytes at its end make it another build that does the same.
    let rebuild = "cp \"$(command -v beltsim)\" rebuilt && echo >> rebuilt && ./rebuilt";
    scratch.shell(&format!("{rebuild} {}", sweep("4..6", "--overwrite"))).exits(0).says("6 of 6");
}

#[test]
fn another_study_does_not_overwrite_a_folder() {
    let scratch = programs();
    scratch.beltsim("sweep saturation --vary belt=4,5 -o out").exits(0);
    let results = scratch.read("out/results.csv");
    for other in [
        "squares.wat --vary belt=4,5",
        "saturation --vary belt=4",
        "saturation --vary belt=4,5 -m tin",
        "saturation --vary belt=4,5 --ideal",
        "saturation --vary belt=4,5 --set slots.exu=1",
        "saturation --vary belt=4,5 --vary slots.exu=1,2",
        "saturation --vary belt=4,5 -- 12",
    ] {
        scratch.beltsim(&format!("sweep -o out {other}")).exits(2).says("--overwrite");
        assert_eq!(scratch.read("out/results.csv"), results);
    }
    scratch.beltsim("sweep saturation --vary belt=4 -o out --overwrite").exits(0).says("0 of 1");
    scratch.file("foreign/results.csv", "someone's own");
    scratch.beltsim("sweep saturation -o foreign").exits(2);
    assert_eq!(scratch.read("foreign/results.csv"), "someone's own");
}

#[test]
fn points_that_fail_are_rows_and_the_rest_go_on() {
    let scratch = programs();
    scratch.file("three.wat", returning("main", 3));
    let programs = "divide.wat forever.wat three.wat squares.wat";
    let ran =
        scratch.beltsim(&format!("sweep {programs} --vary belt=2,8 --max-cycles 50000 -o out"));
    ran.exits(1).says("7 of 8 points failed").says("failed everywhere: divide, forever, three.");
    let rows = scratch.csv("out/results.csv");
    let reasons = ["trap: integer division", "cycle limit", "exit status 3", "ok"];
    for (pair, reason) in rows.chunks(2).zip(reasons) {
        assert!(pair[0]["status"].starts_with("impossible machine"), "{pair:?}");
        assert!(pair[1]["status"].starts_with(reason), "{pair:?}");
        assert_eq!(pair[1]["cycles"].is_empty(), reason != "ok");
    }
}

#[test]
fn an_axis_that_changed_nothing_is_pointed_out() {
    let scratch = programs();
    let axes = "--vary latency.float=2,8 --vary slots.flow=1,3 --vary slots.pick=1";
    let ran = scratch.beltsim(&format!("sweep saturation {axes} -o out")).exits(0);
    let notes: Vec<_> =
        ran.stdout.lines().filter(|line| line.contains("changed nothing")).collect();
    assert_eq!(notes, ["Varying latency.float changed nothing."]);
}

#[test]
fn one_axis_sets_a_belt_or_registers() {
    let scratch = programs();
    scratch.beltsim("sweep saturation -m silver -m vliw --vary operands=4,64 -o out").exits(0);
    let results = scratch.json("out/results.json");
    let machine = |variant: usize| &results["variants"][variant]["target"]["machine"];
    assert_eq!((&machine(1)["belt"], &machine(3)["registers"]), (&64.into(), &64.into()));
    let rows = scratch.csv("out/results.csv");
    assert_eq!(
        rows.iter().map(|row| row["spills"] == "0").collect::<Vec<_>>(),
        [false, true, false, true]
    );
}

#[test]
fn a_study_file_runs_from_anywhere_as_users_save_it() {
    let scratch = programs();
    scratch.file("studies/input", "hello");
    scratch.beltsim("machine tin -o studies/small.ron").exits(0);
    let study = r#"// Sums of two sizes.
        Study(
            programs: [
                (name: "ten", sources: ["../squares.wat"], entry: "sum", args: ["10"]),
                (sources: ["../cat.wat"], stdin: "input"),
                (name: "wide", workload: "saturation", args: ["20"]),
            ],
            machines: ["small.ron", "GOLD"],
            vary: ["Belt = 8, 16"],
            ideal: true,
        )"#;
    scratch.file("studies/s.ron", format!("\u{feff}{}", study.replace('\n', "\r\n")));
    scratch.beltsim("sweep --study studies/s.ron -o out").exits(0);
    let rows = scratch.csv("out/results.csv");
    assert_eq!(column(&rows, "machine")[..4], ["small", "small", "gold", "gold"]);
    assert_eq!((&*rows[4]["program"], &*rows[8]["opaque_calls"]), ("cat", "40"));
    assert_eq!(scratch.json("out/results.json")["points"][0]["answer"]["values"][0], "285");
    scratch.shell("cd out && beltsim sweep --study study.ron -o .").exits(0).says("0 of 12");

    scratch.edit("studies/s.ron", "entry:", "entri:");
    scratch.beltsim("sweep --study studies/s.ron -o out").exits(2).says("s.ron:4:").says("entri");
    scratch.file("later.ron", "(\n  version: 2,\n  novelty: 1,\n)");
    scratch.beltsim("sweep --study later.ron -o out").exits(2).says("version 2");
}

#[test]
fn a_wrong_or_huge_sweep_is_refused_before_anything_is_written() {
    let scratch = programs();
    for (axes, message) in [
        ("--vary bolt=4,8", "did you mean `belt`?"),
        ("--vary belt=four", "whole number"),
        ("--vary belt=4 --vary belt=8", "twice"),
        ("--vary belt=8 --vary registers=8", "operands"),
        ("--vary belt=1..1000 --vary slots.exu=1..1000 --vary slots.flow=1..1000", "the limit is"),
        ("--entry absent", "no function"),
    ] {
        scratch.beltsim(&format!("sweep saturation {axes} -o out")).exits(2).says(message);
        assert!(!scratch.path("out").exists(), "{axes}");
    }
}

#[test]
fn a_study_is_read_with_any_line_ends_and_a_later_one_is_refused_by_its_version() {
    let scratch = Scratch::new();
    for end in ["\n", "\r\n", "\r"] {
        let lines = ["// One.", "(programs: [(name: \"saturation\")], // Two.", "ideal: true)"];
        scratch.file("study.ron", lines.join(end));
        scratch.beltsim("compare --study study.ron -m tin --format csv").exits(0).says(",ok,19,");
    }
    for later in ["(version: 2)", "(shiny: [true], version: 2, // New.\n)"] {
        scratch.file("study.ron", later);
        scratch.beltsim("compare --study study.ron").exits(2).says("has version 2");
    }
    scratch.file("study.ron", "(programs: [])");
    scratch.beltsim("check study.ron").exits(2).says("should be a baseline");
}
