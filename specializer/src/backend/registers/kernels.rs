//! Leaving a pipelined loop.
//!
//! An operation names its register when it issues, so every iteration's result lands in the same
//! one. Inside the loop, the branch back moves a result out of the way of the next. Behind that
//! branch, the results of iterations that never come still land, and a `move` does the same.

use super::Unfit;
use crate::backend::code::{Cost, Entry, Op, Schedule, Usage};
use crate::ssa::Value;
use beltsim_machine::conasm::{Label, Reason};
use beltsim_machine::config::Machine;
use beltsim_machine::ops::{Action, Phase};

pub fn move_survivors(schedule: &mut Schedule, machine: &Machine, unfit: &mut Unfit) {
    let capacity = Usage::capacity(machine);
    for label in schedule.blocks.keys() {
        let block = &mut schedule.blocks[label];
        if block.entry != Entry::Join || block.arrivals.is_empty() {
            continue;
        }
        let Some((interval, _)) = block.lap(label) else { continue };
        for (value, due, _) in block.arrivals.clone() {
            let overwritten = (due + interval) as usize;
            if !is_read_after(schedule, label, overwritten, value) {
                continue;
            }
            let instructions = &mut schedule.blocks[label].instructions;
            let sites = &mut instructions[interval.max(due + 1) as usize..=overwritten];
            let has_room =
                |ops: &&mut Vec<Op>| Usage::of(ops).room(Cost::of(&Action::Move), &capacity) > 0;
            let mut copy = Op::new(Action::Move, &[value], &[value]);
            copy.note.reason = Some(Reason::LongLived);
            match sites.iter_mut().rev().find(has_room) {
                Some(ops) => ops.insert(0, copy),
                None => unfit.push(label),
            }
        }
    }
}

/// Whether a value's register is still read after the results of an instruction have landed.
fn is_read_after(schedule: &Schedule, label: Label, index: usize, value: Value) -> bool {
    let instructions = schedule.blocks[label].instructions.iter().skip(index).enumerate();
    let mut later = instructions.flat_map(|(after, ops)| {
        ops.iter().filter(move |op| after > 0 || op.action.phase() > Phase::Op)
    });
    later.any(|op| {
        let mut targets = op.targets().iter().map(|&target| &schedule.blocks[target]);
        op.args.contains(&value)
            || targets.any(|block| block.entry != Entry::Join && block.params.contains(&value))
    })
}
