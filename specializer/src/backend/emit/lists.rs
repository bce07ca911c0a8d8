//! Working out backward what each rescue must list and what each side block receives: exactly the
//! values that are read later. Fills and constants that nothing reads are removed on the way.

use crate::backend::code::{Entry, Op, Schedule};
use crate::ssa::Value;
use beltsim_machine::config::Machine;
use beltsim_machine::ops::{Action, Phase};

pub fn complete(schedule: &mut Schedule, machine: &Machine) {
    let (mut needed, mut retiring) = (Needed::default(), Vec::new());
    // Side blocks have higher labels than the blocks that they leave from.
    for label in schedule.blocks.keys().rev() {
        let mut instructions = std::mem::take(&mut schedule.blocks[label].instructions);
        let arrivals = schedule.blocks[label].arrivals.iter();
        retiring.extend(arrivals.map(|&(value, due, _)| (due as usize, value)));
        for (index, ops) in instructions.iter().enumerate() {
            let issued = ops.iter().filter(|op| op.action.phase() == Phase::Op);
            retiring.extend(issued.map(|op| (op.due(index, machine), op.results[0])));
        }
        retiring.sort_unstable();

        needed.0.clear();
        for (index, ops) in instructions.iter_mut().enumerate().rev() {
            ops.sort_by_key(|op| (op.action.phase(), op.action.is_exit()));
            list_for_writers(ops, &mut needed, schedule);
            let (early, late) =
                ops.split_at(ops.partition_point(|op| op.action.phase() <= Phase::Op));
            for op in late.iter().rev() {
                needed.remove(&op.results);
                needed.add(&op.args);
            }
            while let Some((due, value)) = retiring.pop_if(|(due, _)| *due >= index) {
                if due == index {
                    needed.remove(&[value]);
                }
            }
            early.iter().rev().for_each(|op| needed.add(&op.args));
            ops.retain(|op| op.action.phase() != Phase::Reader || needed.remove(&op.results));
        }
        let block = &mut schedule.blocks[label];
        block.instructions = instructions;
        if block.entry != Entry::Join {
            block.params = needed.0.clone();
        }
    }
}

fn list_for_writers(ops: &mut Vec<Op>, needed: &mut Needed, schedule: &Schedule) {
    for op in ops.iter_mut() {
        let Some(&first) = op.targets().first() else { continue };
        let block = &schedule.blocks[first];
        if block.entry != Entry::Join {
            op.handed = block.arrivals.iter().map(|&(value, ..)| value).collect();
        }
        if block.entry == Entry::CompactedSide {
            op.args.extend_from_slice(&block.params);
        }
        for block in op.targets().iter().map(|&target| &schedule.blocks[target]) {
            if block.entry == Entry::Side {
                needed.add(&block.params);
            }
        }
    }
    ops.retain_mut(|op| {
        if op.action == Action::Rescue {
            op.args = needed.0[..].into();
        }
        op.action != Action::Rescue || !op.args.is_empty()
    });
}

/// The values that later code reads from the belt as it is now.
#[derive(Default)]
struct Needed(Vec<Value>);

impl Needed {
    fn add(&mut self, values: &[Value]) {
        for value in values {
            if !self.0.contains(value) {
                self.0.push(*value);
            }
        }
    }

    /// Returns whether any was there.
    fn remove(&mut self, values: &[Value]) -> bool {
        let before = self.0.len();
        for value in values {
            if let Some(index) = self.0.iter().position(|needed| needed == value) {
                self.0.remove(index);
            }
        }
        self.0.len() < before
    }
}
