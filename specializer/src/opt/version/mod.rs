//! Gives a loop a second copy, which runs when a test shows that its arrays are apart.
//!
//! A nest of loops is tested once, over the [`ranges`] that it can reach. An inner loop that still
//! waits for its stores, as where rows of one matrix meet, is tested at each entry: by [`distances`]
//! if it is one block whose accesses share a stride, and else by ranges. The accesses of a copy carry what the test
//! has shown, as their [`Stream`].

mod distances;
mod extents;
mod ranges;

use super::cost::Tally;
use super::emit::Emitter;
use super::jam;
use super::tight::{TightLoop, memory_recurrence};
use super::tuning::{
    LIKELY_APART, MAX_NEST_INSTS, MAX_TIGHT_INSTS, MIN_VERSION_SPEEDUP, MIN_VERSIONED_TRIPS,
    SMALL_LOOP,
};
use crate::analysis::{Aliases, Cfg, LoopId, Loops};
use crate::ssa::{BlockId, Edge, EdgeId, Exit, Function, Inst, Stream, Value, Values};
use beltsim_machine::config::Machine;
use extents::Nest;
use std::cell::LazyCell;
use std::ops::RangeInclusive;

/// Its code names the parameters of the loop's header for their first values.
struct Test {
    insts: Vec<Inst>,
    condition: Value,
    /// For each instruction of the loop's blocks in turn, the array that it accesses.
    groups: Vec<Option<u8>>,
    /// See [`Stream::is_whole`].
    is_whole: bool,
}

pub fn loops(function: &mut Function, machine: &Machine) -> bool {
    let mut numbers = 0..=u16::MAX;
    version(function, machine, true, &mut numbers) | version(function, machine, false, &mut numbers)
}

/// Either the outermost nests that can be tested, or inner loops.
fn version(
    function: &mut Function,
    machine: &Machine,
    takes_nests: bool,
    numbers: &mut RangeInclusive<u16>,
) -> bool {
    let cfg = Cfg::of(function);
    let (loops, aliases) = (Loops::of(&cfg), LazyCell::new(|| Aliases::of(function)));
    let insts = |id| loops.blocks(id).iter().flat_map(|&block| &function.blocks[block].insts);
    let is_candidate = |&id: &LoopId| {
        let is_long = loops
            .only_latch(id, &cfg)
            .is_some_and(|back| 1. / (1. - function[back].likelihood) >= MIN_VERSIONED_TRIPS);
        is_long
            && loops.blocks(id).len() <= SMALL_LOOP
            && insts(id).count() <= MAX_TIGHT_INSTS
            && !insts(id).any(Inst::is_call)
    };
    let waits = |id: LoopId| {
        let mut tally = Tally::of(insts(id));
        tally.add_branches(1.);
        let least = MIN_VERSION_SPEEDUP * tally.cycles(machine).ceil();
        insts(id).any(Inst::is_store)
            && memory_recurrence(function, &aliases, loops.blocks(id), machine) as f32 > least
    };
    let wants_lanes = |id: LoopId| {
        let tight = TightLoop::at(function, loops[id].header)
            .filter(|_| takes_nests && loops[id].parent.is_some());
        tight.is_some_and(|tight| jam::lanes(function, &tight, machine) > 1)
    };
    let mut types = None;
    let is_small = |&id: &LoopId| {
        let sizes = loops
            .blocks(id)
            .iter()
            .take(MAX_NEST_INSTS + 1)
            .map(|&block| function.blocks[block].insts.len() + 1);
        sizes.sum::<usize>() <= MAX_NEST_INSTS
    };

    let mut tests: Vec<(LoopId, Test)> = Vec::new();
    for own in loops.inner().filter(is_candidate).filter(|&id| waits(id) || wants_lanes(id)) {
        let types = types.get_or_insert_with(|| function.types.clone());
        let around: Vec<_> = std::iter::successors(loops[own].parent, |&id| loops[id].parent)
            .take_while(is_small)
            .collect();
        let origin = function.blocks[loops[own].header].exit_origin;
        let nest = |id| Nest { function, aliases: &aliases, cfg: &cfg, loops: &loops, id };
        let found = if !takes_nests {
            let body = <[_; 1]>::try_from(loops.blocks(own)).ok();
            let cheap = body.and_then(|[body]| {
                distances::test(function, &aliases, body, Emitter::new(types, origin))
            });
            cheap
                .or_else(|| ranges::test(nest(own), Emitter::new(types, origin)))
                .map(|test| (own, test))
        } else if tests.iter().all(|(tested, _)| !around.contains(tested)) {
            around
                .iter()
                .rev()
                .find_map(|&id| Some((id, ranges::test(nest(id), Emitter::new(types, origin))?)))
        } else {
            None
        };
        tests.extend(found);
    }
    let plans = tests
        .into_iter()
        .zip(numbers)
        .map(|((id, test), number)| (loops.blocks(id), loops.entries(id, &cfg), test, number));
    let plans: Vec<_> = plans.collect();
    let Some(types) = types.filter(|_| !plans.is_empty()) else { return false };
    drop(aliases);
    function.types = types;
    // Every test stands in front of its loop before any exit is copied.
    let guard = |(blocks, entries, ..): &(&[BlockId], Vec<EdgeId>, _, _)| {
        function.add_forwarder(blocks[0], entries)
    };
    let guards: Vec<_> = plans.iter().map(guard).collect();
    for ((blocks, _, test, number), guard) in plans.into_iter().zip(guards) {
        add_copy(function, blocks, guard, test, number);
    }
    function.restore_ssa();
    true
}

fn add_copy(function: &mut Function, blocks: &[BlockId], guard: BlockId, test: Test, number: u16) {
    let Test { mut insts, condition, groups, is_whole } = test;
    let (copies, mut groups) = (function.copy_blocks(blocks), groups.into_iter());
    for &copy in &copies {
        for (inst, group) in function.blocks[copy].insts.iter_mut().zip(&mut groups) {
            inst.stream = group.map(|group| Stream { test: number, group, is_whole });
        }
    }
    let [params, args] = [blocks[0], guard].map(|block| function.blocks[block].params.clone());
    let at_entry =
        |value| params.iter().position(|&param| param == value).map_or(value, |at| args[at]);
    insts.iter_mut().for_each(|inst| inst.replace_uses(at_entry));
    let edges = [(copies[0], LIKELY_APART), (blocks[0], 1. - LIKELY_APART)]
        .map(|(target, likelihood)| Edge { target, args: Values::from_slice(&args), likelihood });
    function.blocks[guard].insts = insts;
    function.blocks[guard].exit = Exit::Branch { condition, edges };
}
