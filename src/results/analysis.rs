//! What follows from the points taken together: agreement, means and idle axes.

use super::{Results, Status};
use crate::{Answer, Axis, Totals};
use std::collections::HashMap;

/// Cycles within this share of the fewest count as no more.
pub const NEGLIGIBLE: f64 = 0.01;

/// Where an axis stops paying: the first of its cycles that exceed the fewest by a negligible share.
pub fn enough(cycles: &[f64]) -> Option<usize> {
    let least = cycles.iter().copied().fold(f64::INFINITY, f64::min);
    cycles.iter().position(|&cycles| cycles <= least * (1.0 + NEGLIGIBLE))
}

/// The part of the results over which a mean compares like with like.
#[derive(Clone, Debug)]
pub struct Means<'a> {
    pub(super) results: &'a Results,
    /// The variants on which some program succeeded.
    pub variants: Vec<usize>,
    /// The programs that succeeded on all of those.
    pub programs: Vec<usize>,
    /// The programs that failed on one of them.
    pub left_out: Vec<usize>,
}

impl Results {
    pub fn means(&self) -> Means<'_> {
        let programs = (0..self.programs.len()).filter(|&p| !self.programs[p].outside_means);
        let variants = 0..self.variants.len();
        let ok = |program, variant| self.totals(program, variant).is_some();
        let variants: Vec<_> = variants.filter(|&v| programs.clone().any(|p| ok(p, v))).collect();
        let everywhere = |&p: &usize| !variants.is_empty() && variants.iter().all(|&v| ok(p, v));
        let (programs, left_out) = programs.partition(everywhere);
        Means { results: self, variants, programs, left_out }
    }

    /// The axes along which no figure of any point moved.
    pub fn idle_axes(&self) -> Vec<&Axis> {
        let mut stride = 1;
        let mut idle = Vec::new();
        for axis in self.axes.iter().rev() {
            let span = stride * axis.values.len();
            let mut first_of_line = HashMap::new();
            let mut same = self.points.iter().enumerate().filter_map(|(index, point)| {
                let totals = point.outcome.succeeded()?;
                let first = first_of_line.insert((index / span, index % stride), totals)?;
                Some(first == totals)
            });
            if same.next() == Some(true) && same.all(|same| same) {
                idle.insert(0, axis);
            }
            stride = span;
        }
        idle
    }

    /// Fails the points whose answer is not their program's most common one, or with
    /// `across_programs` not the most common one of all. Of equally common ones, the first holds.
    pub(super) fn mark_disagreements(&mut self, across_programs: bool) {
        let group = if across_programs { self.points.len() } else { self.variants.len() }.max(1);
        for start in (0..self.points.len()).step_by(group) {
            let answers = (start..start + group).filter_map(|index| {
                let outcome = &self.points[index].outcome;
                Some((index, outcome.succeeded().and(outcome.answer.as_ref())?))
            });
            let mut alike = HashMap::<&Answer, Vec<usize>>::new();
            answers.for_each(|(index, answer)| alike.entry(answer).or_default().push(index));
            let mut alike: Vec<_> = alike.into_iter().collect();
            alike.sort_by_key(|(_, points)| (std::cmp::Reverse(points.len()), points[0]));
            let Some(((usual, witnesses), others)) = alike.split_first() else { continue };
            let witness = self.name_of(&self.points[witnesses[0]]);
            let wrong = others.iter().flat_map(|(answer, points)| {
                let how = answer.difference_from(usual).unwrap_or_default();
                let reason = format!("its result differs from that of {witness}: {how}");
                points.iter().map(move |&index| (index, reason.clone()))
            });
            for (index, reason) in wrong.collect::<Vec<_>>() {
                let outcome = &mut self.points[index].outcome;
                (outcome.status, outcome.reason) = (Status::Disagrees, Some(reason));
            }
        }
    }
}

impl Means<'_> {
    /// The figures of one of [`Means::variants`], for each of [`Means::programs`].
    pub fn totals(&self, variant: usize) -> impl Iterator<Item = &Totals> {
        self.programs.iter().filter_map(move |&program| self.results.totals(program, variant))
    }

    /// Whether the variant has means.
    pub fn covers(&self, variant: usize) -> bool {
        !self.programs.is_empty() && self.variants.binary_search(&variant).is_ok()
    }

    /// The variant with the fewest cycles in the mean; of equal ones, the first.
    pub fn fastest(&self) -> Option<usize> {
        let variants = self.variants.iter().filter(|&&variant| self.covers(variant));
        let cycles = variants.map(|&variant| (self.cycles(variant), variant));
        cycles.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, variant)| variant)
    }
}
