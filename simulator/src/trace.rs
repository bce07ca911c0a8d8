//! What the `step` engine shows to an observer: the state of the running frame after each stage.

use crate::{Location, Stalls};
use beltsim_machine::conasm::Label;
use beltsim_machine::module::FunctionId;
use beltsim_machine::ops::{Storage, Trap, Type};
use serde::Serialize;
use std::ops::{ControlFlow, Range};

/// Receives the snapshots of a window. The run stops with [`crate::Cause::TraceEnded`] if it breaks.
pub type Observer<'a> = Box<dyn FnMut(&Snapshot) -> ControlFlow<()> + 'a>;

/// The part of a run that is traced.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Window {
    /// Compared with [`Snapshot::cycle`].
    pub cycles: Range<u64>,
    /// Only this function's own instructions.
    pub function: Option<FunctionId>,
    /// Stops the run once it is past `cycles`.
    pub stop_after: bool,
}

impl Default for Window {
    fn default() -> Window {
        Window { cycles: 0..u64::MAX, function: None, stop_after: false }
    }
}

/// The phases of an instruction, and what happens between them. A stage in which nothing happens
/// is not shown, except that every instruction shows `Op`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[strum(serialize_all = "lowercase")]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    /// A function has received its arguments, which are the drops.
    Entry,
    Reader,
    /// Operations have issued, and the results that were due have dropped.
    Op,
    /// One call has read its arguments. The callee's snapshots follow, if it has code.
    Call,
    /// That call's results have dropped.
    Resume,
    Pick,
    /// The writer phase without its exits.
    Writer,
    /// The exits up to the one that is taken, if any. A branch's arguments are the drops.
    Exit,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Snapshot {
    /// The cycles before this instruction issued, counted from the start of the instance. On a
    /// dynamic core, those before the operation before it committed.
    pub cycle: u64,
    pub location: Location,
    pub stage: Stage,
    pub operations: Vec<TracedOperation>,
    /// In the order in which they dropped. A rescue drops the values that it lists again.
    pub drops: Vec<TracedValue>,
    /// The belt from `b0`, or the registers from `r0`. `None` holds nothing yet.
    pub operands: Vec<Option<TracedValue>>,
    /// In the order in which they retire.
    pub in_flight: Vec<TracedFlight>,
    /// What the scratchpad and frame memory hold, sorted.
    pub storage: Vec<(Storage, TracedValue)>,
    /// How many frames wait for this one.
    pub depth: usize,
    /// The calls that they wait at, innermost first, up to [`Snapshot::MAX_CALLERS`].
    pub callers: Vec<Location>,
    /// Since the stage before.
    pub stalls: Stalls,
    /// Whether the last of `operations` is an exit that is taken.
    pub taken: bool,
}

impl Snapshot {
    pub const MAX_CALLERS: usize = 16;
}

#[derive(Clone, Debug, PartialEq)]
pub struct TracedOperation {
    /// Its index in the instruction, as written.
    pub index: u32,
    /// The values that it read. In-flight results that a branch hands on are not among them.
    pub operands: Vec<TracedValue>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TracedValue {
    /// Serial, and wraps around. It follows the value from its issue through rescues, moves,
    /// branches, spills and fills. A call's arguments and results are new values.
    pub id: u32,
    /// `None` for an argument of the function.
    pub producer: Option<Producer>,
    pub ty: Type,
    pub content: Content,
}

/// An operation of the running function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Producer {
    pub label: Label,
    pub instruction: u32,
    pub operation: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    Bits(u64),
    NaR(Trap),
    None,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TracedFlight {
    /// The id that it will drop with.
    pub id: u32,
    pub producer: Option<Producer>,
    pub ty: Type,
    /// It drops this many instructions of its frame after the current one.
    pub due_in: u32,
}
