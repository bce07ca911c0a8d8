//! Estimates which way each branch goes. Each clue about an edge multiplies its odds.

mod clues;

use crate::analysis::Cfg;
use crate::opt::tuning::MAX_COUNTED_TRIPS;
use crate::ssa::{EdgeId, Exit, Function};
use clues::{Clue, Evidence};

/// Leaves alone the exits that already have unequal likelihoods, as genAsm may give them.
pub fn estimate(function: &mut Function) {
    let cfg = Cfg::of(function);
    let evidence = Evidence::of(function, &cfg);
    let mut estimates = Vec::new();
    for &from in cfg.order() {
        let exit = &function.blocks[from].exit;
        let edges = exit.edges();
        if edges.len() < 2 || edges.iter().any(|edge| edge.likelihood != edges[0].likelihood) {
            continue;
        }
        let mut odds = vec![1f32; edges.len()];
        if let Exit::Table { cases, .. } = exit {
            cases.iter().for_each(|&case| odds[case as usize] += 1.);
            odds.iter_mut().for_each(|odds| *odds = odds.sqrt());
        }
        for (index, odds) in odds.iter_mut().enumerate() {
            evidence.clues(EdgeId { from, index }, |clue| *odds *= clue.odds());
        }
        for index in 0..2 {
            if let Some(trips) = evidence.trip_count(EdgeId { from, index }) {
                (odds[index], odds[1 - index]) = (1., (trips - 1).min(MAX_COUNTED_TRIPS) as f32);
            }
        }
        let total: f32 = odds.iter().sum();
        let shares = odds.into_iter().map(|odds| odds / total).enumerate();
        estimates.extend(shares.map(|(index, share)| (EdgeId { from, index }, share)));
    }
    for (edge, likelihood) in estimates {
        function[edge].likelihood = likelihood;
    }
}

impl Clue {
    /// From a logistic regression on the edge counts of real C programs; see docs/optimiser.md.
    fn odds(self) -> f32 {
        match self {
            Clue::Doomed => 0.001,
            Clue::EntersLoop => 1.60,
            Clue::LeavesLoop => 0.47,
            Clue::LeavesByOnlyExit => 1.40,
            Clue::LeavesByOneOfMany => 0.72,
            Clue::LeavesOnCounter => 0.55,
            Clue::LeavesOnLimit => 0.71,
            Clue::LeavesForGood => 0.57,
            Clue::Returns => 0.77,
            Clue::PassesConstant => 0.48,
            Clue::JoinsMany => 0.80,
            Clue::GuardsCall => 0.73,
            Clue::GuardsLoad => 1.19,
            Clue::GuardsUse => 1.55,
            Clue::SkipsBlock => 1.57,
            Clue::SkipsWork => 0.62,
            Clue::AvoidsCall => 1.46,
            Clue::GuardsMore => 1.22,
            Clue::Equal => 0.64,
            Clue::CounterEqual => 0.56,
            Clue::NotPositive => 0.44,
            Clue::BelowSmallConstant => 0.73,
            Clue::InRange => 1.64,
            Clue::FlagClear => 1.58,
        }
    }
}
