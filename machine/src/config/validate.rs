//! Which machines are possible.

use super::{Cache, ConfigError, Machine, Predictor};
use std::ops::RangeInclusive;

const MAX_CYCLES: i64 = 100_000;

/// The range of every number. `*` stands for any part or any field, and the first match counts.
const RANGES: &[(&str, RangeInclusive<i64>)] = &[
    ("belt", 4..=256),
    ("registers", 4..=256),
    ("width", 1..=4096),
    ("window", 1..=4096),
    ("core.*", 1..=4096),
    ("slots.*", 1..=32),
    ("latency.*", 1..=255),
    ("immediates.*", i32::MIN as i64..=i32::MAX as i64),
    ("scratchpad.bytes", 0..=1 << 24),
    ("retire_stations", 1..=1024),
    ("memory.queue", 1..=1 << 20),
    ("predictor.entries", 1..=1 << 24),
    ("predictor.history", 0..=Predictor::MAX_HISTORY as i64),
    ("predictor.return_stack", 0..=1 << 20),
    ("predictor.penalty", 0..=MAX_CYCLES),
    ("spiller.bytes", 0..=1 << 30),
    ("*.bytes", 16..=1 << 26),
    ("*.ways", 1..=256),
    ("clock.mhz", 1..=1_000_000),
    ("*.line", 16..=4096),
    ("*.latency", 1..=MAX_CYCLES),
    ("*.bandwidth", 1..=4096),
];

impl Machine {
    /// Refuses a machine that cannot exist, or that is past the limits of the tools.
    pub fn validate(&self) -> Result<(), ConfigError> {
        self.check().map_err(ConfigError::Impossible)
    }

    fn check(&self) -> Result<(), String> {
        if self.belt.is_some() == self.registers.is_some() {
            return Err("it needs exactly one of `belt` and `registers`".into());
        }
        self.numbers().try_for_each(|(key, value)| check_range(&key, value))?;
        self.check_dynamic()?;
        let (min, max) = (self.immediates.min, self.immediates.max);
        if min > max {
            return Err(format!("`immediates.min` is {min}, above `immediates.max`, {max}"));
        }
        check_cache("l1d", self.l1d)?;
        check_cache("l1i", self.l1i.into())?;
        self.l2.map_or(Ok(()), |l2| check_cache("l2", l2))
    }

    fn check_dynamic(&self) -> Result<(), String> {
        let parts = [self.width.is_some(), self.window.is_some(), self.core.is_some()];
        Err(match parts {
            [false, false, false] => return Ok(()),
            [_, false, _] => "`width` and `core` belong to a dynamic core, which has a `window`",
            _ if parts.contains(&false) => {
                "a machine with a `window` needs a `width` and a `core` too"
            }
            _ if self.registers.is_none_or(|count| count < 8) => {
                "a machine with a `window` needs 8 `registers` or more, and no belt"
            }
            _ if self.scratchpad.bytes > 0 => "a machine with a `window` has no scratchpad",
            _ => return Ok(()),
        }
        .into())
    }
}

fn check_range(key: &str, value: i64) -> Result<(), String> {
    let matches = |pattern: &str| match pattern.split_once('*') {
        Some((start, end)) => key.starts_with(start) && key.ends_with(end),
        None => key == pattern,
    };
    let (_, range) = RANGES.iter().find(|row| matches(row.0)).expect("every number has a range");
    if range.contains(&value) {
        return Ok(());
    }
    Err(format!("`{key}` is {value}, but must be from {} to {}", range.start(), range.end()))
}

fn check_cache(key: &str, Cache { bytes, ways, line, .. }: Cache) -> Result<(), String> {
    if !line.is_power_of_two() {
        return Err(format!("`{key}.line` is {line}, but must be a power of two"));
    }
    let set = ways * line;
    if !bytes.is_multiple_of(set) {
        return Err(format!(
            "`{key}.bytes` is {bytes}, but must be a multiple of `{key}.ways` times `{key}.line`, {set}"
        ));
    }
    Ok(())
}
