//! No command replaces what it reads, a source, or another study's results.

use super::{SQUARES, programs};
use crate::support::Scratch;

const OUTPUTS: [&str; 7] = [
    "run --stats",
    "run --callgrind",
    "specialize -o",
    "compare -m tin -o",
    "explain -o",
    "trace -o",
    "bless",
];

#[track_caller]
fn assert_kept(scratch: &Scratch, file: &str, command: &str) {
    let before = scratch.read(file);
    let ran = scratch.shell(&format!("beltsim {command}")).exits(2);
    assert!(
        ran.stderr.contains("will not replace") || ran.stderr.contains("stays as it is"),
        "{command}: {ran:?}"
    );
    assert_eq!(scratch.read(file), before, "{command}");
}

#[test]
fn no_output_replaces_an_input_under_any_spelling() {
    let scratch = programs();
    scratch.file("in.txt", "text");
    scratch.file("data/table.txt", "text");
    scratch
        .shell("ln -s in.txt soft.txt; ln in.txt hard.txt; beltsim machine tin -o m.cfg")
        .exits(0);
    for output in OUTPUTS {
        assert_kept(&scratch, "squares.wat", &format!("{output} squares.wat squares.wat"));
        for spelling in ["in.txt", "data/../in.txt", "soft.txt", "hard.txt", "$PWD/in.txt"] {
            assert_kept(&scratch, "in.txt", &format!("{output} {spelling} cat.wat --stdin in.txt"));
        }
        assert_kept(&scratch, "in.txt", &format!("{output} in.txt cat.wat < in.txt"));
        assert_kept(
            &scratch,
            "data/table.txt",
            &format!("{output} data/table.txt cat.wat --dir data"),
        );
        assert_kept(&scratch, "m.cfg", &format!("{output} m.cfg cat.wat"));
        assert_kept(&scratch, "divide.wat", &format!("{output} divide.wat squares.wat"));
    }
    assert_kept(&scratch, "by-hand.conasm", "specialize by-hand.conasm -o by-hand.conasm");
    assert_kept(&scratch, "m.cfg", "machine m.cfg --set belt=9 -o m.cfg");
    scratch.beltsim("bless b.ron squares.wat").exits(0);
    for option in ["--junit", "--markdown"] {
        assert_kept(&scratch, "b.ron", &format!("check b.ron {option} b.ron"));
        assert_kept(&scratch, "squares.wat", &format!("check b.ron {option} squares.wat"));
    }
    assert_kept(&scratch, "b.ron", "machine -o b.ron");
    scratch.beltsim("run squares.wat --stats a --callgrind ./a").exits(2).says("two outputs");
}

#[test]
fn a_command_still_replaces_what_it_wrote_before() {
    let scratch = programs();
    let commands = [
        "specialize squares.wat -o s.conasm",
        "machine tin -o m.ron",
        "run squares.wat --stats s.json",
    ];
    for command in commands.iter().chain(&commands) {
        scratch.beltsim(command).exits(0);
    }
}

#[test]
#[ignore = "needs clang for WASI"]
fn an_included_file_is_an_input_whatever_its_name() {
    let scratch = Scratch::new();
    scratch.file("my table.csv", "0");
    scratch.file("p.c", "int main(void) { return\n#include \"my table.csv\"\n; }");
    assert_kept(&scratch, "my table.csv", "compare p.c -o 'my table.csv'");
    assert_kept(&scratch, "p.c", "specialize p.c -o p.c");
}

#[test]
fn a_sweep_keeps_a_written_study_and_results_that_are_not_its_own() {
    let scratch = programs();
    let study = "// mine\n(programs: [(sources: [\"squares.wat\"])], vary: [\"belt=8,16\"])";
    scratch.file("study.ron", study);
    scratch.file("results.csv", "precious");
    scratch
        .beltsim("sweep --study study.ron -o .")
        .exits(2)
        .says("results.csv that no sweep wrote");
    assert_eq!(scratch.read("results.csv"), "precious");
    scratch
        .beltsim("sweep --study study.ron --vary belt=8..10 -o . --overwrite")
        .exits(0)
        .says("stays as it is");
    assert_eq!((&*scratch.read("study.ron"), scratch.csv("results.csv").len()), (study, 3));
    scratch.beltsim("merge .").exits(0);
    assert_eq!((&*scratch.read("study.ron"), scratch.csv("results.csv").len()), (study, 3));
}

#[test]
fn narrowing_a_folders_own_study_is_refused() {
    for has_record in [true, false] {
        let scratch = programs();
        scratch.beltsim("sweep squares.wat --vary belt=8,16 -o out").exits(0);
        if !has_record {
            std::fs::remove_file(scratch.path("out/points/study.ron")).unwrap();
        }
        scratch.edit("out/study.ron", "belt=8,16", "belt=8");
        scratch.beltsim("sweep --study out/study.ron -o out").exits(2).says("it varies belt=8,16");
        assert_eq!(scratch.csv("out/results.csv").len(), 2);
    }
}

#[test]
fn merge_refuses_the_folder_of_another_study() {
    let scratch = programs();
    scratch.beltsim("sweep squares.wat --vary belt=8,16 -o a").exits(0);
    scratch.beltsim("sweep squares.wat --vary belt=9,10 -o b").exits(0);
    scratch.beltsim("merge a b -o both").exits(2).says("b holds a different study");
    assert!(!scratch.path("both").exists());
    scratch.file("edited/squares.wat", SQUARES.replace("(func $unused", "(func) (func $unused"));
    scratch.beltsim("sweep edited/squares.wat --vary belt=8,16 -o c").exits(0);
    scratch.beltsim("merge a c").exits(2).says("belong to a different study");
}
