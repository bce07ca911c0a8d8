//! The parts of a machine that cause stalls. None of them can change a schedule.

use super::{Core, Machine};
use serde::{Deserialize, Serialize};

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

/// It changes no count, and only turns cycles into the time that a program reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Clock {
    pub mhz: u32,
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

    pub fn clock() -> Clock {
        Clock { mhz: 1000 }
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

impl Machine {
    /// The same machine with the default caches, memory, predictor, spiller and clock. Two machines that
    /// are equal in this form run the same code, so it need be specialized only once.
    pub fn without_timing(&self) -> Machine {
        Machine {
            l1d: default::l1d(),
            l1i: default::l1i(),
            l2: default::l2(),
            memory: default::memory(),
            predictor: default::predictor(),
            spiller: default::spiller(),
            clock: default::clock(),
            // A dynamic core's sizes change no code.
            width: self.width.map(|_| 1),
            window: self.window.map(|_| 1),
            core: self.core.map(|core| Core { load_queue: 1, store_queue: 1, misses: 1, ..core }),
            ..self.clone()
        }
    }
}
