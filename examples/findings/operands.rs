//! What `operands.ron` shows: each width of machine over the length of its belt and over its
//! number of registers.

use crate::{Extreme, by_machine};
use anyhow::{Result, bail, ensure};
use beltsim::results::enough;
use beltsim::{Results, Totals};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Serialize, Deserialize)]
pub struct Width {
    pub name: String,
    /// Its exu and flow slots, which is how Mill Computing's post counts the issue rate.
    pub slots: u32,
    /// How many of those a cycle uses, with the longest belt.
    pub busy: f64,
    pub belt: Store,
    pub registers: Store,
    /// Registers again, but with no scratchpad: a spill is a store, and a fill a load.
    pub conventional: Store,
}

#[derive(Serialize, Deserialize)]
pub struct Store {
    /// By the number of operands.
    pub steps: BTreeMap<usize, Step>,
    /// The number of operands at which more stop paying.
    pub enough: usize,
    /// The most that one step up costs, as a share of the cycles.
    pub reversal: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Step {
    pub cycles: f64,
    /// Over the fewest cycles of any step, as a share of those.
    pub extra: f64,
    pub worst: Extreme,
    pub code_bytes: f64,
    /// Spills, fills, rescues and moves, per thousand operations.
    pub copies: f64,
    /// Per thousand operations.
    pub branch_values: f64,
}

pub fn widths(results: &Results) -> Result<Vec<Width>> {
    let means = results.means();
    let machine = |variants: &[usize]| &results.variants[variants[0]].target.machine;
    let width = |machines: &[Vec<usize>]| {
        let [belt, registers, conventional] = machines else { bail!("each width is named thrice") };
        let (name, slots) = (results.variants[belt[0]].machine.clone(), &machine(belt).slots);
        ensure!(machines.iter().all(|one| machine(one).slots == *slots), "{name} has other slots");
        let longest = belt[belt.len() - 1];
        let issued = |totals: &Totals| totals.counts.slots.exu + totals.counts.slots.flow;
        Ok(Width {
            name,
            slots: slots.exu + slots.flow,
            busy: means.geometric(longest, issued) / means.cycles(longest),
            belt: store(results, belt),
            registers: store(results, registers),
            conventional: store(results, conventional),
        })
    };
    by_machine(results).chunks(3).map(width).collect()
}

/// The variants have ever more operands.
fn store(results: &Results, variants: &[usize]) -> Store {
    let means = results.means();
    let fewer = |&a: &usize, &b: &usize| means.cycles(a).total_cmp(&means.cycles(b));
    let best = variants.iter().copied().min_by(fewer).expect("an axis has values");
    let operands = |variant: usize| results.variants[variant].target.machine.operands();
    let step = |variant| Step {
        cycles: means.cycles(variant),
        extra: means.cycles(variant) / means.cycles(best) - 1.0,
        worst: Extreme::between(results, best, variant),
        code_bytes: means.geometric(variant, |totals| totals.code_bytes),
        copies: means.rate(variant, |Totals { counts, .. }| {
            counts.spills + counts.fills + counts.rescues + counts.moves
        }),
        branch_values: means.rate(variant, |totals| totals.counts.branch_values),
    };
    let cycles: Vec<_> = variants.iter().map(|&variant| means.cycles(variant)).collect();
    Store {
        steps: variants.iter().map(|&variant| (operands(variant), step(variant))).collect(),
        enough: operands(variants[enough(&cycles).expect("an axis has values")]),
        reversal: cycles.windows(2).map(|pair| pair[1] / pair[0] - 1.0).fold(0.0, f64::max),
    }
}
