//! The parts of a machine that cause stalls. None of them can change a schedule.

use super::validate::{impossible, within};
use super::{ConfigError, Machine};
use serde::{Deserialize, Serialize};
use std::ops::RangeInclusive;

const CACHE_BYTES: RangeInclusive<u32> = 16..=1 << 26;
const WAYS: RangeInclusive<u32> = 1..=256;
const LINE_BYTES: RangeInclusive<u32> = 16..=4096;
const CYCLES: RangeInclusive<u32> = 1..=100_000;
const BYTES_PER_CYCLE: RangeInclusive<u32> = 1..=4096;

/// A write-back cache that evicts the line used longest ago.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cache {
    pub bytes: u32,
    pub ways: u32,
    pub line: u32,
    /// The cycles that a load takes in all if it finds its line here.
    pub latency: u32,
}

/// It has no latency, since a hit is hidden in the pipeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CodeCache {
    pub bytes: u32,
    pub ways: u32,
    pub line: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MainMemory {
    /// The cycles that a load takes in all if no cache has its line and the memory is idle.
    pub latency: u32,
    /// Bytes per cycle.
    pub bandwidth: u32,
    /// A store that misses stalls while more lines than this wait to be transferred.
    pub queue: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Predictor {
    pub entries: u32,
    /// How many earlier outcomes select the entry, together with the block.
    pub history: u32,
    /// How many return addresses it remembers.
    pub return_stack: u32,
    /// The cycles that a wrong prediction costs.
    pub penalty: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spiller {
    /// How much of the callers' belts and scratchpads it holds.
    pub bytes: u32,
    /// Bytes per cycle to or from memory.
    pub bandwidth: u32,
}

/// What a machine file gets for a part that it leaves out. Stored files rely on these values.
pub(super) mod default {
    use super::*;

    pub fn l1d() -> Cache {
        Cache { bytes: 32768, ways: 8, line: 64, latency: 3 }
    }

    pub fn l1i() -> CodeCache {
        CodeCache { bytes: 32768, ways: 8, line: 64 }
    }

    pub fn l2() -> Option<Cache> {
        Some(Cache { bytes: 524288, ways: 8, line: 64, latency: 12 })
    }

    pub fn memory() -> MainMemory {
        MainMemory { latency: 100, bandwidth: 16, queue: 16 }
    }

    pub fn predictor() -> Predictor {
        Predictor { entries: 8192, history: 4, return_stack: 32, penalty: 5 }
    }

    pub fn spiller() -> Spiller {
        Spiller { bytes: 8192, bandwidth: 32 }
    }
}

impl Predictor {
    pub const MAX_HISTORY: u32 = 16;
}

impl From<CodeCache> for Cache {
    fn from(CodeCache { bytes, ways, line }: CodeCache) -> Cache {
        Cache { bytes, ways, line, latency: 1 }
    }
}

impl Cache {
    fn validate(&self, key: &str) -> Result<(), ConfigError> {
        let Cache { bytes, ways, line, latency } = *self;
        within(&format!("{key}.bytes"), bytes, CACHE_BYTES)?;
        within(&format!("{key}.ways"), ways, WAYS)?;
        within(&format!("{key}.line"), line, LINE_BYTES)?;
        within(&format!("{key}.latency"), latency, CYCLES)?;
        if !line.is_power_of_two() {
            return impossible(format!("`{key}.line` is {line}, but must be a power of two"));
        }
        if !bytes.is_multiple_of(ways * line) {
            return impossible(format!(
                "`{key}.bytes` is {bytes}, but must be a multiple of `{key}.ways` times `{key}.line`, {}",
                ways * line
            ));
        }
        Ok(())
    }
}

impl Machine {
    /// The same machine with the default caches, memory, predictor and spiller. Two machines that
    /// are equal in this form run the same code, so it need be specialized only once.
    pub fn without_timing(&self) -> Machine {
        Machine {
            l1d: default::l1d(),
            l1i: default::l1i(),
            l2: default::l2(),
            memory: default::memory(),
            predictor: default::predictor(),
            spiller: default::spiller(),
            ..self.clone()
        }
    }

    pub(super) fn validate_timing(&self) -> Result<(), ConfigError> {
        let Machine { memory, predictor, spiller, .. } = self;
        self.l1d.validate("l1d")?;
        Cache::from(self.l1i).validate("l1i")?;
        self.l2.iter().try_for_each(|l2| l2.validate("l2"))?;
        [
            ("memory.latency", memory.latency, CYCLES),
            ("memory.bandwidth", memory.bandwidth, BYTES_PER_CYCLE),
            ("memory.queue", memory.queue, 1..=1 << 20),
            ("predictor.entries", predictor.entries, 1..=1 << 24),
            ("predictor.history", predictor.history, 0..=Predictor::MAX_HISTORY),
            ("predictor.return_stack", predictor.return_stack, 0..=1 << 20),
            ("predictor.penalty", predictor.penalty, 0..=*CYCLES.end()),
            ("spiller.bytes", spiller.bytes, 0..=1 << 30),
            ("spiller.bandwidth", spiller.bandwidth, BYTES_PER_CYCLE),
        ]
        .into_iter()
        .try_for_each(|(key, value, range)| within(key, value, range))
    }
}
