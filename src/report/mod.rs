//! The results of a study as one HTML page.
//!
//! Rust works out the figures, their means and the findings. The scripts beside this file draw
//! them, and compute only what depends on the reader's choices, such as a machine's size.

mod findings;
mod operands;
mod size;

use crate::page::Page;
use crate::point::resource_name;
use crate::results::{Figure, Means, figures};
use crate::{Machine, Results, Totals};
use findings::Dimension;
use serde::Serialize;
use serde_json::Number;

const PAGE: Page = Page {
    body: include_str!("report.html"),
    scripts: &[
        include_str!("study.js"),
        include_str!("axes.js"),
        include_str!("breakdown.js"),
        include_str!("size.js"),
        include_str!("report.js"),
    ],
};

/// The page's `data`.
#[derive(Serialize)]
struct Report<'a> {
    command: &'a str,
    ideal: bool,
    notes: Vec<String>,
    figures: Vec<Figure>,
    dimensions: Vec<Dimension>,
    /// The label of each variant.
    machines: Vec<String>,
    /// The variant with the fewest cycles in the mean.
    best: Option<usize>,
    /// For each variant, the mean of each figure.
    means: Vec<Option<Values>>,
    programs_in_means: usize,
    programs: Vec<Program<'a>>,
    families: Vec<operands::Family>,
    size: Vec<size::Term>,
}

/// One for each figure.
type Values = Vec<Option<Number>>;

#[derive(Serialize)]
struct Program<'a> {
    name: &'a str,
    /// One for each variant.
    points: Vec<Point<'a>>,
}

#[derive(Serialize)]
struct Point<'a> {
    status: &'a str,
    values: Option<Values>,
    limit: Option<String>,
}

/// One file that works offline.
pub fn html(results: &Results) -> String {
    let means = results.means();
    let variants = 0..results.variants.len();
    let has_mean =
        |v: &usize| !means.programs.is_empty() && means.variants.binary_search(v).is_ok();
    let cycles: Vec<_> = variants.clone().map(|v| has_mean(&v).then(|| means.cycles(v))).collect();
    let best = findings::fewest(cycles.iter().copied());
    PAGE.render(&Report {
        command: &results.command,
        ideal: results.ideal,
        notes: notes(results, &means),
        figures: figures(&Totals::default(), &Machine::default(), results.ideal),
        dimensions: findings::dimensions(results, &cycles, best),
        machines: variants.clone().map(|variant| results.label(variant)).collect(),
        best,
        means: variants.map(|v| has_mean(&v).then(|| values(&means.figures(v)))).collect(),
        programs_in_means: means.programs.len(),
        programs: (0..results.programs.len()).map(|index| program(results, index)).collect(),
        families: operands::families(results),
        size: size::terms(results),
    })
}

fn notes(results: &Results, means: &Means) -> Vec<String> {
    let mut notes = Vec::new();
    if let Some(first) = results.failures().next() {
        let (failed, all) = (results.failures().count(), results.points.len());
        let (name, why) = (results.name_of(first), first.outcome.describe());
        notes.push(format!("{failed} of {all} points failed. The first is {name}: {why}."));
    }
    if means.programs.is_empty() {
        notes.push("No program succeeded on every machine, so there are no means.".into());
    }
    notes.extend(results.notes());
    notes
}

fn program(results: &Results, index: usize) -> Program<'_> {
    let points = results.row(index).iter().map(|point| {
        let totals = point.outcome.succeeded();
        let machine = &results.variants[point.variant].target.machine;
        Point {
            status: point.outcome.describe(),
            values: totals.map(|totals| values(&figures(totals, machine, results.ideal))),
            limit: totals.and_then(|totals| totals.limited_by).map(resource_name),
        }
    });
    Program { name: &results.programs[index].name, points: points.collect() }
}

/// Whole numbers stay exact, and the others keep five decimals, which halves the page.
fn values(figures: &[Figure]) -> Values {
    let short = |&Figure { value, .. }| match value.fract() == 0.0 {
        true => Some(Number::from(value as u64)),
        false => Number::from_f64((value * 1e5).round() / 1e5),
    };
    figures.iter().map(short).collect()
}
