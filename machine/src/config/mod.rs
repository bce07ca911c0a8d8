//! A machine's configuration.

mod dynamic;
mod file;
mod keys;
mod timing;
mod validate;

pub use dynamic::{Core, Dynamic, IssueOrder};
pub use file::FileVersion;
pub use keys::Direction;
pub use timing::{Cache, Clock, CodeCache, MainMemory, Predictor, Spiller};

use crate::ops::{Convention, Rules};
use crate::ops::{Limit, Slot, Unit};
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

/// Why a machine could not be read, changed or used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ConfigError {
    #[error("line {line}, column {column}: {message}")]
    Syntax { line: usize, column: usize, message: String },
    #[error("a machine has no field `{key}`{hint}")]
    UnknownKey { key: String, hint: String },
    #[error("`{key}` cannot be `{value}`: {reason}")]
    BadValue { key: String, value: String, reason: String },
    #[error("`{key}` cannot be set, since the machine has no `{part}`")]
    AbsentPart { key: String, part: String },
    #[error("impossible machine: {0}")]
    Impossible(String),
}

/// One member of the family. It has either a `belt` or `registers`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Machine {
    #[serde(default)]
    pub version: FileVersion,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub belt: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub registers: Option<u32>,
    #[serde(default)]
    pub allocator: Allocator,
    /// How many operations a dynamic core dispatches and commits in a cycle.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub width: Option<u32>,
    /// How many it holds between the two. A machine that has this issues dynamically.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub window: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub core: Option<Core>,
    pub slots: Slots,
    pub latency: Latency,
    pub immediates: Immediates,
    pub scratchpad: Scratchpad,
    /// How many loads one frame may have in flight.
    pub retire_stations: u32,
    #[serde(default = "timing::default::l1d")]
    pub l1d: Cache,
    #[serde(default = "timing::default::l1i")]
    pub l1i: CodeCache,
    #[serde(default = "timing::default::l2")]
    pub l2: Option<Cache>,
    #[serde(default = "timing::default::memory")]
    pub memory: MainMemory,
    #[serde(default = "timing::default::predictor")]
    pub predictor: Predictor,
    #[serde(default = "timing::default::spiller")]
    pub spiller: Spiller,
    #[serde(default = "timing::default::clock")]
    pub clock: Clock,
}

/// Where operands live.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperandStore {
    Belt(u32),
    Registers(u32),
}

/// How a register machine's registers are assigned.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Display, EnumString, Serialize, Deserialize,
)]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
// As a string, since RON's identifiers have no hyphens.
#[serde(into = "String", try_from = "String")]
pub enum Allocator {
    ReverseScan,
    #[default]
    SsaColor,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Slots {
    pub reader: u32,
    pub exu: u32,
    pub flow: u32,
    pub pick: u32,
    pub writer: u32,
    /// At most this many exu slots multiply, divide or do floating point.
    pub multiply: u32,
    /// At most this many flow slots reach memory.
    pub memory: u32,
    /// At most this many flow slots branch, call or return.
    pub control: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Latency {
    pub alu: u32,
    pub shift: u32,
    pub multiply: u32,
    pub divide: u32,
    pub float: u32,
    /// Floating-point division and square root.
    pub float_divide: u32,
    /// The shortest delay that a load may name.
    pub load: u32,
    /// A fill from the scratchpad comes this many instructions after its spill at the earliest.
    pub spill: u32,
}

/// The range of an arithmetic operation's immediate operand.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Immediates {
    pub min: i32,
    pub max: i32,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scratchpad {
    pub bytes: u32,
}

impl Machine {
    pub fn operand_store(&self) -> OperandStore {
        match self.registers {
            Some(registers) => OperandStore::Registers(registers),
            None => OperandStore::Belt(self.belt.unwrap_or(0)),
        }
    }

    /// The length of the belt, or the number of registers.
    pub fn operands(&self) -> usize {
        self.registers.or(self.belt).unwrap_or(0) as usize
    }

    pub fn rules(&self) -> Rules {
        if self.is_dynamic() { Rules::SEQUENTIAL } else { Rules::MILL }
    }

    pub fn convention(&self) -> Convention {
        if self.is_dynamic() {
            Convention::of_registers(self.operands())
        } else {
            Convention::of_frames(self.riders())
        }
    }

    /// How many of a branch's arguments ride the belt.
    pub fn riders(&self) -> usize {
        self.operands().saturating_sub(1)
    }
}

impl From<Allocator> for String {
    fn from(allocator: Allocator) -> String {
        allocator.to_string()
    }
}

impl TryFrom<String> for Allocator {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Allocator, Self::Error> {
        name.parse().map_err(|_| "the allocators are `reverse-scan` and `ssa-color`")
    }
}

impl Slots {
    pub fn count(&self, slot: Slot) -> u32 {
        match slot {
            Slot::Reader => self.reader,
            Slot::Exu => self.exu,
            Slot::Flow => self.flow,
            Slot::Pick => self.pick,
            Slot::Writer => self.writer,
        }
    }

    pub fn at_most(&self, limit: Limit) -> u32 {
        match limit {
            Limit::Multiply => self.multiply.min(self.exu),
            Limit::Memory => self.memory.min(self.flow),
            Limit::Control => self.control.min(self.flow),
        }
    }
}

impl Latency {
    pub fn of(&self, unit: Unit) -> u32 {
        match unit {
            Unit::Alu => self.alu,
            Unit::Shift => self.shift,
            Unit::Multiply => self.multiply,
            Unit::Divide => self.divide,
            Unit::Float => self.float,
            Unit::FloatDivide => self.float_divide,
        }
    }
}

impl Immediates {
    pub fn holds(&self, value: i64) -> bool {
        (i64::from(self.min)..=i64::from(self.max)).contains(&value)
    }
}
