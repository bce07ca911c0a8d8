//! A few rounds of the csmith campaign, which keep its script working.

use crate::support::{BELTSIM, Ran};
use std::process::Command;

#[test]
#[ignore = "needs clang for WASI and csmith"]
fn csmith_programs_print_what_their_native_builds_do() {
    let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/csmith"));
    Ran::from(script.env("BELTSIM", BELTSIM).arg("3")).exits(0).says("3 programs agree");
}
