//! Random programs and machines, and the checks that judge them. The seeded tests and the
//! campaigns of `fuzz/run` both work through [`Input`].

pub mod check;
pub mod generate;
mod input;
mod mutate;

pub use check::Verdict;
pub use input::{Input, Target};

use std::ops::Range;

/// The seeds of a random test: so many, unless `BELTSIM_SEEDS=FIRST..END` chooses others.
pub fn seeds(usual: u64) -> Range<u64> {
    std::env::var("BELTSIM_SEEDS").map_or(0..usual, |range| {
        let (first, end) = range.split_once("..").expect("BELTSIM_SEEDS is FIRST..END");
        first.parse().unwrap()..end.parse().unwrap()
    })
}
