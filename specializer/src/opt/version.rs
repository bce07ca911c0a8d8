//! Gives a tight loop a second copy, which runs when a test shows that its arrays are apart.
//!
//! Accesses that advance by the same stride keep their distance, so one compare for each pair of
//! arrays covers the whole loop, whatever its trip count.

use super::emit::Emitter;
use super::tight::TightLoop;
use crate::analysis::{Aliases, Sum};
use crate::opt::tuning::{
    LIKELY_APART, MAX_OVERLAP_TESTS, MIN_VERSION_SPEEDUP, MIN_VERSIONED_TRIPS,
};
use crate::ssa::{Edge, Exit, Function, Inst, Stream, Value, Values};
use beltsim_machine::config::Machine;
use beltsim_machine::ops::{Opcode::*, Type};

/// The accesses of one array lie within this many bytes of each other, and so do its iterations.
const MAX_REACH: u32 = 1 << 20;

struct Plan {
    /// For each instruction of the body, the array that it accesses.
    groups: Vec<Option<u8>>,
    /// Distances, each with the least magnitude that it must have.
    tests: Vec<(Sum, u32)>,
}

struct Array {
    first: Sum,
    reach: u32,
    is_written: bool,
}

pub fn loops(function: &mut Function, machine: &Machine) -> bool {
    let mut loops = TightLoop::all(function);
    loops.retain(|tight| {
        let mut insts = function.blocks[tight.body].insts.iter();
        tight.trips(function) >= MIN_VERSIONED_TRIPS && insts.any(Inst::is_store)
    });
    if loops.is_empty() {
        return false;
    }
    let aliases = Aliases::of(function);
    let waits = |tight: &&TightLoop| {
        let needed = tight.tally(function).cycles(machine).ceil();
        let recurrence = tight.memory_recurrence(function, &aliases, machine) as f32;
        recurrence > MIN_VERSION_SPEEDUP * needed
    };
    let planned = |tight| Some((tight, plan(function, &aliases, tight)?));
    let plans: Vec<_> = loops.iter().filter(waits).filter_map(planned).collect();
    // Every test stands in front of its loop before any exit is copied.
    let guards: Vec<_> =
        plans.iter().map(|(tight, _)| function.add_forwarder(tight.body, &tight.entries)).collect();
    for (((tight, plan), &guard), test) in plans.iter().zip(&guards).zip(0..=u16::MAX) {
        let mut copy = function.blocks[tight.body].clone();
        for (inst, group) in copy.insts.iter_mut().zip(&plan.groups) {
            inst.stream = group.map(|group| Stream { test, group });
        }
        copy.exit.edges_mut()[tight.back.index].target = function.blocks.next_key();
        let fast = function.blocks.push(copy);
        let [params, args] = [tight.body, guard].map(|block| function.blocks[block].params.clone());
        let at_entry = |value| params.iter().position(|&p| p == value).map_or(value, |at| args[at]);
        let mut code = Emitter::new(&mut function.types, function.blocks[guard].exit_origin);
        let condition = emit_tests(&mut code, &plan.tests, at_entry);
        let edges =
            [(fast, LIKELY_APART), (tight.body, 1. - LIKELY_APART)].map(|(target, likelihood)| {
                Edge { target, args: Values::from_slice(&args), likelihood }
            });
        function.blocks[guard].insts = code.insts;
        function.blocks[guard].exit = Exit::Branch { condition, edges };
    }
    if !plans.is_empty() {
        function.restore_ssa();
    }
    !plans.is_empty()
}

/// `None` unless the tests would settle every pair with a store that is in doubt.
fn plan(function: &Function, aliases: &Aliases, tight: &TightLoop) -> Option<Plan> {
    let insts = &function.blocks[tight.body].insts;
    let stores = || insts.iter().filter(|inst| inst.is_store());
    let stride = aliases.stride(&[tight.body], &aliases.address(stores().next()?)?)?;
    let window = (stride as i32).unsigned_abs().checked_mul(Stream::WINDOW)?;
    let mut arrays: Vec<Array> = Vec::new();
    let mut groups = vec![None; insts.len()];
    for (inst, group) in insts.iter().zip(&mut groups).filter(|(inst, _)| inst.is_access()) {
        if stores().all(|store| aliases.are_always_apart(store, inst)) {
            continue;
        }
        let address = aliases.address(inst)?;
        if aliases.stride(&[tight.body], &address)? != stride || window > MAX_REACH {
            return None;
        }
        let distance =
            |array: &Array| Some((address.distance_from(&array.first)? as i32).unsigned_abs());
        let index =
            arrays.iter().position(|array| distance(array).is_some()).unwrap_or_else(|| {
                arrays.push(Array { first: address, reach: 0, is_written: false });
                arrays.len() - 1
            });
        let distance = distance(&arrays[index]).filter(|&distance| distance < MAX_REACH)?;
        arrays[index].reach = arrays[index].reach.max(distance + Type::I64.bytes());
        arrays[index].is_written |= inst.is_store();
        *group = Some(index as u8);
    }
    let mut tests = Vec::new();
    for (index, a) in arrays.iter().enumerate() {
        for b in arrays[..index].iter().filter(|b| a.is_written || b.is_written) {
            tests.push((a.first.plus(&b.first, u32::MAX)?, a.reach + b.reach + window));
        }
    }
    (1..=MAX_OVERLAP_TESTS).contains(&tests.len()).then_some(Plan { groups, tests })
}

fn emit_tests(
    code: &mut Emitter,
    tests: &[(Sum, u32)],
    at_entry: impl Fn(Value) -> Value,
) -> Value {
    let mut all = code.constant(Type::I32, 1);
    for (distance, least) in tests {
        let mut sum = code.constant(Type::I32, distance.constant.wrapping_add(*least).into());
        for (value, factor) in distance.terms() {
            let term =
                code.with_constant(Mul, at_entry(value), (factor as i32).unsigned_abs().into());
            sum = code.alu(if (factor as i32) < 0 { Sub } else { Add }, &[sum, term]);
        }
        let is_far = code.with_constant(GtU, sum, (2 * least).into());
        all = code.alu(And, &[all, is_far]);
    }
    all
}
