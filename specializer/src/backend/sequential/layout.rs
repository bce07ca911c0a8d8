//! Ordering basic blocks so that the likely paths fall through, and writing them as conAsm.
//!
//! As in Pettis and Hansen's method, edges join blocks into chains, the most frequent first.

use super::calls::type_of;
use super::flow::{BasicBlock, Flow, register, written};
use crate::backend::tuning::COLD_SHARE;
use crate::ssa::Function;
use beltsim_machine::conasm::{Block, Instruction, Label, Operation, Param, Place};
use beltsim_machine::ops::Action;
use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use petgraph::unionfind::UnionFind;

pub fn arrange(mut flow: Flow, function: &Function) -> PrimaryMap<Label, Block> {
    skip_jumps(&mut flow);
    let (order, on_entry) = (order(&flow), flow.liveness());
    let mut renamed = SecondaryMap::with_default(Label::new(0));
    order.iter().enumerate().for_each(|(index, &label)| renamed[label] = Label::new(index));
    let block = |&label: &Label| {
        let mut operations = std::mem::take(&mut flow.blocks[label].operations);
        for operation in &mut operations {
            operation.action.targets_mut().iter_mut().for_each(|target| *target = renamed[*target]);
            operation.operands.iter_mut().for_each(|operand| operand.name = None);
            operation.results.iter_mut().for_each(|result| result.name = None);
        }
        fall_through(&mut operations, Label::new(renamed[label].index() + 1));
        sink_compare(&mut operations);
        let params = on_entry[label].iter().map(|(&register, &name)| Param {
            place: Place::Register(register),
            ty: type_of(function, name),
            name: None,
        });
        let instructions =
            operations.into_iter().map(|operation| Instruction { operations: vec![operation] });
        Block { params: params.collect(), instructions: instructions.collect(), ..Block::default() }
    };
    order.iter().map(block).collect()
}

/// Leads each branch past a block that only jumps.
fn skip_jumps(flow: &mut Flow) {
    let onward = |block: &BasicBlock| match block.operations[..] {
        [Operation { action: Action::Branch { target, .. }, .. }] => Some(target),
        _ => None,
    };
    let onward: PrimaryMap<Label, _> = flow.blocks.values().map(onward).collect();
    let operations = flow.blocks.values_mut().flat_map(|block| &mut block.operations);
    for target in operations.flat_map(|operation| operation.action.targets_mut()) {
        *target = onward[*target].unwrap_or(*target);
    }
}

/// The blocks that can be reached. Chains keep the order of the source, with the cold ones last.
fn order(flow: &Flow) -> Vec<Label> {
    let (entry, mut rank) = (Label::new(0), SecondaryMap::<Label, Option<usize>>::new());
    let (mut reached, mut pending, mut edges) = (Vec::new(), vec![entry], Vec::new());
    while let Some(label) = pending.pop() {
        if rank[label].is_some() {
            continue;
        }
        rank[label] = Some(reached.len());
        reached.push(label);
        pending.extend(flow.successors(label));
        let BasicBlock { operations, frequency, chance } = &flow.blocks[label];
        for exit in operations.iter().rev().take(2) {
            if let Action::Branch { when, target } = exit.action {
                edges.push((
                    frequency * if when.is_some() { *chance } else { 1.0 - chance },
                    label,
                    target,
                ));
            }
        }
    }
    edges.sort_by(|a, b| b.0.total_cmp(&a.0));
    let (mut next, mut follows) =
        (SecondaryMap::<Label, Option<Label>>::new(), SecondaryMap::<Label, bool>::new());
    let mut chains = UnionFind::new(flow.blocks.len());
    for (_, from, to) in edges {
        if next[from].is_none() && !follows[to] && chains.union(from.index(), to.index()) {
            (next[from], follows[to]) = (Some(to), true);
        }
    }
    reached.retain(|&label| !follows[label]);
    reached.sort_by_key(|&head| head != entry && flow.blocks[head].frequency < COLD_SHARE);
    reached
        .into_iter()
        .flat_map(|head| std::iter::successors(Some(head), |&label| next[label]))
        .collect()
}

/// Turns a conditional branch to the next block round.
fn fall_through(operations: &mut [Operation], next: Label) {
    if let [.., branch, jump] = operations
        && let Action::Branch { when: Some(when), target } = &mut branch.action
        && let Action::Branch { target: other, .. } = &mut jump.action
        && *target == next
    {
        *when = !*when;
        std::mem::swap(target, other);
    }
}

/// Puts a compare straight before the branch that reads it, where the core fuses the two.
fn sink_compare(operations: &mut [Operation]) {
    let [body @ .., Operation { action: Action::Branch { when: Some(_), .. }, operands, .. }, _] =
        operations
    else {
        return;
    };
    let predicate = register(&operands[0]);
    let Some(index) =
        body.iter().rposition(|operation| written(operation).any(|to| to == predicate))
    else {
        return;
    };
    let compare = &body[index];
    let reads = |operation: &Operation, wanted| {
        operation.operands.iter().any(|operand| register(operand) == wanted)
    };
    let is_in_the_way = |other: &Operation| {
        matches!(other.action, Action::Call(_))
            || reads(other, predicate)
            || written(other).any(|to| reads(compare, to))
    };
    if compare.action.is_fusible() && !body[index + 1..].iter().any(is_in_the_way) {
        body[index..].rotate_left(1);
    }
}
