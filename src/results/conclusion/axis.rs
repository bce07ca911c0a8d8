//! What one axis buys, with the others held still.

use super::{share, tie};
use crate::results::{Dimension, enough};
use beltsim_machine::config::Direction;
use serde::Serialize;

#[derive(Clone, Debug, Serialize)]
pub struct AxisFinding {
    pub key: String,
    pub verdict: Verdict,
    /// The value that is enough, or all that tie for the best.
    pub values: Vec<String>,
    /// The values at which the program, or one of those in the mean, failed.
    pub failed: Vec<String>,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Only one value succeeded.
    OnlyValue,
    /// All that succeeded take the same cycles.
    Flat,
    /// The least hardware that comes within 1% of the fewest cycles.
    Enough,
    /// Only the most hardware that was tried does.
    StillPays,
    /// The axis is no amount of hardware, so its values are ranked.
    Best,
}

/// One value of an axis, and the cycles there.
type Step<'a> = (&'a str, f64);

impl Dimension {
    /// Along the line of variants through `held`. `cycles` has an entry for each variant.
    pub(super) fn finding(&self, held: usize, cycles: &[Option<f64>]) -> Option<AxisFinding> {
        if self.values.len() < 2 {
            return None;
        }
        let first = held - held / self.stride % self.values.len() * self.stride;
        let line =
            self.order.iter().map(|&at| (&*self.values[at], cycles[first + at * self.stride]));
        let mut line: Vec<_> = line.collect();
        if self.direction == Some(Direction::Down) {
            line.reverse();
        }
        let steps: Vec<_> =
            line.iter().filter_map(|&(value, cycles)| Some((value, cycles?))).collect();
        let failed: Vec<_> =
            line.iter().filter(|step| step.1.is_none()).map(|step| step.0).collect();
        let last = if line.last()?.1.is_some() { "was tried" } else { "succeeded" };

        let (verdict, values, mut text) = match steps[..] {
            [(only, _)] => (Verdict::OnlyValue, vec![only], format!("Only {only} succeeded.")),
            _ if steps.iter().all(|step| tie(step.1, steps[0].1)) => {
                let text = if failed.is_empty() {
                    "Changes nothing."
                } else {
                    "The cycles are the same wherever it succeeded."
                };
                (Verdict::Flat, Vec::new(), text.into())
            }
            _ if self.direction.is_some() => knee(&steps, last),
            _ => ranking(steps),
        };
        if !failed.is_empty() && verdict != Verdict::OnlyValue {
            text += &format!(" It failed with {}.", listed(&failed));
        }
        let owned = |values: Vec<&str>| values.into_iter().map(String::from).collect();
        Some(AxisFinding {
            key: self.key.clone(),
            verdict,
            values: owned(values),
            failed: owned(failed),
            text,
        })
    }
}

fn ranking(mut steps: Vec<Step<'_>>) -> (Verdict, Vec<&str>, String) {
    let fewest = steps.iter().map(|step| step.1).fold(f64::INFINITY, f64::min);
    let best: Vec<_> =
        steps.extract_if(.., |step| tie(step.1, fewest)).map(|step| step.0).collect();
    steps.sort_by(|a, b| a.1.total_cmp(&b.1));
    let more = |(name, cycles): Step| format!("{name} takes {} more", share(cycles / fewest - 1.0));
    let lead =
        format!("{} {}", listed(&best), if best.len() == 1 { "is best" } else { "tie for best" });
    let text = match steps[..] {
        [next, .., worst] => format!("{lead}; {}, and {}.", more(next), more(worst)),
        _ => format!("{lead}; {}.", more(steps[0])),
    };
    (Verdict::Best, best, text)
}

/// The steps go from the least hardware to the most.
fn knee<'a>(steps: &[Step<'a>], last: &str) -> (Verdict, Vec<&'a str>, String) {
    let all: Vec<_> = steps.iter().map(|step| step.1).collect();
    let fewest = all.iter().copied().fold(f64::INFINITY, f64::min);
    let index = enough(&all).expect("there are steps");
    let (value, cycles) = steps[index];
    let saving = |from: f64, to: f64| share(1.0 - to / from);
    let rest = match tie(cycles, fewest) {
        true => "No further value saves anything".into(),
        false => format!("The best further value saves {}", saving(cycles, fewest)),
    };
    let over =
        |(other, slower): Step| format!("which saves {} over {other}", saving(slower, cycles));
    let (verdict, text) = if index == 0 {
        (Verdict::Enough, format!("{value} is already enough. {rest}."))
    } else if index + 1 == steps.len() {
        let gain = over(steps[index - 1]);
        (Verdict::StillPays, format!("Still pays at {value}, the last value that {last}, {gain}."))
    } else {
        (Verdict::Enough, format!("Stops paying at {value}, {}. {rest}.", over(steps[0])))
    };
    (verdict, vec![value], text)
}

fn listed(values: &[&str]) -> String {
    const SHOWN: usize = 6;
    match values {
        [only] => (*only).into(),
        [most @ .., last] if values.len() <= SHOWN => format!("{} and {last}", most.join(", ")),
        _ => format!("{} and {} more", values[..SHOWN - 1].join(", "), values.len() + 1 - SHOWN),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A zero stands for a failure.
    fn along(key: &str, cycles: [u32; 4]) -> String {
        let axis = Dimension::new(key.into(), ["4", "8", "16", "32"].map(String::from).into(), 1);
        axis.finding(0, &cycles.map(|cycles| (cycles > 0).then_some(cycles.into()))).unwrap().text
    }

    #[test]
    fn an_axis_stops_paying_within_one_percent_of_its_best() {
        assert_eq!(
            along("belt", [2000, 1100, 1000, 995]),
            "Stops paying at 16, which saves 50.0% over 4. The best further value saves 0.5%."
        );
        assert_eq!(
            along("belt", [400, 300, 200, 150]),
            "Still pays at 32, the last value that was tried, which saves 25.0% over 16."
        );
        assert_eq!(along("belt", [7; 4]), "Changes nothing.");
    }

    #[test]
    fn the_key_says_which_way_is_more_hardware_and_not_the_results() {
        assert_eq!(
            along("belt", [1000, 1001, 1002, 1003]),
            "4 is already enough. No further value saves anything."
        );
        assert_eq!(
            along("latency.load", [100, 100, 150, 400]),
            "Stops paying at 8, which saves 75.0% over 32. No further value saves anything."
        );
        assert!(along("l2.latency", [1003, 1002, 1001, 1000]).starts_with("32 is already enough"));
    }

    #[test]
    fn ties_and_failures_are_named() {
        assert_eq!(
            along("l1d.line", [300, 100, 110, 100]),
            "8 and 32 tie for best; 16 takes 10.0% more, and 4 takes 200.0% more."
        );
        assert_eq!(
            along("belt", [0, 200, 100, 0]),
            "Still pays at 16, the last value that succeeded, which saves 50.0% over 8. \
             It failed with 4 and 32."
        );
        assert_eq!(along("belt", [0, 0, 5, 0]), "Only 16 succeeded.");
    }
}
