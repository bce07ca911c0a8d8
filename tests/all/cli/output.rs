//! Help, completions, and output to places that don't take it.

use super::programs;
use crate::support::{Ran, Scratch};

const PRINTING: [&str; 7] = [
    "run cat.wat --stdin cat.wat",
    "run squares.wat --entry sum -- 3",
    "specialize squares.wat",
    "compare saturation",
    "compare saturation --format csv",
    "list",
    "completions bash",
];

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let scratch = programs();
    for args in PRINTING {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ran = Ran::from(scratch.command(args).stdout(writer)).exits(141);
        assert_eq!(ran.stderr, "", "{args}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_an_error_and_not_a_panic() {
    let scratch = programs();
    for args in PRINTING {
        scratch.shell(&format!("beltsim {args} > /dev/full")).exits(2).says("error: ");
    }
    scratch.shell("beltsim run saturation 2> /dev/full").exits(0);
    scratch.beltsim("run saturation --stats /dev/full").exits(2).says("cannot write /dev/full");
}

#[test]
fn a_write_that_fails_leaves_the_old_file_and_a_sweep_resumes() {
    let scratch = programs();
    // Files may have 2 blocks of 512 bytes at most.
    let cramped = "trap '' XFSZ; ulimit -f 2; beltsim";
    scratch.file("kept/out.json", "old");
    scratch.shell(&format!("{cramped} run squares.wat --stats kept/out.json")).exits(2);
    scratch.shell("cat kept/*; ls -A kept").prints("oldout.json\n");

    let sweep = "sweep saturation --vary belt=4..9";
    scratch.shell(&format!("{cramped} {sweep} -j 1 -o out")).exits(2).says("cannot save a point");
    assert!(!scratch.path("out/results.csv").exists());
    scratch.beltsim(&format!("{sweep} -o out")).exits(0).says("5 of 6 points");
    scratch.beltsim(&format!("{sweep} -o whole")).exits(0);
    assert_eq!(scratch.read("out/results.csv"), scratch.read("whole/results.csv"));
}

#[test]
fn a_file_that_cannot_be_written_is_refused_before_the_work() {
    let scratch = programs();
    for args in ["run --stats", "run --callgrind", "compare -o", "explain -o", "bless"] {
        let ran = scratch.beltsim(&format!("{args} absent/out divide.wat")).exits(2);
        assert_eq!(ran.stderr, "error: cannot write absent/out: there is no folder absent\n");
    }
}

#[test]
fn colour_reaches_only_terminals() {
    let scratch = programs();
    scratch.file("broken.conasm", "F(");
    for args in ["run divide.wat", "run broken.conasm", "list", "--help"] {
        let has_colour = |ran: Ran| (ran.stdout + &ran.stderr).contains('\x1b');
        assert!(!has_colour(scratch.beltsim(args)), "{args}");
        let mut forced = scratch.command(args);
        assert!(
            has_colour(forced.env_remove("NO_COLOR").env("CLICOLOR_FORCE", "1").into()),
            "{args}"
        );
    }
}

#[test]
fn help_has_examples_and_completions_have_the_options() {
    let scratch = Scratch::new();
    for command in
        ["", "run", "specialize", "compare", "sweep", "merge", "bless", "check", "verify"]
    {
        scratch.beltsim(&format!("{command} --help")).exits(0).says("Examples:\n  beltsim ");
    }
    for shell in ["bash", "zsh", "fish"] {
        scratch.beltsim(&format!("completions {shell}")).exits(0).says("accept-improvements");
    }
}
