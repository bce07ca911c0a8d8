//! What follows from the points taken together: agreement, means and idle axes.

use super::{Results, Status};
use crate::{Answer, Axis, Clock, Totals};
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
    /// The variants on which all of `programs` succeeded. A mean over fewer would flatter the rest.
    pub variants: Vec<usize>,
    /// The programs that succeeded somewhere.
    pub programs: Vec<usize>,
    /// The programs that failed everywhere.
    pub left_out: Vec<usize>,
}

impl Results {
    pub fn means(&self) -> Means<'_> {
        let programs = (0..self.programs.len()).filter(|&p| !self.programs[p].outside_means);
        let variants = 0..self.variants.len();
        let ok = |program, variant| self.totals(program, variant).is_some();
        let (programs, left_out): (Vec<_>, _) =
            programs.partition(|&p| variants.clone().any(|v| ok(p, v)));
        let is_complete = |&v: &usize| !programs.is_empty() && programs.iter().all(|&p| ok(p, v));
        let variants = variants.filter(is_complete).collect();
        Means { results: self, variants, programs, left_out }
    }

    /// The axes along which no figure of any point moved, and no point began or ceased to fail.
    pub fn idle_axes(&self) -> Vec<&Axis> {
        let mut stride = 1;
        let mut idle = Vec::new();
        for axis in self.axes.iter().rev() {
            let span = stride * axis.values.len();
            let outcome = |index: usize| self.points[index].outcome.succeeded();
            let first_of_line = |index: usize| index - index % span + index % stride;
            let mut points = 0..self.points.len();
            let has_figures = span > stride && points.clone().any(|index| outcome(index).is_some());
            if has_figures && points.all(|index| outcome(index) == outcome(first_of_line(index))) {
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
                // What a program makes of simulated time differs from machine to machine.
                let answer = outcome
                    .answer
                    .as_ref()
                    .filter(|_| !outcome.reads_clock || self.clock != Some(Clock::Simulated));
                Some((index, outcome.succeeded().and(answer)?))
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
        self.variants.binary_search(&variant).is_ok()
    }
}
