//! The saturation test: nine calls of `foo`, nine of `bar` and a return.

use crate::support::{Scratch, shared};

fn counts(program: &str, options: &str) -> [u64; 3] {
    let stats = Scratch::new().stats(&format!("{program} --ideal {options}"));
    ["cycles", "spills", "rescues"].map(|count| stats[count].as_u64().unwrap())
}

#[test]
fn the_bundled_test_takes_its_fewest_cycles() {
    takes_its_fewest_cycles("saturation");
}

#[test]
#[ignore = "needs BELTSIM_SHARED"]
fn outside_the_published_test_takes_its_fewest_cycles() {
    takes_its_fewest_cycles(&shared("published/saturation.genasm").display().to_string());
}

fn takes_its_fewest_cycles(program: &str) {
    // One cycle for each flow operation.
    let [cycles, spills, rescues] = counts(program, "-m tin");
    assert_eq!((cycles, rescues), (19, 0));
    assert!(spills > 0, "nine results cannot wait on a belt of eight");
    // At three calls an instruction, the last three results come in the sixth. Adding them to the
    // sum of the others takes two levels from the seventh, and a chain of eight sums from the fifth.
    assert_eq!(counts(program, "-m silver"), [9, 0, 0]);
    assert_eq!(counts(program, "-m silver --disable reassociate"), [12, 0, 0]);
}
