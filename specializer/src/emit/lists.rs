//! Working out backward what each rescue must list and what each side block receives: exactly the
//! values that are read later. Fills and constants that nothing reads are removed on the way.

use crate::schedule::{Entry, Op, Schedule};
use crate::ssa::{Value, Values};
use beltsim_machine::config::Machine;
use beltsim_machine::ops::{Action, Phase};

pub fn complete(schedule: &mut Schedule, machine: &Machine) {
    // Side blocks have higher labels than the blocks that they leave from.
    for label in schedule.blocks.keys().rev() {
        let mut instructions = std::mem::take(&mut schedule.blocks[label].instructions);
        let mut retiring = vec![Values::new(); instructions.len()];
        let arrivals =
            schedule.blocks[label].arrivals.iter().map(|&(value, due, _)| (value, due as usize));
        let issued = instructions.iter().enumerate().flat_map(|(index, ops)| {
            let due =
                move |op: &Op| (op.results[0], index + op.action.latency(machine) as usize - 1);
            ops.iter().filter(|op| op.action.phase() == Phase::Op).map(due)
        });
        for (value, due) in arrivals.chain(issued) {
            retiring.get_mut(due).into_iter().for_each(|values| values.push(value));
        }

        let mut needed = Needed::default();
        for (ops, retiring) in instructions.iter_mut().zip(&retiring).rev() {
            ops.sort_by_key(|op| (op.action.phase(), op.action.is_exit()));
            list_for_writers(ops, &mut needed, schedule);
            for phase in [Phase::Writer, Phase::Pick, Phase::Call, Phase::Op] {
                if phase == Phase::Op {
                    needed.remove(retiring);
                }
                for op in ops.iter().rev().filter(|op| op.action.phase() == phase) {
                    if phase != Phase::Op {
                        needed.remove(&op.results);
                    }
                    needed.add(&op.args);
                }
            }
            ops.retain(|op| op.action.phase() != Phase::Reader || needed.remove(&op.results));
        }
        let block = &mut schedule.blocks[label];
        block.instructions = instructions;
        if block.entry != Entry::Join {
            block.params = needed.0;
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
        self.0.retain(|value| !values.contains(value));
        self.0.len() < before
    }
}
