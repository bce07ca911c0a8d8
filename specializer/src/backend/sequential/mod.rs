//! Code for a dynamic core: one operation in each instruction, and a calling convention.
//!
//! **In:** a selected function. **Out:** conAsm in basic blocks.
//!
//! # Method
//! The usual scheduler plans wide instructions, which orders the operations and adds the spills.
//! Those are written out one by one, and the usual allocators name the registers. What is left is
//! what a static machine does for nothing:
//! 1. [`flow`] cuts the code into basic blocks, and turns the moves of branches into operations.
//! 2. [`calls`] moves arguments and results, and saves what a call would overwrite.
//! 3. [`saves`] saves the preserved registers, on the paths that write them.
//! 4. [`layout`] orders the blocks so that the likely paths fall through.
//!
//! # Invariant
//! Until the end, each register that is read or written has its value's name, which gives its type.
//!
//! # Example
//! `f(a) = g(a) + a` becomes `save(r19); move(r0) r19; call1("g", r0) r0; add(r0, r19) r0;
//! restore(r19); retn(r0)`.

mod calls;
mod flow;
mod layout;
mod saves;

use super::allocate::assign_addresses;
use super::code::{Entry, Schedule};
use super::context::Context;
use super::emit::{lists, note_origins};
use super::registers;
use super::schedule::Forest;
use super::select::Selected;
use super::tuning::FURTHEST_SINK;
use crate::Pass;
use crate::pass::Passes;
use beltsim_machine::conasm::Code;
use beltsim_machine::config::{IssueOrder, Latency, Machine, Slots};
use beltsim_machine::ops::{Action, Unit};
use flow::Flow;
use rustc_hash::FxHashMap;

pub fn code(selected: &Selected, machine: &Machine, passes: &Passes) -> Code {
    let mut attempts = plans(machine).filter_map(|plan| attempt(selected, &plan, machine, passes));
    attempts.next().expect("one operation at a time needs no more registers than planned")
}

/// The static machines to schedule for, the best first. The operations of one instruction share
/// registers that they need apart once they are in a row, so a plan may prove too tight.
fn plans(machine: &Machine) -> impl Iterator<Item = Machine> {
    let registers = machine.operands() as u32;
    let plan = move |slots, latency, spare: u32| Machine {
        slots,
        latency,
        registers: Some((registers - spare).max(4)),
        retire_stations: 16,
        ..machine.clone()
    };
    let paired = Slots { reader: 1, pick: 1, writer: 1, ..machine.slots.clone() };
    let in_order = [2, 5].map(|spare| plan(paired.clone(), machine.latency.clone(), spare));
    // An out-of-order core finds the parallelism itself, so its code need only keep few values alive.
    let single = Slots { exu: 1, flow: 1, ..paired };
    let prompt = Latency {
        alu: 1,
        shift: 1,
        multiply: 1,
        divide: 1,
        float: 1,
        float_divide: 1,
        load: 1,
        spill: 1,
    };
    let any = [2, 4].map(|spare| plan(single.clone(), prompt.clone(), spare));
    let is_in_order = machine.core.is_some_and(|core| core.issue == IssueOrder::InOrder);
    in_order.into_iter().filter(move |_| is_in_order).chain(any)
}

fn attempt(
    selected: &Selected,
    plan: &Machine,
    machine: &Machine,
    passes: &Passes,
) -> Option<Code> {
    let (cx, function) = (Context::new(selected, plan, passes.options), &selected.function);
    let mut schedule = Forest::schedule(&cx).expect("no loop is pipelined").schedule;
    passes.show_text(Pass::Schedule, || schedule.print(passes.name()));
    let addresses = assign_addresses(&schedule, function, plan);
    addresses.apply(&mut schedule);
    note_origins(&mut schedule, function);
    write_out(&mut schedule);
    sink_steps(&mut schedule);
    lists::complete(&mut schedule, machine);
    passes.show_text(Pass::Allocate, || schedule.print(passes.name()));

    let odds = flow::odds(&schedule);
    let mut flow =
        Flow::new(registers::allocate(schedule, function, machine).ok()?, &odds, machine);
    let frame_bytes =
        calls::keep_convention(&mut flow, function, addresses.frame_bytes, machine.convention());
    saves::add(&mut flow, machine.convention());
    Some(Code { blocks: layout::arrange(flow, function), scratch_bytes: 0, frame_bytes })
}

/// One operation in each instruction, and so no result in flight.
fn write_out(schedule: &mut Schedule) {
    for block in schedule.blocks.values_mut() {
        debug_assert!(block.entry != Entry::CompactedSide);
        block.arrivals.clear();
        block
            .instructions
            .iter_mut()
            .for_each(|ops| ops.sort_by_key(|op| (op.action.phase(), op.action.is_exit())));
        for op in block.instructions.iter_mut().flatten() {
            if let Action::Load { delay, .. } = &mut op.action {
                *delay = 0;
            }
        }
        block.instructions = block.instructions.drain(..).flatten().map(|op| vec![op]).collect();
    }
}

/// Moves a step such as `i + 1` below the last read of `i`, if a branch passes the one for the other.
/// The two can then share a register, and the branch needs no move.
fn sink_steps(schedule: &mut Schedule) {
    for label in schedule.blocks.keys() {
        let mut ops: Vec<_> = std::mem::take(&mut schedule.blocks[label].instructions)
            .into_iter()
            .flatten()
            .collect();
        let mut passed = FxHashMap::default();
        for op in ops.iter().filter(|op| matches!(op.action, Action::Branch { .. })) {
            let params = &schedule.blocks[op.targets()[0]].params;
            passed.extend(op.args.iter().rev().copied().zip(params.iter().rev().copied()));
        }
        for index in (0..ops.len()).rev() {
            let (Action::Alu { alu, .. }, &[next]) = (&ops[index].action, &ops[index].results[..])
            else {
                continue;
            };
            let Some(former) = passed.get(&next).filter(|_| alu.opcode.unit() == Unit::Alu) else {
                continue;
            };
            let free = ops[index + 1..]
                .iter()
                .take(FURTHEST_SINK)
                .take_while(|op| !op.action.is_exit() && !op.args.contains(&next));
            let last = free.zip(index + 1..).filter(|(op, _)| op.args.contains(former)).last();
            if let Some((_, last)) = last {
                ops[index..=last].rotate_left(1);
            }
        }
        schedule.blocks[label].instructions = ops.into_iter().map(|op| vec![op]).collect();
    }
}
