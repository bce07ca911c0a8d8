//! A row of places, and when each is taken. It stands in for an interference graph.

use super::lifetimes::{Lifetime, Position};
use crate::backend::tuning::MOST_PROBES;
use std::collections::BTreeMap;

pub struct Places {
    /// For each place, the ends of the ranges in which it is taken, by their starts.
    taken: Vec<BTreeMap<Position, Position>>,
    limit: usize,
}

impl Places {
    pub fn new(limit: usize) -> Places {
        Places { taken: Vec::new(), limit }
    }

    /// One more than the highest place that has been claimed.
    pub fn used(&self) -> usize {
        self.taken.len()
    }

    /// Whether `width` places from `first` on exist, and are free for a whole lifetime.
    pub fn are_free(&self, first: usize, width: usize, lifetime: &Lifetime) -> bool {
        let is_free = |taken: &BTreeMap<Position, Position>| {
            lifetime.iter().all(|range| {
                taken.range(..range.end).next_back().is_none_or(|(_, &end)| end <= range.start)
            })
        };
        first + width <= self.limit && self.taken.iter().skip(first).take(width).all(is_free)
    }

    /// The first of the preferred places that is free, or else the lowest. It is aligned.
    pub fn find(
        &self,
        width: usize,
        lifetime: &Lifetime,
        preferred: impl IntoIterator<Item = usize>,
    ) -> Option<usize> {
        let fresh = self.used().next_multiple_of(width);
        let probes = (0..fresh.min(MOST_PROBES)).step_by(width).chain([fresh]);
        preferred.into_iter().chain(probes).find(|&first| self.are_free(first, width, lifetime))
    }

    pub fn claim(&mut self, first: usize, width: usize, lifetime: &Lifetime) {
        self.taken.resize(self.used().max(first + width), BTreeMap::new());
        for taken in &mut self.taken[first..first + width] {
            taken.extend(lifetime.iter().map(|range| (range.start, range.end)));
        }
    }
}
