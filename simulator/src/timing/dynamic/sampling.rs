//! Which batches of a long run the oracle times.
//!
//! The counted part of a run is cut into windows. All of the first are timed. Later, one is timed in
//! each stratum of several and counts for them all, and the strata grow with the run. So the work
//! grows with the logarithm of its length.

use crate::events::Choice;

/// Long against the oracle's own window, so that the seams matter little.
const WINDOW_OPERATIONS: u64 = 50_000;
/// So many operations are timed whole. After those, a stratum is this small a part of the run so far.
pub const EXACT_OPERATIONS: u64 = 20_000_000;

#[derive(Default)]
pub struct Sampler {
    /// The counted operations so far.
    operations: u64,
    /// Where the current stratum ends, and where its window starts.
    end: u64,
    window: u64,
    /// How many windows it has.
    weight: u64,
}

impl Sampler {
    /// What each cycle of the next batch counts for. `None` if it is skipped.
    pub fn weigh(&mut self, operations: u64, is_counted: bool) -> Option<u64> {
        if !is_counted {
            return None;
        }
        while self.operations >= self.end {
            self.weight = 1 + self.end / EXACT_OPERATIONS;
            // The place is as good as random, so that no period of the program can hide from it.
            let place = (self.end.wrapping_mul(Choice::SCATTER) >> 32) % self.weight;
            (self.window, self.end) =
                (self.end + place * WINDOW_OPERATIONS, self.end + self.weight * WINDOW_OPERATIONS);
        }
        let is_timed = (self.window..self.window + WINDOW_OPERATIONS).contains(&self.operations);
        self.operations += operations;
        is_timed.then_some(self.weight)
    }
}
