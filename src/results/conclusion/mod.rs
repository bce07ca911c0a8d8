//! A study's answer: the fastest machine, the smallest that is nearly as fast, and what each axis
//! buys. It is worked out here alone, and the terminal, `results.json` and the report show it.

mod axis;

pub use axis::{AxisFinding, Verdict};

use super::{Results, size};
use crate::table::grouped;
use serde::Serialize;

/// How many more cycles than the fewest a machine may take and still be worth naming for its size.
const NEARLY: f64 = 0.05;
/// Means of the same numbers in another order differ by no more than this share.
const ROUNDING: f64 = 1e-12;

/// `answer` in `results.json`.
#[derive(Clone, Debug, Serialize)]
pub struct Conclusions {
    /// Absent if no machine has a mean.
    pub mean: Option<Conclusion>,
    /// One for each program, absent if it succeeded nowhere.
    pub programs: Vec<Option<Conclusion>>,
    /// What a reader should know of failures and of the means.
    pub notes: Vec<String>,
}

/// For one program, or for the mean. A machine on which it failed takes no part.
#[derive(Clone, Debug, Serialize)]
pub struct Conclusion {
    /// The variants that tie for the fewest cycles, the smallest first.
    pub fastest: Vec<usize>,
    pub cycles: f64,
    /// The smallest variant within 5% of those cycles.
    pub smallest: usize,
    /// The same in words.
    pub claims: Vec<Claim>,
    /// For the machines and for each axis with several values, the others being as in the first
    /// of `fastest`.
    pub axes: Vec<AxisFinding>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Claim {
    pub title: &'static str,
    pub machine: String,
    pub detail: String,
}

impl Results {
    pub fn conclusions(&self) -> Conclusions {
        let (means, variants) = (self.means(), 0..self.variants.len());
        let sizes: Vec<_> =
            self.variants.iter().map(|v| size::of(&v.target.machine, self.ideal)).collect();
        let of_program = |program| {
            let cycles = |variant| Some(self.totals(program, variant)?.counts.cycles as f64);
            self.conclude(&variants.clone().map(cycles).collect::<Vec<_>>(), &sizes, "")
        };
        let mean = variants.clone().map(|v| means.covers(v).then(|| means.cycles(v)));
        let kind = if means.programs.len() > 1 { " in the geometric mean" } else { "" };
        Conclusions {
            mean: self.conclude(&mean.collect::<Vec<_>>(), &sizes, kind),
            programs: (0..self.programs.len()).map(of_program).collect(),
            notes: self.notes(),
        }
    }

    /// `cycles` and `sizes` have an entry for each variant.
    fn conclude(&self, cycles: &[Option<f64>], sizes: &[f64], kind: &str) -> Option<Conclusion> {
        let mut ran: Vec<_> = (0..).zip(cycles).filter_map(|(v, &c)| Some((v, c?))).collect();
        ran.sort_by(|a: &(usize, f64), b| {
            sizes[a.0].total_cmp(&sizes[b.0]).then(a.1.total_cmp(&b.1))
        });
        let fewest = ran.iter().map(|&(_, cycles)| cycles).reduce(f64::min)?;
        let most = ran.iter().map(|&(_, cycles)| cycles).reduce(f64::max)?;
        let fastest: Vec<_> =
            ran.iter().filter(|run| tie(run.1, fewest)).map(|run| run.0).collect();
        let &(smallest, nearly) = ran.iter().find(|run| run.1 <= fewest * (1.0 + NEARLY))?;
        let best = fastest[0];

        let mut detail = format!("{}{kind}", grouped(fewest.round() as u64));
        match fastest[1..] {
            [] => {}
            [other] => detail += &format!(", in a tie with {}", self.label(other)),
            ref others => detail += &format!(", in a tie with {} others", others.len()),
        }
        if most / fewest >= 1.005 {
            detail += &format!("; the slowest takes {:.2} times as many", most / fewest);
        }
        let mut claims = vec![Claim { title: "Fewest cycles", machine: self.label(best), detail }];
        if sizes[ran[0].0] < sizes[best] {
            let detail = match sizes[smallest] < sizes[best] {
                true => format!(
                    "{} more cycles at {} of the size",
                    share(nearly / fewest - 1.0),
                    share(sizes[smallest] / sizes[best])
                ),
                false => "no smaller machine comes that close".into(),
            };
            claims.push(Claim {
                title: "Smallest within 5%",
                machine: self.label(smallest),
                detail,
            });
        }
        let axes = self.dimensions().into_iter().filter_map(|axis| axis.finding(best, cycles));
        Some(Conclusion { fastest, cycles: fewest, smallest, claims, axes: axes.collect() })
    }
}

impl Conclusions {
    /// For a terminal: the conclusion on the mean if there was a choice, then the notes.
    pub(crate) fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        if let Some(Conclusion { claims, axes, .. }) =
            self.mean.as_ref().filter(|c| !c.axes.is_empty())
        {
            lines.extend(
                claims.iter().map(|c| format!("{}: {} ({}).", c.title, c.machine, c.detail)),
            );
            if axes.len() > 1 {
                lines.push("With the other axes as in the fastest machine:".into());
            }
            lines.extend(axes.iter().map(|axis| format!("{}: {}", axis.key, axis.text)));
        }
        [lines, self.notes.clone()].concat()
    }
}

fn tie(a: f64, b: f64) -> bool {
    (a - b).abs() <= ROUNDING * a.max(b)
}

/// A difference never shows as none.
fn share(share: f64) -> String {
    match share {
        ..0.0005 if share > ROUNDING => "under 0.1%".into(),
        _ => format!("{:.1}%", 100.0 * share.max(0.0)),
    }
}
