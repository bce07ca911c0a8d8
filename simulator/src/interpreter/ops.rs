//! The form in which the interpreter keeps a function: one flat list of small operations on cells.

use super::Heat;
use crate::events::{Outline, StretchId};
use crate::state::{FrameLayout, Tag};
use beltsim_machine::conasm::Label;
use beltsim_machine::module::GlobalId;
use beltsim_machine::ops::{Access, Address, Bits, Callee, Trap, Width};
use cranelift_entity::PrimaryMap;
use std::rc::Rc;

pub struct Function {
    pub outline: Rc<Outline>,
    /// Block by block, each in the order of its effects.
    pub ops: Vec<Located>,
    /// Where each block starts in `ops`.
    pub starts: PrimaryMap<Label, usize>,
    /// As the outline numbers them.
    pub exits: Vec<Way>,
    /// The cell that each argument goes to, if it is used.
    pub arguments: Vec<(usize, Cell)>,
    pub cells: usize,
    pub heat: Heat,
}

/// Where a frame keeps a [`Word`]. After [`Cell::ZERO`] come the frame's places. Then each value
/// of the running block has two cells: its own, and its [`Cell::flight`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cell(pub u32);

#[derive(Clone, Copy, Default)]
pub struct Word {
    /// Under a tag, any value of its type. A load in flight has its address here.
    pub bits: Bits,
    pub tag: Tag,
}

pub type Arithmetic = fn(u64, u64) -> Result<u64, Trap>;

pub struct Located {
    pub op: Op,
    /// The index of its instruction in the block.
    pub instruction: u32,
}

pub enum Op {
    Constant {
        to: Cell,
        bits: Bits,
        tag: Tag,
    },
    Copy {
        to: Cell,
        from: Cell,
    },
    GetGlobal {
        to: Cell,
        global: GlobalId,
    },
    MemorySize {
        to: Cell,
    },
    Alu {
        to: Cell,
        apply: Arithmetic,
        first: Cell,
        second: Cell,
    },
    AluImmediate {
        to: Cell,
        apply: Arithmetic,
        first: Cell,
        second: u64,
    },
    /// Arithmetic gives a NaR when it fails. This follows it if it is to fault instead.
    KeepFailure {
        value: Cell,
        operands: [Cell; 2],
    },
    /// Faults as the value's [`Cell::flight`] says.
    Retire {
        value: Cell,
    },
    Pick {
        to: Cell,
        predicate: Cell,
        sides: [Cell; 2],
    },
    IssueLoad {
        to: Cell,
        pointer: Pointer,
    },
    RetireLoad {
        value: Cell,
        access: Access,
        speculative: bool,
    },
    /// Both at once, where nothing sees the issue.
    Load {
        to: Cell,
        access: Access,
        speculative: bool,
        pointer: Pointer,
    },
    Store {
        value: Cell,
        width: Width,
        pointer: Pointer,
    },
    Check {
        value: Cell,
    },
    SetGlobal {
        value: Cell,
        global: GlobalId,
    },
    Call(Box<Call>),
    Exit {
        exit: u32,
    },
    ExitIf {
        exit: u32,
        predicate: Cell,
        when: bool,
    },
    Table {
        index: Cell,
        exits: Box<[u32]>,
    },
    Fault(Trap),
    /// An access of the place that lies so far below the top of frame memory.
    ReportPlace {
        depth: u64,
    },
}

#[derive(Clone, Copy)]
pub struct Pointer {
    pub address: Address,
    pub operands: [Cell; 2],
}

pub struct Call {
    pub callee: Callee,
    /// The arguments that ride the belt, then the index of an indirect call.
    pub riding: Box<[Cell]>,
    pub stored: Box<[Cell]>,
    pub results: Box<[Cell]>,
    /// The one that ends here.
    pub stretch: StretchId,
}

/// A way out of a block.
#[derive(Clone, Default)]
pub struct Way {
    pub polls: bool,
    /// `None` for a return.
    pub target: Option<Label>,
    /// For a branch: to, from, in an order that overwrites nothing too early.
    pub moves: Box<[(Cell, Cell)]>,
    /// For a return.
    pub results: Box<[Cell]>,
}

impl Cell {
    /// Stands for an operand that an operation does not have.
    pub const ZERO: Cell = Cell(0);

    pub fn of_place(index: usize) -> Cell {
        Cell(1 + index as u32)
    }

    pub fn of_value(frame: &FrameLayout, index: usize) -> Cell {
        Cell::of_place(frame.places.len() + 2 * index)
    }

    /// For a value in flight: the tag of the fault at its retirement.
    pub fn flight(self) -> Cell {
        Cell(self.0 + 1)
    }
}

impl Word {
    pub fn plain(bits: Bits) -> Word {
        Word { bits, tag: Tag::PLAIN }
    }

    pub fn require_plain(self) -> Result<u64, Trap> {
        self.tag.require_plain().map(|()| self.bits)
    }
}
