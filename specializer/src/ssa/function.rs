//! The structure of a function in SSA.

use crate::table::table;
use beltsim_machine::conasm::Origin;
use beltsim_machine::ops::{Action, Trap, Type};
use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use smallvec::SmallVec;

pub type Program = beltsim_machine::module::Module<Function>;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(u32);
entity_impl!(Value, "%");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BlockId(u32);
entity_impl!(BlockId, "$");

pub type Values = SmallVec<[Value; 4]>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Function {
    pub blocks: PrimaryMap<BlockId, Block>,
    pub types: PrimaryMap<Value, Type>,
    /// Whether `opt::optimize` has done its work, so that it leaves the function alone.
    pub optimized: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Block {
    pub params: Vec<Value>,
    pub insts: Vec<Inst>,
    pub exit: Exit,
    pub exit_origin: Option<Origin>,
}

/// An instruction. Its action names no label, and is no rescue or move. Until selection, none names
/// storage and a call has all its arguments and results. Selection leaves it those that ride the
/// belt, and adds spills and fills for the others.
#[derive(Clone, Debug, PartialEq)]
pub struct Inst {
    pub action: Action,
    pub args: Values,
    pub results: Values,
    pub origin: Option<Origin>,
    pub stream: Option<Stream>,
}

/// On the accesses of a loop that is entered only after a run-time test. A store overlaps no
/// access of the same test and another group that is fewer than `WINDOW` iterations away.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stream {
    pub test: u16,
    pub group: u8,
    /// Whether that holds however far away it is, and the access is known to be in bounds.
    pub is_whole: bool,
}

impl Stream {
    pub const WINDOW: u32 = 8;
}

#[derive(Clone, Debug, PartialEq)]
pub enum Exit {
    Jump(Edge),
    /// To the first edge if the condition is not zero, else to the second.
    Branch {
        condition: Value,
        edges: [Edge; 2],
    },
    /// To `edges[cases[index]]`, with the last case for every index past the others.
    Table {
        index: Value,
        cases: Vec<u32>,
        edges: Vec<Edge>,
    },
    Return(Values),
    Fault(Trap),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Edge {
    pub target: BlockId,
    pub args: Values,
    /// The chance that the block is left this way. A block's edges add up to 1.
    pub likelihood: f32,
}

impl Function {
    /// The entry block. Its parameters are the function's, and no edge leads to it.
    pub fn entry(&self) -> BlockId {
        BlockId::from_u32(0)
    }

    pub fn value_table<V: Clone + Default>(&self) -> SecondaryMap<Value, V> {
        table(self.types.len())
    }

    pub fn block_table<V: Clone + Default>(&self) -> SecondaryMap<BlockId, V> {
        table(self.blocks.len())
    }
}

impl Exit {
    pub fn edges(&self) -> &[Edge] {
        match self {
            Exit::Jump(edge) => std::slice::from_ref(edge),
            Exit::Branch { edges, .. } => edges,
            Exit::Table { edges, .. } => edges,
            Exit::Return(_) | Exit::Fault(_) => &[],
        }
    }

    pub fn edges_mut(&mut self) -> &mut [Edge] {
        match self {
            Exit::Jump(edge) => std::slice::from_mut(edge),
            Exit::Branch { edges, .. } => edges,
            Exit::Table { edges, .. } => edges,
            Exit::Return(_) | Exit::Fault(_) => &mut [],
        }
    }

    /// The index of the likeliest edge, or of the first of those.
    pub fn likeliest(&self) -> Option<usize> {
        let edges = self.edges().iter().enumerate().rev();
        edges.max_by(|a, b| a.1.likelihood.total_cmp(&b.1.likelihood)).map(|(index, _)| index)
    }

    /// The values that it reads, apart from the arguments of its edges.
    pub fn operands(&self) -> &[Value] {
        match self {
            Exit::Branch { condition: value, .. } | Exit::Table { index: value, .. } => {
                std::slice::from_ref(value)
            }
            Exit::Return(values) => values,
            Exit::Jump(_) | Exit::Fault(_) => &[],
        }
    }

    pub fn operands_mut(&mut self) -> &mut [Value] {
        match self {
            Exit::Branch { condition: value, .. } | Exit::Table { index: value, .. } => {
                std::slice::from_mut(value)
            }
            Exit::Return(values) => values,
            Exit::Jump(_) | Exit::Fault(_) => &mut [],
        }
    }
}
