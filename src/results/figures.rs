//! The figures that tables and charts show of a point, and their means.

use super::{Means, machine_rows};
use crate::{Machine, Totals};
use serde::Serialize;

#[derive(Clone, Debug, Serialize)]
pub struct Figure {
    pub name: String,
    pub unit: Unit,
    /// Not finite where there is nothing to measure, as for the misses of an unused cache.
    pub value: f64,
}

/// It also decides how the figure is averaged.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    /// Its mean is geometric, so there is none if some program's count is zero.
    Count,
    /// A count that is often zero. Its mean is arithmetic.
    #[serde(rename = "count")]
    Events,
    /// Its mean is geometric.
    Ratio,
    /// Per thousand operations. Its mean is arithmetic.
    Rate,
    /// From 0 to 1. Its mean is arithmetic, over the programs that have the figure.
    Share,
}

/// The same figures in the same order for every point of a study.
pub fn figures(totals: &Totals, machine: &Machine, ideal: bool) -> Vec<Figure> {
    let counts = &totals.counts;
    let figure = |name, unit, part: u64, whole: u64| Figure {
        name,
        unit,
        value: part as f64 / whole as f64,
    };
    let count = |name: &str, count| figure(name.into(), Unit::Count, count, 1);
    let ratio = |name: &str, above, below| figure(name.into(), Unit::Ratio, above, below);
    let mut all = vec![
        count("cycles", counts.cycles),
        count("instructions", counts.instructions),
        count("bound for these regions", totals.bound),
        figure(
            "oracle".into(),
            Unit::Count,
            totals.oracle.unwrap_or(0),
            totals.oracle.is_some().into(),
        ),
        count("operations", counts.operations),
        count("code bytes", totals.code_bytes),
        ratio("operations per cycle", counts.operations, counts.cycles),
        ratio("instructions / bound for these regions", counts.instructions, totals.bound),
        ratio("cycles / oracle", counts.cycles, totals.oracle.unwrap_or(0)),
    ];
    let copies = [
        ("spills", counts.spills),
        ("fills", counts.fills),
        ("rescues", counts.rescues),
        ("moves", counts.moves),
    ];
    for (name, times) in copies {
        let per_thousand = format!("{name} per 1000 operations");
        all.push(figure(name.into(), Unit::Events, times, 1));
        all.push(figure(per_thousand, Unit::Rate, 1000 * times, counts.operations));
    }
    for (group, rates) in machine_rows(counts, machine, ideal) {
        for rate in rates {
            let whole = if rate.applies { rate.whole } else { 0 };
            all.push(figure(format!("{group}: {}", rate.name), Unit::Share, rate.part, whole));
        }
    }
    all
}

impl Means<'_> {
    /// The geometric mean of the cycles.
    pub fn cycles(&self, variant: usize) -> f64 {
        self.geometric(variant, |totals| totals.counts.cycles)
    }

    /// The geometric mean of any count that no program has at zero.
    pub fn geometric(&self, variant: usize, count: impl Fn(&Totals) -> u64) -> f64 {
        geometric(self.totals(variant).map(|totals| count(totals) as f64))
    }

    /// The arithmetic mean of any count per thousand operations.
    pub fn rate(&self, variant: usize, count: impl Fn(&Totals) -> u64) -> f64 {
        let rate =
            |totals: &Totals| 1000.0 * count(totals) as f64 / totals.counts.operations as f64;
        average(self.totals(variant).map(rate))
    }

    /// The mean of each of [`figures`], for one of [`Means::variants`].
    pub fn figures(&self, variant: usize) -> Vec<Figure> {
        let (machine, ideal) = (&self.results.variants[variant].target.machine, self.results.ideal);
        let programs: Vec<_> = self.totals(variant).map(|t| figures(t, machine, ideal)).collect();
        let mut means = figures(&Totals::default(), machine, ideal);
        for (index, mean) in means.iter_mut().enumerate() {
            let values = programs.iter().map(|figures| figures[index].value);
            mean.value = match mean.unit {
                Unit::Events | Unit::Rate | Unit::Share => {
                    average(values.filter(|value| value.is_finite()))
                }
                _ if values.clone().any(|value| value == 0.0) => f64::NAN,
                Unit::Count | Unit::Ratio => geometric(values),
            };
        }
        means
    }
}

fn average(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

fn geometric(values: impl Iterator<Item = f64>) -> f64 {
    average(values.map(f64::ln)).exp()
}
