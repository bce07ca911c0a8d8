//! The instruction under construction, as the belt sees it: what it reads and drops, and when.

use crate::ssa::{Value, Values};
use beltsim_machine::conasm::Reason;
use beltsim_machine::ops::{Action, Phase};

/// Orders the reads and drops of one instruction. A read sees the drops of lower rank.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank(Phase, u32);

impl Rank {
    pub const WRITER: Rank = Rank(Phase::Writer, 0);

    pub fn drop(phase: Phase, order: u32) -> Rank {
        Rank(phase, order + 1)
    }

    /// Only calls see the earlier drops of their own phase.
    pub fn read(phase: Phase, order: u32) -> Rank {
        Rank(phase, if phase == Phase::Call { order } else { 0 })
    }

    pub fn fetch(index: usize) -> Rank {
        Rank(Phase::Reader, u32::MAX / 2 + index as u32)
    }

    pub fn phase(self) -> Phase {
        self.0
    }

    /// The first read that sees this drop. Drops that share it happen at the same moment.
    pub fn moment(self) -> Rank {
        match self.0 {
            Phase::Reader => Rank(Phase::Op, 0),
            Phase::Op => Rank(Phase::Call, 0),
            Phase::Call => self,
            Phase::Pick | Phase::Writer => Rank::WRITER,
        }
    }

    pub fn sees(self, drop: Rank) -> bool {
        drop <= self
    }
}

#[derive(Clone, Copy)]
pub struct Read {
    pub value: Value,
    pub rank: Rank,
    /// It is in reach for as long as the instruction has fewer drops than this.
    pub margin: usize,
}

/// A fill or a constant of the reader phase. It also has its drop.
pub struct Fetch {
    pub value: Value,
    pub action: Action,
    /// A fill has none if its spill is yet to be written.
    pub reason: Option<Reason>,
}

impl Fetch {
    /// Whether it fills on the promise of a spill that closing will write.
    pub fn awaits_spill(&self) -> bool {
        matches!(self.action, Action::Fill { .. }) && self.reason.is_none()
    }
}

#[derive(Default)]
pub struct Draft {
    pub reads: Vec<Read>,
    pub drops: Vec<(Value, Rank)>,
    /// How many results are bound to drop in later instructions.
    pub coming: usize,
    /// It has a side exit.
    pub forks: bool,
    pub fetches: Vec<Fetch>,
    /// How many values that are wanted soon it pushes off.
    pub harm: usize,
    /// Values that it lets go of, however soon they are wanted.
    pub unwanted: Vec<Value>,
    /// Values that it keeps for a spill, though no operation wants them.
    pub awaited: Values,
}

/// A state of the draft to go back to.
#[derive(Clone, Copy)]
pub struct Mark {
    pub reads: usize,
    pub drops: usize,
    pub fetches: usize,
    pub coming: usize,
}

impl Draft {
    pub fn new() -> Draft {
        Draft { reads: Vec::with_capacity(32), drops: Vec::with_capacity(16), ..Draft::default() }
    }

    pub fn mark(&self) -> Mark {
        Mark {
            reads: self.reads.len(),
            drops: self.drops.len(),
            fetches: self.fetches.len(),
            coming: self.coming,
        }
    }

    /// The rank of the value's drop, if the read sees one.
    pub fn drop_seen_by(&self, value: Value, read: Rank) -> Option<Rank> {
        self.drops
            .iter()
            .find(|&&(dropped, drop)| dropped == value && read.sees(drop))
            .map(|drop| drop.1)
    }

    pub fn awaits_spill(&self, value: Value) -> bool {
        self.fetches.iter().any(|fetch| fetch.value == value && fetch.awaits_spill())
    }

    pub fn touches(&self, value: Value) -> bool {
        self.reads.iter().any(|read| read.value == value) || self.has_drop(value)
    }

    pub fn has_drop(&self, value: Value) -> bool {
        self.drops.iter().any(|&(dropped, _)| dropped == value)
    }
}
