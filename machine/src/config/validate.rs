//! Which machines are possible.

use super::{ConfigError, Machine};
use crate::ops::Slot;
use std::ops::RangeInclusive;
use strum::IntoEnumIterator;

const OPERANDS: RangeInclusive<u32> = 4..=256;
const SLOTS: RangeInclusive<u32> = 1..=32;
const LATENCY: RangeInclusive<u32> = 1..=255;
const SCRATCHPAD_BYTES: RangeInclusive<u32> = 0..=1 << 24;
const RETIRE_STATIONS: RangeInclusive<u32> = 1..=1024;

impl Machine {
    /// Refuses a machine that cannot exist, or that is past the limits of the tools.
    pub fn validate(&self) -> Result<(), ConfigError> {
        match (self.belt, self.registers) {
            (Some(belt), None) => within("belt", belt, OPERANDS)?,
            (None, Some(registers)) => within("registers", registers, OPERANDS)?,
            _ => return impossible("it needs exactly one of `belt` and `registers`".into()),
        }
        let Machine { slots, latency, immediates, .. } = self;
        for slot in Slot::iter() {
            within(&format!("slots.{slot}"), slots.count(slot), SLOTS)?;
        }
        for (key, value, range) in [
            ("slots.multiply", slots.multiply, SLOTS),
            ("slots.memory", slots.memory, SLOTS),
            ("slots.control", slots.control, SLOTS),
            ("latency.alu", latency.alu, LATENCY),
            ("latency.shift", latency.shift, LATENCY),
            ("latency.multiply", latency.multiply, LATENCY),
            ("latency.divide", latency.divide, LATENCY),
            ("latency.float", latency.float, LATENCY),
            ("latency.float_divide", latency.float_divide, LATENCY),
            ("latency.load", latency.load, LATENCY),
            ("latency.spill", latency.spill, LATENCY),
            ("scratchpad.bytes", self.scratchpad.bytes, SCRATCHPAD_BYTES),
            ("retire_stations", self.retire_stations, RETIRE_STATIONS),
        ] {
            within(key, value, range)?;
        }
        if immediates.min > immediates.max {
            let (min, max) = (immediates.min, immediates.max);
            return impossible(format!("`immediates.min` is {min}, above `immediates.max`, {max}"));
        }
        self.validate_timing()
    }
}

pub(super) fn within(key: &str, value: u32, range: RangeInclusive<u32>) -> Result<(), ConfigError> {
    if range.contains(&value) {
        return Ok(());
    }
    impossible(format!("`{key}` is {value}, but must be from {} to {}", range.start(), range.end()))
}

pub(super) fn impossible(reason: String) -> Result<(), ConfigError> {
    Err(ConfigError::Impossible(reason))
}
