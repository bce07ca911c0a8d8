//! How far a count may move before a check fails.

use anyhow::{Context, Error, Result, bail, ensure};
use beltsim_machine::text::{Scale, did_you_mean, parse_number};
use std::str::FromStr;

/// By default every count must be exactly as it was.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    /// The only metrics that can fail the check. With none, all can.
    pub metrics: Vec<String>,
    pub tolerances: Vec<Tolerance>,
    /// A count may fall by any amount.
    pub accept_improvements: bool,
}

/// `[METRIC=]AMOUNT[%]`.
#[derive(Clone, Debug)]
pub struct Tolerance {
    metric: Option<String>,
    amount: f64,
    percent: bool,
}

/// One or more, parted by commas.
#[derive(Clone, Debug)]
pub struct Tolerances(pub Vec<Tolerance>);

impl FromStr for Tolerances {
    type Err = Error;

    fn from_str(text: &str) -> Result<Tolerances> {
        let is_decimal = |c: &[u8]| !b"%".contains(&c[0]) && c[1] == b',' && c[2].is_ascii_digit();
        ensure!(
            !text.starts_with(',') && !text.as_bytes().windows(3).any(is_decimal),
            "a comma parts tolerances, so write a fraction as 0.5 and a thousand as 1000"
        );
        text.split(',').map(str::parse).collect::<Result<_>>().map(Tolerances)
    }
}

impl FromStr for Tolerance {
    type Err = Error;

    fn from_str(text: &str) -> Result<Tolerance> {
        let text = text.to_lowercase();
        let (metric, amount) = text.split_once('=').map_or((None, &*text), |(m, a)| (Some(m), a));
        let number = amount.trim().trim_end_matches('%').trim();
        let whole = parse_number(number, Scale::Decimal).map(|whole| whole as f64);
        let number = whole.or(number.parse().ok());
        Ok(Tolerance {
            metric: metric.map(|metric| metric.trim().to_owned()),
            amount: number
                .filter(|number| number.is_finite() && *number >= 0.0)
                .context("expected [METRIC=]AMOUNT[%], as in 1%, cycles=0.5% or spills=10")?,
            percent: amount.contains('%'),
        })
    }
}

/// A name stands for itself and for its parts, as `stalls` does for each cause.
fn covers(name: &str, metric: &str) -> bool {
    metric.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

impl Rules {
    /// A misspelt metric would leave the check unable to fail.
    pub fn validate(&self, known: &[String]) -> Result<()> {
        let tolerated = self.tolerances.iter().filter_map(|tolerance| tolerance.metric.as_ref());
        for name in self.metrics.iter().chain(tolerated) {
            if !known.iter().any(|metric| covers(name, metric)) {
                bail!("there is no metric `{name}`{}", did_you_mean(name, known));
            }
        }
        for (index, Tolerance { metric, .. }) in self.tolerances.iter().enumerate() {
            let name = metric.as_ref().map_or("every metric".into(), |name| format!("`{name}`"));
            let is_repeated = self.tolerances[..index].iter().any(|other| other.metric == *metric);
            ensure!(!is_repeated, "there are two tolerances for {name}");
            let is_checked = |metric: &String| {
                self.metrics.iter().any(|name| covers(name, metric) || covers(metric, name))
            };
            ensure!(
                self.metrics.is_empty() || metric.as_ref().is_none_or(is_checked),
                "{name} has a tolerance, but --metric leaves it unchecked"
            );
        }
        Ok(())
    }

    pub fn are_exact(&self) -> bool {
        self.metrics.is_empty() && self.tolerances.is_empty() && !self.accept_improvements
    }

    pub fn allow(&self, metric: &str, before: u64, now: u64) -> bool {
        let checked = self.metrics.is_empty() || self.metrics.iter().any(|m| covers(m, metric));
        let applies = |t: &&Tolerance| t.metric.as_ref().is_none_or(|name| covers(name, metric));
        let specific = |t: &&Tolerance| t.metric.as_ref().map(String::len);
        let slack =
            self.tolerances.iter().filter(applies).max_by_key(specific).map_or(0.0, |t| {
                if t.percent { before as f64 * t.amount / 100.0 } else { t.amount }
            });
        !checked
            || (self.accept_improvements && now < before)
            || before.abs_diff(now) as f64 <= slack
    }
}

#[test]
fn the_most_particular_tolerance_applies() {
    let tolerances = ["stalls.fetch=3", "stalls=50%", "1%"].map(|text| text.parse().unwrap());
    let rules = Rules { tolerances: tolerances.into(), ..Default::default() };
    assert!(rules.allow("cycles", 1000, 1010) && rules.allow("cycles", 1000, 990));
    assert!(!rules.allow("cycles", 1000, 1011) && !rules.allow("cycles", 1000, 989));
    assert!(rules.allow("stalls.load", 100, 150) && !rules.allow("stalls.load", 0, 1));
    assert!(rules.allow("stalls.fetch", 100, 103) && !rules.allow("stalls.fetch", 100, 104));
}
