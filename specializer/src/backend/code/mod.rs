//! Scheduled code whose operands are still values, not belt positions or registers. It is what
//! [`schedule`](super::schedule) makes and the later stages read.

mod home;
mod in_flight;
mod print;
mod retire_queue;
mod sheet;
mod usage;

pub use home::Home;
pub use in_flight::InFlight;
pub use retire_queue::{RetireQueue, name};
pub use sheet::{Sheet, Time};
pub use usage::{Cost, Usage};

use crate::ssa::{Value, Values};
use beltsim_machine::conasm::{Label, LoopNote, Note, Pending};
use beltsim_machine::config::Machine;
use beltsim_machine::ops::{Action, Storage};
use cranelift_entity::PrimaryMap;

/// The first block is the entry. Spills and fills name a `Home` in place of an address.
#[derive(Debug, Default)]
pub struct Schedule {
    pub blocks: PrimaryMap<Label, Ebb>,
}

/// An extended basic block. It reads only its parameters, its arrivals and its own results.
#[derive(Debug, Default)]
pub struct Ebb {
    pub entry: Entry,
    /// Oldest first.
    pub params: Vec<Value>,
    /// In the order in which they retire, each with the index of its instruction.
    pub arrivals: Vec<(Value, u32, Pending)>,
    pub instructions: Vec<Vec<Op>>,
    /// How often it is entered in one call, by estimate.
    pub frequency: f32,
    pub loop_note: Option<LoopNote>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Entry {
    /// Each branch lists an argument for each parameter.
    #[default]
    Join,
    /// One side exit leads here and keeps the belt, so values keep their names.
    Side,
    /// The same, but the branch lists the values, which closes the gaps between them.
    CompactedSide,
}

#[derive(Clone, Debug)]
pub struct Op {
    pub action: Action,
    pub args: Values,
    pub results: Values,
    /// The in-flight results that a branch hands to its label.
    pub handed: Values,
    pub note: Note,
    /// Of an exit: how likely it is to be taken, once it is reached.
    pub chance: f32,
}

impl Op {
    pub fn new(action: Action, args: &[Value], results: &[Value]) -> Op {
        let (args, results) = (Values::from_slice(args), Values::from_slice(results));
        Op { action, args, results, handed: Values::new(), note: Note::default(), chance: 1.0 }
    }

    /// The instruction in which it drops its result, if it is issued in the one with this index.
    pub fn due(&self, index: usize, machine: &Machine) -> usize {
        index + self.action.exposed_latency(machine) as usize - 1
    }

    /// What it spills to or fills from.
    pub fn storage(&self) -> Option<Storage> {
        match self.action {
            Action::Spill(storage) | Action::Fill { from: storage, .. } => Some(storage),
            _ => None,
        }
    }

    pub fn targets(&self) -> &[Label] {
        self.action.targets()
    }

    /// Whether it starts new traces. Until these have labels, they are numbered from zero.
    pub fn leads_aside(&self) -> bool {
        self.targets().iter().any(|target| target.as_u32() == 0)
            || matches!(self.action, Action::Table(_))
    }

    pub fn targets_mut(&mut self) -> &mut [Label] {
        self.action.targets_mut()
    }
}

impl Ebb {
    /// Its first branch to a label, or else its last exit, and the instructions up to that.
    pub fn lap(&mut self, label: Label) -> Option<(u32, &mut Op)> {
        let ops = self
            .instructions
            .iter_mut()
            .zip(1..)
            .flat_map(|(ops, n)| ops.iter_mut().map(move |op| (n, op)));
        let mut exits = ops.filter(|(_, op)| op.action.is_exit());
        exits.find(|(_, op)| op.targets() == [label] || op.action.always_exits())
    }

    pub fn ops(&self) -> impl DoubleEndedIterator<Item = &Op> {
        self.instructions.iter().flatten()
    }
}

impl Schedule {
    /// Each root, in the order in which they were scheduled, followed by its side blocks.
    pub fn depth_first(&self) -> Vec<Label> {
        let is_side = |&label: &Label| self.blocks[label].entry != Entry::Join;
        let mut stack: Vec<Label> = self.blocks.keys().rev().filter(|l| !is_side(l)).collect();
        let mut order = Vec::with_capacity(self.blocks.len());
        while let Some(label) = stack.pop() {
            order.push(label);
            let targets = self.blocks[label].ops().flat_map(Op::targets);
            let mut sides: Vec<Label> = targets.copied().filter(is_side).collect();
            let frequency = |label: Label| self.blocks[label].frequency;
            sides.sort_by(|&a, &b| frequency(a).total_cmp(&frequency(b)).then(b.cmp(&a)));
            sides.dedup();
            stack.append(&mut sides);
        }
        order
    }
}
