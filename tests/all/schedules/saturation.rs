//! The saturation test: nine calls of `foo`, nine of `bar` and a return.

use crate::support::{Scratch, shared};

fn programs() -> Vec<String> {
    let published = shared("published/saturation.genasm").map(|path| path.display().to_string());
    published.into_iter().chain(["saturation".to_owned()]).collect()
}

fn counts(program: &str, options: &str) -> [u64; 3] {
    let stats = Scratch::new().stats(&format!("{program} --ideal {options}"));
    ["cycles", "spills", "rescues"].map(|count| stats[count].as_u64().unwrap())
}

#[test]
fn tin_takes_one_cycle_for_each_flow_operation() {
    for program in programs() {
        let [cycles, spills, rescues] = counts(&program, "-m tin");
        assert_eq!((cycles, rescues), (19, 0));
        assert!(spills > 0, "nine results cannot wait on a belt of eight");
    }
}

/// At three calls an instruction, the last three results come in the sixth. Adding them to the sum
/// of the others takes two levels from the seventh, and a chain of eight sums from the fifth.
#[test]
fn silver_takes_nine_cycles_and_twelve_with_the_sum_as_written() {
    for program in programs() {
        assert_eq!(counts(&program, "-m silver"), [9, 0, 0]);
        assert_eq!(counts(&program, "-m silver --disable reassociate"), [12, 0, 0]);
    }
}
