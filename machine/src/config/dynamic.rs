//! The parts of a core that issues dynamically.

use super::{Machine, Scratchpad};
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

/// With `width` and `window`, what such a core has and a static machine lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Core {
    pub issue: IssueOrder,
    /// The loads between dispatch and commit.
    pub load_queue: u32,
    /// The stores between dispatch and the cache.
    pub store_queue: u32,
    /// The lines of data that may be on their way at once.
    pub misses: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString, Serialize, Deserialize)]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
// As a string, since RON's identifiers have no hyphens.
#[serde(into = "String", try_from = "String")]
pub enum IssueOrder {
    InOrder,
    OutOfOrder,
}

/// See [`Machine::dynamic`].
#[derive(Clone, Copy, Debug)]
pub struct Dynamic {
    pub width: u32,
    pub window: u32,
    pub core: Core,
}

impl Machine {
    /// The fields that only one kind of machine uses, or the starts of their names.
    const STATIC_KEYS: &[&str] = &[
        "belt",
        "scratchpad.",
        "slots.reader",
        "slots.pick",
        "slots.writer",
        "latency.spill",
        "retire_stations",
        "spiller.",
        "memory.queue",
    ];
    const DYNAMIC_KEYS: &[&str] = &["width", "window", "core."];
    const ORACLE_WINDOW: u32 = 4096;

    /// `None` for a static machine.
    pub fn dynamic(&self) -> Option<Dynamic> {
        Some(Dynamic { width: self.width?, window: self.window?, core: self.core? })
    }

    #[inline]
    pub fn is_dynamic(&self) -> bool {
        self.window.is_some()
    }

    /// Whether the field means nothing on this kind of machine.
    pub fn ignores(&self, key: &str) -> bool {
        let foreign = if self.is_dynamic() { Machine::STATIC_KEYS } else { Machine::DYNAMIC_KEYS };
        foreign.iter().any(|start| key.starts_with(start))
    }

    /// After `window` has been set or removed: adds or removes what goes with it.
    pub(super) fn follow_window(&mut self) {
        if !self.is_dynamic() {
            (self.width, self.core) = (None, None);
        } else if self.core.is_none() {
            let usual = Machine::preset("ooo").expect("ooo is a preset");
            (self.width, self.core) = (self.width.or(usual.width), usual.core);
            self.scratchpad = Scratchpad { bytes: 0 };
        }
    }

    /// A core with this machine's slots and latencies, which nothing else limits. Its code is the
    /// same whatever this machine is.
    pub fn oracle(&self) -> Machine {
        let (usual, most) =
            (Machine::preset("ooo").expect("ooo is a preset"), Machine::ORACLE_WINDOW);
        let core = Core {
            issue: IssueOrder::OutOfOrder,
            load_queue: most,
            store_queue: most,
            misses: most,
        };
        let mut oracle = Machine {
            width: Some(most),
            window: Some(most),
            core: Some(core),
            registers: Some(64),
            ..usual
        };
        (oracle.slots, oracle.latency) = (self.slots.clone(), self.latency.clone());
        if self.is_dynamic() {
            oracle.slots.pick = self.slots.exu;
        }
        oracle
    }
}

impl From<IssueOrder> for String {
    fn from(order: IssueOrder) -> String {
        order.to_string()
    }
}

impl TryFrom<String> for IssueOrder {
    type Error = &'static str;

    fn try_from(name: String) -> Result<IssueOrder, Self::Error> {
        name.parse().map_err(|_| "a core issues `in-order` or `out-of-order`")
    }
}
