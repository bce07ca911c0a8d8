//! The structure of conAsm.

use super::{LoopNote, Note};
use crate::ops::{Access, Action, Type};
use cranelift_entity::{PrimaryMap, entity_impl};
use smallvec::SmallVec;

pub type Module = crate::module::Module<Code>;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Label(u32);
entity_impl!(Label, "$");

/// The `%12` that says which value a position holds. It is checked, but changes no behaviour.
/// Names are local to an extended basic block, and several drops may bear the same one.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Name(u32);
entity_impl!(Name, "%");

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Code {
    /// The first block is the entry, which no branch targets. It receives the parameters that
    /// ride the belt, the last on `b0`; on a register machine, the first in `r0`.
    pub blocks: PrimaryMap<Label, Block>,
    /// What `scratchf` reserves.
    pub scratch_bytes: u32,
    /// The size of the frame's overflow area.
    pub frame_bytes: u32,
}

impl Code {
    /// Whether a block ends in a jump to the next. On a dynamic core that stands for no instruction.
    pub fn falls_through(&self, label: Label) -> bool {
        let last = self.blocks[label].instructions.last().map(|last| &last.operations[..]);
        let next = Action::Branch { when: None, target: Label(label.0 + 1) };
        matches!(last, Some([only]) if only.action == next)
    }

    /// The registers that it saves anywhere, sorted.
    pub fn saved_registers(&self) -> Vec<u16> {
        let instructions = self.blocks.values().flat_map(|block| &block.instructions);
        let saves =
            instructions.flat_map(|each| &each.operations).filter_map(|operation| match operation
                .action
            {
                Action::Save(register) => Some(register),
                _ => None,
            });
        saves.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    }
}

/// An extended basic block. Its last instruction always exits.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Block {
    /// The positions that it may read on entry. They need not be adjacent.
    pub params: Vec<Param>,
    /// The in-flight results that it receives, in the order in which they retire.
    pub arrivals: Vec<Arrival>,
    pub instructions: Vec<Instruction>,
    pub loop_note: Option<LoopNote>,
}

/// A belt position or a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Place {
    Belt(u16),
    Register(u16),
    /// The k-th result in flight, in the order in which they retire. Only a branch names these,
    /// in rising order, to hand them to its label.
    InFlight(u16),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Param {
    pub place: Place,
    pub ty: Type,
    pub name: Option<Name>,
}

/// A result that was issued before the block was entered.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Arrival {
    /// It drops at the end of the op phase of the block's instruction with this index.
    pub due: u32,
    pub pending: Pending,
    pub result: Output,
}

/// What is left to do when an in-flight result retires.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pending {
    /// Arithmetic. If it `faults`, a failure is a fault at its retirement and not a NaR.
    Value {
        ty: Type,
        faults: bool,
    },
    Load {
        access: Access,
        speculative: bool,
    },
    /// A fill from frame memory.
    Fill(Type),
}

impl Pending {
    /// What an operation of the op phase leaves pending.
    pub fn of(action: &Action) -> Option<Pending> {
        match *action {
            Action::Alu { alu, .. } => {
                Some(Pending::Value { ty: alu.result(), faults: action.faults_on_retiring() })
            }
            Action::Load { access, speculative, .. } => Some(Pending::Load { access, speculative }),
            Action::Fill { ty, .. } if action.holds_station() => Some(Pending::Fill(ty)),
            _ => None,
        }
    }

    pub fn ty(self) -> Type {
        match self {
            Pending::Value { ty, .. } | Pending::Fill(ty) => ty,
            Pending::Load { access, .. } => access.ty,
        }
    }

    /// A branch may discard an in-flight result only if this is false.
    pub fn can_fault(self) -> bool {
        matches!(
            self,
            Pending::Value { faults: true, .. } | Pending::Load { speculative: false, .. }
        )
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Instruction {
    /// In written order, which orders drops and effects within a phase only.
    pub operations: Vec<Operation>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Operation {
    pub action: Action,
    pub operands: SmallVec<[Operand; 3]>,
    /// One for each value that it drops. On a register machine a branch has one for each of its
    /// arguments: together they are a parallel move, made if it is taken.
    pub results: SmallVec<[Output; 1]>,
    pub note: Note,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Operand {
    pub place: Place,
    pub name: Option<Name>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Output {
    /// Present exactly on a register machine.
    pub register: Option<u16>,
    pub name: Option<Name>,
}
