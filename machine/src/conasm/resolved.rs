//! A function's code with every position replaced by the value that it holds, so that a reader
//! never replays a belt. Belt and register code look alike here.

use super::{Block, Label, Operation, Pending};
use crate::ops::Type;
use cranelift_entity::{PrimaryMap, entity_impl};
use smallvec::SmallVec;

/// A value of one block. The block's parameters come first, then its arrivals, both in their
/// declared order, and then the results of its operations.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ValueId(u32);
entity_impl!(ValueId, "v");

pub type ValueIds = SmallVec<[ValueId; 4]>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ResolvedCode {
    /// For each parameter of the entry block, the index of the function's parameter that it is.
    pub arguments: Vec<usize>,
    pub blocks: PrimaryMap<Label, ResolvedBlock>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ResolvedBlock {
    pub values: PrimaryMap<ValueId, ValueInfo>,
    /// All that happens, in the order in which it takes effect. Within an instruction that is:
    /// the reader phase, the op phase's issues, its retirements, calls, picks, the writer phase
    /// without its exits, and last the exits.
    pub events: Vec<Event>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ValueInfo {
    pub ty: Type,
    pub tags: Tags,
}

/// What a value may be besides plain bits. A value computed from a tagged one can be untagged, if
/// an operation in between (a `check`, say) would have faulted; so can a label's parameter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tags {
    /// A NaR from a load.
    pub bad_address: bool,
    /// Any other NaR.
    pub bad_arithmetic: bool,
    pub none: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    Issue(Issue),
    /// Every result of the op phase retires, at a latency of 1 too, unless an exit comes first.
    Retire {
        instruction: u32,
        value: ValueId,
        pending: Pending,
    },
}

/// One operation of the block.
#[derive(Clone, Debug, PartialEq)]
pub struct Issue {
    pub instruction: u32,
    /// Its index in the instruction, as written.
    pub operation: u32,
    /// One for each of the operation's operands.
    pub operands: ValueIds,
    /// The values that it creates; those of the op phase are in flight until they retire.
    /// A rescue, a move and a branch create none, since they only rename.
    pub results: ValueIds,
    /// One for a branch, and one for each distinct target of a table.
    pub edges: Box<[Edge]>,
}

/// What a branch hands to a label.
#[derive(Clone, Debug, PartialEq)]
pub struct Edge {
    pub target: Label,
    /// One for each of the label's parameters.
    pub params: ValueIds,
    /// One value in flight for each of the label's arrivals.
    pub arrivals: ValueIds,
}

impl Tags {
    pub fn any(self) -> bool {
        self != Tags::default()
    }
}

impl Event {
    pub fn instruction(&self) -> u32 {
        let (Event::Issue(Issue { instruction, .. }) | Event::Retire { instruction, .. }) = *self;
        instruction
    }
}

impl Issue {
    pub fn operation_in<'a>(&self, block: &'a Block) -> &'a Operation {
        &block.instructions[self.instruction as usize].operations[self.operation as usize]
    }
}

impl ResolvedBlock {
    pub fn issues(&self) -> impl Iterator<Item = &Issue> {
        self.events.iter().filter_map(|event| match event {
            Event::Issue(issue) => Some(issue),
            Event::Retire { .. } => None,
        })
    }
}
