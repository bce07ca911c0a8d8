//! `KEY=VALUE` and `KEY=V1,V2,...`, as the command line and studies write them.

use super::MAX_POINTS;
use anyhow::{Context, Error, Result, bail, ensure};
use beltsim_machine::text::{Scale, parse_number};
use serde::{Deserialize, Serialize};
use std::collections::HashSet;
use std::fmt;
use std::str::FromStr;

/// A value for a field of the machine or an option of the specializer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Setting {
    pub key: String,
    pub value: String,
}

/// The values that one key takes in a sweep.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Axis {
    pub key: String,
    /// In the order given, with ranges written out and repeats dropped.
    pub values: Vec<String>,
}

impl FromStr for Setting {
    type Err = Error;

    fn from_str(text: &str) -> Result<Setting> {
        let (key, value) = text.split_once('=').unwrap_or_default();
        let (key, value) = (key.trim().to_lowercase(), value.trim().to_lowercase());
        ensure!(!key.is_empty() && !value.is_empty(), "expected KEY=VALUE, as in belt=16");
        Ok(Setting { key, value })
    }
}

impl FromStr for Axis {
    type Err = Error;

    fn from_str(text: &str) -> Result<Axis> {
        let Ok(Setting { key, value }) = text.parse() else {
            bail!("expected KEY=V1,V2,..., as in belt=8,16 or belt=8..32:4");
        };
        let mut values = Vec::new();
        for item in value.split(',').map(str::trim).filter(|item| !item.is_empty()) {
            match item.contains("..") {
                true => values.extend(range(item)?.iter().map(i128::to_string)),
                false => values.push(plain(item)?),
            }
            ensure!(values.len() <= MAX_POINTS, "{key} has more than {MAX_POINTS} values");
        }
        ensure!(!values.is_empty(), "{key} has no values");
        let mut seen = HashSet::new();
        values.retain(|value| seen.insert(value.clone()));
        Ok(Axis { key, values })
    }
}

/// A number in its digits, so that results have one spelling of it.
fn plain(value: &str) -> Result<String> {
    let is_thousands = value.len() == 3 && value.starts_with('0') && value.parse::<u32>().is_ok();
    ensure!(!is_thousands, "a comma parts the values of an axis, so write 1_000 and not 1,000");
    Ok(parse_number(value, Scale::Binary).map_or_else(|| value.into(), |number| number.to_string()))
}

/// `FIRST..LAST`, which includes `LAST`, then `:STEP` or `:xFACTOR`.
fn range(text: &str) -> Result<Vec<i128>> {
    let malformed = || format!("`{text}` is not a range such as 8..32, 8..32:4 or 8..256:x2");
    let number = |part: &str| parse_number(part, Scale::Binary).with_context(malformed);
    let (ends, step) = text.split_once(':').unwrap_or((text, "1"));
    let (first, last) = ends.split_once("..").with_context(malformed)?;
    let (first, last) = (number(first)?, number(last.trim_start_matches('='))?);
    let (factor, step) = match step.trim().strip_prefix(['x', '*']) {
        Some(factor) => (number(factor)?, 0),
        None => (1, number(step)?),
    };
    let next = |value: &i128| value.checked_mul(factor)?.checked_add(step);
    let rises = factor > 0 && next(&first).is_none_or(|second| second > first);
    ensure!(first <= last && rises, "the range `{text}` does not rise");
    let values = std::iter::successors(Some(first), next).take_while(|&value| value <= last);
    Ok(values.take(MAX_POINTS + 1).collect())
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}={}", self.key, self.value)
    }
}

impl fmt::Display for Axis {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}={}", self.key, self.values.join(","))
    }
}

stored_as_text!(Setting);
stored_as_text!(Axis);

#[cfg(test)]
mod tests {
    use super::*;

    fn values(text: &str) -> String {
        text.parse::<Axis>().unwrap().values.join(" ")
    }

    #[test]
    fn ranges_include_their_end_and_mix_with_lists() {
        assert_eq!(values("belt=4..7"), "4 5 6 7");
        assert_eq!(values("belt=8..=20:4"), "8 12 16 20");
        assert_eq!(values("belt=8..100:x2"), "8 16 32 64");
        assert_eq!(values(" Belt = 32, 8..10, 9,"), "32 8 9 10");
        assert_eq!(values("immediates.min=-2..0"), "-2 -1 0");
        assert_eq!(values("l1d.bytes=4K..16KiB:x2,0x4000,1e6"), "4096 8192 16384 1000000");
    }

    #[test]
    fn ranges_that_never_end_are_refused() {
        for values in
            ["8..4", "0..8:x2", "1..8:x1", "1..8:0", "1..8:-1", "1..99999999999", "1..", "1,000"]
        {
            assert!(format!("belt={values}").parse::<Axis>().is_err(), "{values}");
        }
    }
}
