//! The three listings of the post on belt saturation, read unchanged.

use crate::support::{Scratch, shared};

fn with_listing(name: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.file(name, std::fs::read(shared(&format!("published/{name}"))).unwrap());
    scratch
}

fn counts<const N: usize>(scratch: &Scratch, args: &str, names: [&str; N]) -> [u64; N] {
    let stats = scratch.stats(&format!("{args} --ideal"));
    names.map(|name| stats[name].as_u64().unwrap())
}

const COUNTS: [&str; 5] = ["instructions", "operations", "spills", "fills", "rescues"];

#[test]
#[ignore = "needs BELTSIM_SHARED"]
fn outside_the_silver_listing_has_its_published_counts() {
    let scratch = with_listing("saturation-silver.conasm");
    assert_eq!(counts(&scratch, "saturation-silver.conasm -m silver", COUNTS), [12, 27, 0, 0, 0]);
}

#[test]
#[ignore = "needs BELTSIM_SHARED"]
fn outside_the_short_belt_listing_needs_a_belt_of_13() {
    let scratch = with_listing("saturation-short-belt.conasm");
    let args = "saturation-short-belt.conasm -m tin";
    assert_eq!(counts(&scratch, &format!("{args} --set belt=13"), COUNTS), [21, 33, 2, 2, 2]);
    let refused = scratch.beltsim(&format!("run {args}")).exits(2);
    refused.says("saturation-short-belt.conasm:23:22").says("`b8`").says("needs a belt of 13");
}

#[test]
#[ignore = "needs BELTSIM_SHARED"]
fn outside_the_genasm_listing_beats_the_published_schedules() {
    let scratch = with_listing("saturation.genasm");
    assert_eq!(counts(&scratch, "saturation.genasm -m tin", ["cycles"]), [19]);
    assert_eq!(
        counts(&scratch, "saturation.genasm -m silver", ["cycles", "spills", "rescues"]),
        [9, 0, 0]
    );
}
