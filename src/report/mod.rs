//! The results of a study as one HTML page.
//!
//! [`crate::results`] works out the figures, their means and the answer. The scripts beside this
//! file draw them, and compute only the Pareto front under the reader's own weights.

mod operands;

use crate::page::{Lazy, Page};
use crate::point::resource_name;
use crate::results::{Conclusions, Dimension, Figure, figures, size};
use crate::{Machine, Results, Totals};
use serde::Serialize;
use serde_json::Number;
use std::io::{self, Write};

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
    /// How many points failed, and why the first did.
    failures: Option<String>,
    answer: Conclusions,
    figures: Vec<Figure>,
    dimensions: Vec<Dimension>,
    /// The label of each variant.
    machines: Lazy<'a, String>,
    /// For each variant, the mean of each figure.
    means: Lazy<'a, Option<Values>>,
    programs: Vec<Program<'a>>,
    families: Vec<operands::Family>,
    size: Vec<SizeTerm<'a>>,
}

#[derive(Serialize)]
struct SizeTerm<'a> {
    name: &'static str,
    weight: f64,
    /// One for each variant.
    amounts: Lazy<'a, f64>,
}

/// One for each figure.
type Values = Vec<Option<Number>>;

#[derive(Serialize)]
struct Program<'a> {
    name: &'a str,
    /// One for each variant.
    points: Lazy<'a, Point<'a>>,
}

#[derive(Serialize)]
struct Point<'a> {
    status: &'a str,
    values: Option<Values>,
    limit: Option<String>,
}

/// One file that works offline.
pub fn html(results: &Results) -> String {
    let mut page = Vec::new();
    write_html(results, &mut page).expect("it is plain data");
    String::from_utf8(page).expect("it is all text")
}

/// The same as [`html`], without holding the page in memory.
pub fn write_html(results: &Results, out: &mut dyn Write) -> io::Result<()> {
    let (means, variants) = (results.means(), results.variants.len());
    let size_term = |(name, weight, amount): size::Part| {
        let amount = move |variant: usize| amount(&results.variants[variant].target.machine);
        SizeTerm { name, weight, amounts: Lazy::new(variants, amount) }
    };
    let report = Report {
        command: &results.command,
        ideal: results.ideal,
        failures: failures(results),
        answer: results.conclusions(),
        figures: figures(&Totals::default(), &Machine::default(), results.ideal),
        dimensions: results.dimensions(),
        machines: Lazy::new(variants, |variant| results.label(variant)),
        means: Lazy::new(variants, |v| means.covers(v).then(|| values(&means.figures(v)))),
        programs: (0..results.programs.len()).map(|index| program(results, index)).collect(),
        families: operands::families(results),
        size: size::parts(results.ideal).map(size_term).collect(),
    };
    PAGE.write(out, &report)
}

fn failures(results: &Results) -> Option<String> {
    let first = results.failures().next()?;
    let (failed, all) = (results.failures().count(), results.points.len());
    let (name, why) = (results.name_of(first), first.outcome.describe());
    Some(format!("{failed} of {all} points failed. The first is {name}: {why}."))
}

fn program(results: &Results, index: usize) -> Program<'_> {
    let points = Lazy::new(results.variants.len(), move |variant| {
        let point = &results.row(index)[variant];
        let totals = point.outcome.succeeded();
        let machine = &results.variants[variant].target.machine;
        Point {
            status: point.outcome.describe(),
            values: totals.map(|totals| values(&figures(totals, machine, results.ideal))),
            limit: totals.and_then(|totals| totals.limited_by).map(resource_name),
        }
    });
    Program { name: &results.programs[index].name, points }
}

/// Whole numbers stay exact, and the others keep five decimals, which halves the page.
fn values(figures: &[Figure]) -> Values {
    let short = |&Figure { value, .. }| match value.fract() == 0.0 {
        true => Some(Number::from(value as u64)),
        false => Number::from_f64((value * 1e5).round() / 1e5),
    };
    figures.iter().map(short).collect()
}
