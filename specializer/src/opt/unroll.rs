//! Unrolls tight loops that count to a bound, where the count and the branch take a good share of
//! the machine. The unrolled copy has no exit test inside it: it runs while enough iterations
//! remain, and the original loop does the rest.

use super::cost::Tally;
use super::counted::Count;
use super::emit::Emitter;
use super::tight::{TightLoop, memory_recurrence};
use crate::analysis::Aliases;
use crate::opt::tuning::{
    MAX_UNROLLED_INSTS, MAX_UNROLLED_SHARE, MIN_UNROLLED_TRIPS, UNROLL_FACTORS,
};
use crate::ssa::{Block, BlockId, Edge, Exit, Function, Value, Values};
use beltsim_machine::config::Machine;
use beltsim_machine::ops::{Action, Opcode::*, Type};
use rustc_hash::FxHashMap;

pub fn loops(function: &mut Function, machine: &Machine) -> bool {
    let mut loops = TightLoop::all(function);
    loops.retain(|tight| tight.trips(function) >= MIN_UNROLLED_TRIPS);
    if loops.is_empty() {
        return false;
    }
    let aliases = Aliases::of(function);
    let plans = loops.iter().filter_map(|tight| {
        let count = tight.counted(function, &aliases).count().filter(|count| count.is_exact)?;
        Some((tight, count, factor(function, &aliases, tight, count, machine)?))
    });
    let plans: Vec<_> = plans.collect();
    for &(tight, count, factor) in &plans {
        unroll(function, tight, count, factor);
    }
    !plans.is_empty()
}

fn factor(
    function: &Function,
    aliases: &Aliases,
    tight: &TightLoop,
    count: Count,
    machine: &Machine,
) -> Option<u32> {
    let block = &function.blocks[tight.body];
    if block.insts.iter().any(|inst| inst.stream.is_some()) {
        return None;
    }
    let is_counter = |&param: &Value| aliases.step(&[tight.body], param).is_some();
    let recurrence = tight.value_recurrence(function, machine).max(memory_recurrence(
        function,
        aliases,
        &[tight.body],
        machine,
    ));
    // The copies share one test, and one step of each counter that addresses can do without.
    let pointers =
        block.params.iter().filter(|&param| is_counter(param) && is_pointer(block, *param));
    let shared = pointers.count() as u32 + u32::from(count.bound.is_some());
    let before = tight.tally(function).cycles(machine).ceil().max(recurrence as f32);
    let after = |factor: u32| {
        let mut tally = Tally::default();
        block.insts.iter().for_each(|inst| tally.add(&inst.action, factor as f32));
        tally.add(&Action::alu(Add.on(Type::I32)), 1. - ((factor - 1) * shared) as f32);
        tally.add_branches(1.);
        (tally.cycles(machine).ceil() / factor as f32).max(recurrence as f32)
    };
    let fits = |&factor: &u32| factor as usize * block.insts.len() <= MAX_UNROLLED_INSTS;
    let best =
        UNROLL_FACTORS.into_iter().filter(fits).min_by(|&a, &b| after(a).total_cmp(&after(b)))?;
    (after(best) <= MAX_UNROLLED_SHARE * before).then_some(best)
}

/// Whether one sum, which is its step, is all that uses a counter apart from addresses.
fn is_pointer(block: &Block, counter: Value) -> bool {
    let others = block.insts.iter().flat_map(|inst| &inst.args[usize::from(inst.is_access())..]);
    others.filter(|&&arg| arg == counter).count() == 1
}

fn unroll(function: &mut Function, tight: &TightLoop, count: Count, factor: u32) {
    let guard = function.add_forwarder(tight.body, &tight.entries);
    let wide = function.add_forwarder(tight.body, &[]);
    let Block { params, insts, .. } = function.blocks[tight.body].clone();
    let Edge { args, likelihood, .. } = function[tight.back].clone();
    let likelihood = 1. - (1. - likelihood) * factor as f32;
    let mut carried = Values::from_slice(&function.blocks[wide].params);
    for _ in 0..factor {
        let mut copies: FxHashMap<Value, Value> = params.iter().copied().zip(carried).collect();
        for mut inst in insts.iter().cloned() {
            inst.replace_uses(|value| *copies.get(&value).unwrap_or(&value));
            for result in &mut inst.results {
                let copy = function.types.push(function.types[*result]);
                copies.insert(std::mem::replace(result, copy), copy);
            }
            function.blocks[wide].insts.push(inst);
        }
        carried = args.iter().map(|value| *copies.get(value).unwrap_or(value)).collect();
    }
    let entering = Values::from_slice(&function.blocks[guard].params);
    for (block, args) in [(guard, entering), (wide, carried)] {
        let condition = emit_enough_left(function, block, count, factor, args[count.index]);
        let edges = [(wide, likelihood), (tight.body, 1. - likelihood)]
            .map(|(target, likelihood)| Edge { target, args: args.clone(), likelihood });
        function.blocks[block].exit = Exit::Branch { condition, edges };
    }
    // The original loop is left with 1 to `factor` iterations.
    let ends = 2. / (factor + 1) as f32;
    let edges = function.blocks[tight.body].exit.edges_mut();
    (edges[tight.back.index].likelihood, edges[1 - tight.back.index].likelihood) =
        (1. - ends, ends);
}

/// Tests that none of the next `factor` iterations would end the loop.
fn emit_enough_left(
    function: &mut Function,
    block: BlockId,
    count: Count,
    factor: u32,
    counter: Value,
) -> Value {
    let mut code = Emitter::new(&mut function.types, function.blocks[block].exit_origin);
    let left = count.emit_left(&mut code, counter);
    let enough = code.with_constant(GeU, left, (factor * count.step.unsigned_abs()).into());
    function.blocks[block].insts.extend(code.insts);
    enough
}
