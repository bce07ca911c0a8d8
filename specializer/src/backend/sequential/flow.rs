//! Code in basic blocks with its registers named, and which of those are live where.

use crate::backend::code::Schedule;
use beltsim_machine::conasm::{
    Block, Label, Name, Note, Operand, Operation, Output, Place, Reason,
};
use beltsim_machine::config::Machine;
use beltsim_machine::ops::Action;
use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use smallvec::{SmallVec, smallvec};
use std::collections::BTreeMap;

pub type Register = u16;

/// Each register that will be read, with the name of a value that it holds then.
pub type Live = BTreeMap<Register, Option<Name>>;

pub struct Flow {
    /// The first is the entry.
    pub blocks: PrimaryMap<Label, BasicBlock>,
    /// The function's parameters, in the registers in which the code expects them.
    pub parameters: Vec<Operand>,
    /// No value is given this register.
    pub spare: Register,
}

#[derive(Clone, Default)]
pub struct BasicBlock {
    /// They end in one exit, or in a conditional branch and a jump.
    pub operations: Vec<Operation>,
    pub frequency: f32,
    /// That of its conditional branch.
    pub chance: f32,
}

/// By block: its frequency, and the chance of each of its exits.
type Odds = PrimaryMap<Label, (f32, Vec<f32>)>;

pub fn odds(schedule: &Schedule) -> Odds {
    let blocks = schedule.blocks.values();
    blocks
        .map(|block| {
            (
                block.frequency,
                block.ops().filter(|op| op.action.is_exit()).map(|op| op.chance).collect(),
            )
        })
        .collect()
}

pub fn operation(
    action: Action,
    operands: &[Operand],
    results: &[Output],
    note: Note,
) -> Operation {
    Operation { action, operands: operands.into(), results: SmallVec::from_slice(results), note }
}

pub fn jump(target: Label, note: Note) -> Operation {
    operation(Action::Branch { when: None, target }, &[], &[], note)
}

pub fn register(operand: &Operand) -> Register {
    let Place::Register(register) = operand.place else { unreachable!("nothing is in flight") };
    register
}

pub fn written(operation: &Operation) -> impl Iterator<Item = Register> {
    operation.results.iter().filter_map(|result| result.register)
}

/// Moves that have the effect of these, made all at once.
pub fn in_turn(
    moves: impl IntoIterator<Item = (Operand, Register)>,
    spare: Register,
    note: Note,
) -> Vec<Operation> {
    let mut left: Vec<_> = moves.into_iter().filter(|(from, to)| register(from) != *to).collect();
    let mut made = Vec::new();
    let mut make = |from: Operand, to| {
        made.push(operation(
            Action::Move,
            &[from],
            &[Output { register: Some(to), name: from.name }],
            note,
        ))
    };
    while let Some(&(first, _)) = left.first() {
        match left.iter().position(|&(_, to)| left.iter().all(|(from, _)| register(from) != to)) {
            Some(free) => {
                let (from, to) = left.remove(free);
                make(from, to);
            }
            None => {
                make(first, spare);
                let readers = left.iter_mut().filter(|(from, _)| from.place == first.place);
                readers.for_each(|(from, _)| from.place = Place::Register(spare));
            }
        }
    }
    made
}

impl Flow {
    pub fn new(blocks: PrimaryMap<Label, Block>, odds: &Odds, machine: &Machine) -> Flow {
        let parameters = blocks[Label::new(0)]
            .params
            .iter()
            .map(|param| Operand { place: param.place, name: param.name });
        let mut flow = Flow {
            blocks: blocks.values().map(|_| BasicBlock::default()).collect(),
            parameters: parameters.collect(),
            spare: machine.operands() as Register - 1,
        };
        for (label, block) in blocks {
            let (mut current, mut chances) = (label, odds[label].1.iter());
            flow.blocks[label].frequency = odds[label].0;
            for mut operation in block.instructions.into_iter().flat_map(|each| each.operations) {
                operation.note.bound = None;
                let chance = operation.action.is_exit().then(|| chances.next()).flatten();
                current = flow.add(current, operation, chance.copied().unwrap_or(1.0));
            }
        }
        flow
    }

    /// Gives the block that the next operation belongs in.
    fn add(&mut self, label: Label, mut operation: Operation, chance: f32) -> Label {
        let note = operation.note;
        let (Action::Branch { when, .. } | Action::Return { when }) = &mut operation.action else {
            self.blocks[label].operations.push(operation);
            return label;
        };
        let condition = when.take().map(|when| (when, operation.operands.remove(0)));
        let mut taken = Vec::new();
        if let Action::Branch { .. } = operation.action {
            let targets =
                std::mem::take(&mut operation.results).into_iter().filter_map(|to| to.register);
            taken = in_turn(
                operation.operands.drain(..).zip(targets),
                self.spare,
                Note { reason: Some(Reason::Join), ..note },
            );
        }
        taken.push(operation);
        let Some((when, predicate)) = condition else {
            self.blocks[label].operations.append(&mut taken);
            return label;
        };
        let frequency = self.blocks[label].frequency;
        let target = match taken[..] {
            [Operation { action: Action::Branch { target, .. }, .. }] => target,
            _ => self.blocks.push(BasicBlock {
                operations: taken,
                frequency: frequency * chance,
                chance: 0.0,
            }),
        };
        let rest = self
            .blocks
            .push(BasicBlock { frequency: frequency * (1.0 - chance), ..BasicBlock::default() });
        let branch =
            self::operation(Action::Branch { when: Some(when), target }, &[predicate], &[], note);
        self.blocks[label].operations.extend([branch, jump(rest, note)]);
        self.blocks[label].chance = chance;
        rest
    }

    pub fn successors(&self, label: Label) -> SmallVec<[Label; 2]> {
        let exits = self.blocks[label].operations.iter().rev().take(2);
        let mut successors: SmallVec<_> = smallvec![];
        exits.for_each(|exit| successors.extend_from_slice(exit.action.targets()));
        successors.sort_unstable();
        successors.dedup();
        successors
    }

    /// What is live at the start of each block.
    pub fn liveness(&self) -> SecondaryMap<Label, Live> {
        let mut predecessors = SecondaryMap::<Label, Vec<Label>>::new();
        for label in self.blocks.keys() {
            self.successors(label).into_iter().for_each(|next| predecessors[next].push(label));
        }
        let mut on_entry = SecondaryMap::<Label, Live>::new();
        let (mut pending, mut is_pending): (Vec<_>, _) =
            (self.blocks.keys().collect(), SecondaryMap::with_default(true));
        while let Some(label) = pending.pop() {
            is_pending[label] = false;
            let mut live = self.live_after(label, &on_entry);
            self.blocks[label]
                .operations
                .iter()
                .rev()
                .for_each(|operation| step_back(&mut live, operation));
            if live.len() > on_entry[label].len() {
                on_entry[label] = live;
                pending.extend(
                    predecessors[label]
                        .iter()
                        .filter(|&&before| !std::mem::replace(&mut is_pending[before], true)),
                );
            }
        }
        on_entry
    }

    pub fn live_after(&self, label: Label, on_entry: &SecondaryMap<Label, Live>) -> Live {
        self.successors(label)
            .into_iter()
            .flat_map(|next| &on_entry[next])
            .map(|(&register, &name)| (register, name))
            .collect()
    }
}

/// From what is live after an operation to what is live before it.
pub fn step_back(live: &mut Live, operation: &Operation) {
    written(operation).for_each(|register| _ = live.remove(&register));
    live.extend(operation.operands.iter().map(|operand| (register(operand), operand.name)));
}
