//! The dimensions of a study, and where each stops paying.

use crate::Results;
use crate::results::{Means, enough};
use serde::Serialize;

/// An axis, or the list of machines.
#[derive(Serialize)]
pub struct Dimension {
    key: String,
    values: Vec<String>,
    /// How far apart the variants of two neighbouring values are.
    stride: usize,
    /// Indices into `values`, sorted by size if all are numbers.
    order: Vec<usize>,
    /// With the other dimensions as in the best variant.
    finding: Option<String>,
}

/// One value of a dimension, and the mean cycles there.
type Step<'a> = (&'a str, f64);

pub fn dimensions(results: &Results, means: &Means) -> Vec<Dimension> {
    let best = means.fastest();
    let cycles = |variant| means.covers(variant).then(|| means.cycles(variant));
    let per_machine = results.axes.iter().map(|axis| axis.values.len()).product();
    let machines = results.variants.iter().step_by(per_machine).map(|v| v.machine.clone());
    let axes = results.axes.iter().map(|axis| (axis.key.clone(), axis.values.clone()));
    let mut stride = results.variants.len();
    let dimension = |(key, values): (String, Vec<String>)| {
        stride /= values.len();
        let numbers: Option<Vec<i64>> = values.iter().map(|value| value.parse().ok()).collect();
        let mut order: Vec<_> = (0..values.len()).collect();
        order.sort_by_key(|&index| numbers.as_ref().map(|numbers| numbers[index]));
        let finding = best.and_then(|best| {
            let first = best - best / stride % values.len() * stride;
            let step = |&index: &usize| Some((&*values[index], cycles(first + index * stride)?));
            finding(order.iter().filter_map(step).collect(), numbers.is_some())
        });
        Dimension { key, values, stride, order, finding }
    };
    [("machine".into(), machines.collect())].into_iter().chain(axes).map(dimension).collect()
}

fn finding(mut steps: Vec<Step>, numeric: bool) -> Option<String> {
    let [(_, first), .., (_, last)] = steps[..] else { return None };
    if steps.iter().all(|step| step.1 == first) {
        return Some("Changes nothing.".into());
    }
    if !numeric {
        return Some(ranking(steps));
    }
    // On an axis such as a latency, less is more.
    if last > first {
        steps.reverse();
    }
    Some(knee(&steps))
}

fn ranking(mut steps: Vec<Step>) -> String {
    steps.sort_by(|a, b| a.1.total_cmp(&b.1));
    let (name, best) = steps[0];
    let more = |(name, cycles): Step| match cycles / best - 1.0 {
        ..0.001 => format!("{name} is within 0.1% of it"),
        excess => format!("{name} takes {} more", share(excess)),
    };
    match steps[1..] {
        [next, .., worst] => format!("{name} is best; {}, and {}.", more(next), more(worst)),
        _ => format!("{name} is best; {}.", more(steps[1])),
    }
}

fn knee(steps: &[Step]) -> String {
    let least = steps.iter().map(|step| step.1).fold(f64::INFINITY, f64::min);
    let cycles: Vec<_> = steps.iter().map(|step| step.1).collect();
    let index = enough(&cycles).expect("there are steps");
    let (value, cycles) = steps[index];
    let saving = |from: f64, to: f64| share(1.0 - to / from);
    let rest = match cycles == least {
        true => "No further value saves anything".into(),
        false => format!("Going further saves at most {}", saving(cycles, least)),
    };
    if index == 0 {
        format!("{value} is already enough. {rest}.")
    } else if index + 1 == steps.len() {
        let (before, slower) = steps[index - 1];
        let saved = saving(slower, cycles);
        format!("Still pays at {value}, the last value tried, which saves {saved} over {before}.")
    } else {
        let (first, slowest) = steps[0];
        let saved = saving(slowest, cycles);
        format!("Stops paying at {value}, which saves {saved} over {first}. {rest}.")
    }
}

fn share(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn along(cycles: &[f64]) -> String {
        finding(["4", "8", "16", "32"].into_iter().zip(cycles.to_vec()).collect(), true).unwrap()
    }

    #[test]
    fn an_axis_stops_paying_within_one_percent_of_its_best() {
        assert_eq!(
            along(&[2000.0, 1100.0, 1000.0, 995.0]),
            "Stops paying at 16, which saves 50.0% over 4. Going further saves at most 0.5%."
        );
        assert_eq!(
            along(&[400.0, 300.0, 200.0, 150.0]),
            "Still pays at 32, the last value tried, which saves 25.0% over 16."
        );
        assert!(along(&[1005.0, 1000.0, 1000.0]).starts_with("4 is already enough."));
        assert_eq!(along(&[7.0, 7.0]), "Changes nothing.");
    }

    #[test]
    fn a_latency_pays_as_it_falls() {
        assert_eq!(
            along(&[100.0, 100.0, 150.0, 400.0]),
            "Stops paying at 8, which saves 75.0% over 32. No further value saves anything."
        );
    }

    #[test]
    fn names_are_ranked() {
        let steps = vec![("tin", 300.0), ("silver", 110.0), ("gold", 100.0)];
        assert_eq!(
            finding(steps, false).unwrap(),
            "gold is best; silver takes 10.0% more, and tin takes 200.0% more."
        );
    }
}
