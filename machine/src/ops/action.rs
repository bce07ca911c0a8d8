//! Every kind of operation, with its phase, its slot and its latency.

use super::{Access, Address, Alu, Constant, Limit, Phase, Slot, Storage, Trap, Type, Unit};
use crate::conasm::Label;
use crate::config::Machine;
use crate::module::{FunctionId, GlobalId, SignatureId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Callee {
    Direct(FunctionId),
    /// Through the table. The index is the last operand, after the arguments.
    Indirect(SignatureId),
}

/// What an operation does, without its operands. SSA instructions use the same actions.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    /// `rd` of a popular constant, `con` of any other.
    Constant(Constant),
    /// `rd` of None.
    None(Type),
    GetGlobal(GlobalId),
    /// The memory's size in pages.
    MemorySize,
    /// From the scratchpad in the reader phase. From frame memory it issues in the op phase,
    /// reads then, and retires like a load whose delay is the machine's load latency.
    Fill {
        from: Storage,
        ty: Type,
    },
    /// Copies a register. Only register machines have it.
    Move,
    /// With an immediate, that is the second operand of a binary integer operation.
    Alu {
        alu: Alu,
        immediate: Option<i32>,
        speculative: bool,
    },
    /// Operands: the address's. In SSA the delay is 0.
    Load {
        access: Access,
        address: Address,
        delay: u16,
        speculative: bool,
    },
    /// Operands: the arguments that ride the belt, then the index of an indirect call.
    Call(Callee),
    /// Operands: the predicate, the value if it is not zero, the value if it is.
    Pick,
    Spill(Storage),
    /// Faults if its operand is a NaR.
    Check,
    SetGlobal(GlobalId),
    /// Operands: the address's, then the value.
    Store {
        access: Access,
        address: Address,
    },
    Rescue,
    /// On a dynamic core: stores the caller's value of a preserved register in the frame.
    Save(u16),
    /// Loads it back. The program can read neither value, so these two change no result.
    Restore(u16),
    /// Taken if the predicate's truth is `when`, and always without one. Operands: the predicate,
    /// if any; the arguments, if any; the in-flight results that the label receives.
    Branch {
        when: Option<bool>,
        target: Label,
    },
    /// Always taken, to the last target if the index is past the others. Operands: the index, then
    /// as for a branch, common to all targets.
    Table(Box<[Label]>),
    /// Taken like a branch. Operands: the predicate, if any, then the results that ride the belt.
    Return {
        when: Option<bool>,
    },
    /// Always taken, like a branch to a fault.
    Fault(Trap),
}

impl Action {
    pub fn alu(alu: Alu) -> Action {
        Action::Alu { alu, immediate: None, speculative: false }
    }

    #[inline]
    pub fn phase(&self) -> Phase {
        use Action::*;
        match self {
            Constant(_) | None(_) | GetGlobal(_) | MemorySize | Move => Phase::Reader,
            Fill { from: Storage::Scratch(_), .. } => Phase::Reader,
            Fill { .. } | Alu { .. } | Load { .. } => Phase::Op,
            Call(_) => Phase::Call,
            Pick => Phase::Pick,
            Spill(_) | Check | SetGlobal(_) | Store { .. } | Rescue | Save(_) | Restore(_) => {
                Phase::Writer
            }
            Branch { .. } | Table(_) | Return { .. } | Fault(_) => Phase::Writer,
        }
    }

    #[inline]
    pub fn slot(&self) -> Slot {
        use Action::*;
        match self {
            Constant(constant) if !constant.is_popular() => Slot::Flow,
            Constant(_) | None(_) | GetGlobal(_) | MemorySize | Move => Slot::Reader,
            Fill { from: Storage::Scratch(_), .. } => Slot::Reader,
            Alu { .. } => Slot::Exu,
            Pick => Slot::Pick,
            Spill(Storage::Scratch(_)) | Check | SetGlobal(_) => Slot::Writer,
            Fill { .. } | Spill(_) | Load { .. } | Store { .. } | Call(_) | Rescue => Slot::Flow,
            Save(_) | Restore(_) => Slot::Flow,
            Branch { .. } | Table(_) | Return { .. } | Fault(_) => Slot::Flow,
        }
    }

    #[inline]
    pub fn limit(&self) -> Option<Limit> {
        use Action::*;
        match self {
            Alu { alu, .. } if !matches!(alu.opcode.unit(), Unit::Alu | Unit::Shift) => {
                Some(Limit::Multiply)
            }
            Fill { from: Storage::Scratch(_), .. } | Spill(Storage::Scratch(_)) => Option::None,
            Fill { .. } | Spill(_) | Load { .. } | Store { .. } => Some(Limit::Memory),
            _ => (self.is_exit() || matches!(self, Call(_))).then_some(Limit::Control),
        }
    }

    /// An operation of the op phase issued in instruction t drops at the end of the op phase of
    /// instruction t + latency - 1. The other phases drop at once, which is a latency of 1.
    pub fn latency(&self, machine: &Machine) -> u32 {
        match self {
            Action::Alu { alu, .. } => machine.latency.of(alu.opcode.unit()),
            Action::Load { delay, .. } => machine.latency.load.max(u32::from(*delay)),
            _ if self.holds_station() => machine.latency.load,
            _ => 1,
        }
    }

    /// The same as the code sees it. A dynamic core waits for operands, so its code sees none.
    pub fn exposed_latency(&self, machine: &Machine) -> u32 {
        if machine.is_dynamic() { 1 } else { self.latency(machine) }
    }

    /// Whether it holds a retire station, from its issue to its retirement inclusive.
    pub fn holds_station(&self) -> bool {
        matches!(self, Action::Load { .. } | Action::Fill { .. }) && self.phase() == Phase::Op
    }

    /// Whether it can leave the extended basic block.
    #[inline]
    pub fn is_exit(&self) -> bool {
        use Action::*;
        matches!(self, Branch { .. } | Table(_) | Return { .. } | Fault(_))
    }

    /// Whether it goes through the data cache.
    pub fn reaches_memory(&self) -> bool {
        self.limit() == Some(Limit::Memory) || matches!(self, Action::Save(_) | Action::Restore(_))
    }

    /// Whether the program itself asks for it. Constants, copies, spills, jumps and calls are only
    /// how some machine gets the work done, and cost the oracle nothing.
    pub fn is_work(&self) -> bool {
        use Action::*;
        matches!(
            self,
            Alu { .. }
                | Load { .. }
                | Store { .. }
                | Pick
                | Branch { when: Some(_), .. }
                | Table(_)
        )
    }

    /// Whether a dynamic core takes it and a branch on its result as one operation: an integer
    /// compare, or a test of bits.
    pub fn is_fusible(&self) -> bool {
        use super::Opcode::*;
        matches!(self, Action::Alu { alu, .. } if matches!(alu.opcode, Eq | Ne | LtS | LtU | LeS | LeU | GtS | GtU | GeS | GeU | And))
    }

    /// The labels that it may lead to.
    pub fn targets(&self) -> &[Label] {
        match self {
            Action::Branch { target, .. } => std::slice::from_ref(target),
            Action::Table(targets) => targets,
            _ => &[],
        }
    }

    pub fn targets_mut(&mut self) -> &mut [Label] {
        match self {
            Action::Branch { target, .. } => std::slice::from_mut(target),
            Action::Table(targets) => targets,
            _ => &mut [],
        }
    }

    /// Whether it is an exit that is always taken.
    #[inline]
    pub fn always_exits(&self) -> bool {
        use Action::*;
        matches!(self, Branch { when: Option::None, .. } | Return { when: Option::None })
            || matches!(self, Table(_) | Fault(_))
    }

    /// Turns an operation that can fail into its speculative form.
    pub fn speculate(&mut self) {
        let can_fail = self.faults_on_retiring();
        if let Action::Alu { speculative, .. } | Action::Load { speculative, .. } = self {
            *speculative |= can_fail;
        }
    }

    /// Whether it may fault when it retires: it can fail, and is not in its speculative form.
    pub fn faults_on_retiring(&self) -> bool {
        match *self {
            Action::Alu { alu, speculative, .. } => alu.opcode.can_fail() && !speculative,
            Action::Load { speculative, .. } => !speculative,
            _ => false,
        }
    }
}
