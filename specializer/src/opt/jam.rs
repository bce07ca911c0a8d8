//! Unroll and jam: runs several iterations of an outer loop side by side, where its inner loop
//! waits for its own last result, as a sum of floating-point numbers does.
//!
//! # Method
//! Each iteration is a *lane*. A value is *varying* if it depends on the outer loop's counters, and
//! then exists once for each lane. Any other is computed once for all. So every branch but the one
//! back must be the same for all lanes. The original loop runs the iterations that are left over.
//!
//! # Invariants
//! - Nothing in the loop can trap, and no lane touches what another stores, so their order is free.
//!   [`version`](super::version) has shown that for different arrays.
//! - The last lane keeps the original names, so it alone is seen after the loop.
//!
//! # Example
//! With two lanes, `for i { for j { t += a[i][j] * x[j] } y[i] = t }` loads `x[j]` once for two sums.

use super::counted::{Count, CountedLoop};
use super::emit::Emitter;
use super::tight::TightLoop;
use super::tuning::{MAX_JAMMED_INSTS, MAX_LANES, MIN_JAM_SPEEDUP, OPERANDS_PER_LANE};
use crate::analysis::{Aliases, Cfg, LoopId, Loops, Sum, parts};
use crate::ssa::{Block, BlockId, Edge, EdgeId, Exit, Function, Inst, Value, Values};
use beltsim_machine::config::{IssueOrder, Machine};
use beltsim_machine::ops::{Action, Opcode::*};
use rustc_hash::{FxHashMap, FxHashSet};

struct Plan<'a> {
    blocks: &'a [BlockId],
    entries: Vec<EdgeId>,
    back: EdgeId,
    count: Count,
    lanes: u32,
    varying: FxHashSet<Value>,
    /// The parameters that differ by the same amount from each lane to the next. One stands for all.
    spacings: FxHashMap<Value, Sum>,
}

/// How many copies of a tight loop the machine could run in the time of one.
pub fn lanes(function: &Function, tight: &TightLoop, machine: &Machine) -> u32 {
    // Such a core overlaps one sum with the next by itself.
    let is_reordering = machine.core.is_some_and(|core| core.issue == IssueOrder::OutOfOrder);
    let speedup = tight.value_recurrence(function, machine) as f32
        / tight.tally(function).cycles(machine).max(1.);
    let room = (machine.operands() as u32 / OPERANDS_PER_LANE).clamp(1, MAX_LANES);
    if speedup < MIN_JAM_SPEEDUP || is_reordering {
        1
    } else {
        1 << (speedup.ceil() as u32).next_power_of_two().min(room).ilog2()
    }
}

pub fn loops(function: &mut Function, machine: &Machine) -> bool {
    let mut tights = TightLoop::all(function);
    tights.retain(|tight| {
        function.blocks[tight.body].insts.iter().any(Inst::is_in_bounds)
            && lanes(function, tight, machine) > 1
    });
    if tights.is_empty() {
        return false;
    }
    let (cfg, aliases) = (Cfg::of(function), Aliases::of(function));
    let loops = Loops::of(&cfg);
    let around = |tight: &TightLoop| {
        Some((loops[loops.headed_by(tight.body)?].parent?, lanes(function, tight, machine)))
    };
    let outers: std::collections::BTreeMap<_, _> =
        tights.iter().filter_map(around).filter(|&(id, _)| loops[id].height == 1).collect();
    let plans: Vec<_> = outers
        .into_iter()
        .filter_map(|(id, lanes)| plan(function, &aliases, &cfg, &loops, id, lanes))
        .collect();
    let guards: Vec<_> =
        plans.iter().map(|plan| function.add_forwarder(plan.blocks[0], &plan.entries)).collect();
    plans.iter().zip(guards).for_each(|(plan, guard)| plan.apply(function, guard));
    if !plans.is_empty() {
        function.restore_ssa();
    }
    !plans.is_empty()
}

fn plan<'a>(
    function: &Function,
    aliases: &Aliases,
    cfg: &Cfg,
    loops: &'a Loops,
    id: LoopId,
    lanes: u32,
) -> Option<Plan<'a>> {
    let (blocks, back) = (loops.blocks(id), loops.only_latch(id, cfg)?);
    let (outer, insts) = (CountedLoop { function, aliases, blocks, back }, || {
        blocks.iter().flat_map(|&block| &function.blocks[block].insts)
    });
    let is_free = |inst: &Inst| {
        !inst.may_trap() && !matches!(inst.action, Action::SetGlobal(_) | Action::Check)
    };
    if insts().count() > MAX_JAMMED_INSTS || !insts().all(is_free) {
        return None;
    }
    let count = outer.count().filter(|count| count.is_exact)?;
    let steps =
        outer.params().iter().enumerate().map(|(index, &param)| Some((param, outer.step(index)?)));
    let (mut spacings, varying): (FxHashMap<_, _>, _) =
        (steps.collect::<Option<_>>()?, varying(outer));
    let is_together = |&block: &BlockId| {
        let exit = &function.blocks[block].exit;
        let stays = |edge: &Edge| blocks.contains(&edge.target);
        block == back.from && exit.edges().iter().filter(|edge| stays(edge)).count() == 1
            || exit.edges().iter().all(stays)
                && !exit.operands().iter().any(|value| varying.contains(value))
    };
    let spacing = |sum: Sum| {
        let mut terms = sum.terms().filter(|(term, _)| varying.contains(term));
        terms.try_fold(Sum::default(), |total, (term, factor)| {
            total.plus(spacings.get(&term)?, factor)
        })
    };
    // Each lane has a place of its own in an array that is stored to.
    let is_private = |store: &Inst, other: &Inst| {
        let is_fixed = |sum: &Sum| {
            sum.terms().all(|(term, _)| outer.is_invariant(term) || spacings.contains_key(&term))
        };
        let apart = aliases
            .address(store)
            .filter(is_fixed)
            .and_then(spacing)
            .and_then(|sum| sum.distance_from(&Sum::default()));
        let size = parts(store).0.width.bytes().max(parts(other).0.width.bytes());
        aliases.distance(store, other) == Some(0)
            && apart
                .is_some_and(|apart| (size..1 << 24).contains(&apart.cast_signed().unsigned_abs()))
    };
    let is_apart = |store: &Inst| {
        insts()
            .filter(|inst| inst.is_access())
            .all(|other| aliases.are_apart_throughout(store, other) || is_private(store, other))
    };
    // A test within this loop says nothing about other lanes.
    let tests: FxHashSet<_> = insts().filter_map(|inst| Some(inst.stream?.test)).collect();
    if tests.len() > 1
        || !blocks.iter().all(is_together)
        || !insts().filter(|inst| inst.is_store()).all(is_apart)
    {
        return None;
    }

    let mut inner_counters = Vec::new();
    for inner in blocks[1..].iter().filter_map(|&block| loops.headed_by(block)) {
        let (Some(back), &[entry]) = (loops.only_latch(inner, cfg), &loops.entries(inner, cfg)[..])
        else {
            continue;
        };
        let inner = CountedLoop { blocks: loops.blocks(inner), back, ..outer };
        for (index, &param) in
            inner.params().iter().enumerate().filter(|(_, param)| varying.contains(param))
        {
            let step = inner
                .step(index)
                .filter(|step| step.terms().all(|(term, _)| !varying.contains(&term)));
            inner_counters.extend(step.and_then(|_| {
                Some((param, spacing(aliases.sums.get(function[entry].args[index]))?))
            }));
        }
    }
    spacings.extend(inner_counters);
    Some(Plan { blocks, entries: loops.entries(id, cfg), back, count, lanes, varying, spacings })
}

fn varying(outer: CountedLoop) -> FxHashSet<Value> {
    let mut varying: FxHashSet<_> = outer.params().iter().copied().collect();
    loop {
        let known = varying.len();
        for block in outer.blocks.iter().map(|&block| &outer.function.blocks[block]) {
            for inst in &block.insts {
                if inst.args.iter().any(|arg| varying.contains(arg)) {
                    varying.extend(&inst.results);
                }
            }
            for edge in block.exit.edges().iter().filter(|edge| outer.blocks.contains(&edge.target))
            {
                for (arg, &param) in
                    edge.args.iter().zip(&outer.function.blocks[edge.target].params)
                {
                    varying.extend(varying.contains(arg).then_some(param));
                }
            }
        }
        if varying.len() == known {
            return varying;
        }
    }
}

impl Plan<'_> {
    fn apply(&self, function: &mut Function, guard: BlockId) {
        let (copies, last) = (function.copy_blocks(self.blocks), self.lanes - 1);
        let mut names = FxHashMap::default();
        for value in self
            .blocks
            .iter()
            .flat_map(|&block| function.blocks[block].definitions())
            .filter(|value| self.varying.contains(value))
        {
            names.extend(
                (0..last).map(|lane| ((value, lane), function.types.push(function.types[value]))),
            );
        }
        let name = |value: Value, lane: u32| names.get(&(value, lane)).copied().unwrap_or(value);
        let copies_of = |param: &Value| {
            if self.varying.contains(param) && !self.spacings.contains_key(param) {
                0..self.lanes
            } else {
                last..self.lanes
            }
        };

        for (&original, &copy) in self.blocks.iter().zip(&copies) {
            let Block { params, insts, mut exit, exit_origin } =
                std::mem::take(&mut function.blocks[copy]);
            let mut code = Emitter::new(&mut function.types, exit_origin);
            for (param, spacing) in
                params.iter().filter_map(|param| Some((*param, self.spacings.get(param)?)))
            {
                for lane in 0..last {
                    let behind = code.sum(
                        &Sum::default()
                            .plus(spacing, lane.wrapping_sub(last))
                            .expect("it has no more terms"),
                    );
                    code.alu(Add, &[param, behind]);
                    code.insts.last_mut().expect("it is the sum").results[0] = name(param, lane);
                }
            }
            for inst in insts {
                let is_varying = inst.args.iter().any(|arg| self.varying.contains(arg));
                for lane in if is_varying { 0 } else { last }..self.lanes {
                    let mut own = inst.clone();
                    own.args
                        .iter_mut()
                        .chain(&mut own.results)
                        .for_each(|value| *value = name(*value, lane));
                    code.insts.push(own);
                }
            }
            for (index, edge) in exit.edges_mut().iter_mut().enumerate() {
                if (EdgeId { from: original, index }) == self.back {
                    edge.target = guard;
                } else if let Some(at) = copies.iter().position(|&copy| copy == edge.target) {
                    let passed = edge.args.iter().zip(&function.blocks[self.blocks[at]].params);
                    edge.args = passed
                        .flat_map(|(&arg, param)| copies_of(param).map(move |lane| name(arg, lane)))
                        .collect();
                }
            }
            let params = params
                .iter()
                .flat_map(|param| copies_of(param).map(|lane| name(*param, lane)))
                .collect();
            function.blocks[copy] = Block { params, insts: code.insts, exit, exit_origin };
        }
        self.write_guard(function, guard, copies[0]);
    }

    /// It leads to the lanes while enough iterations are left, with the counters of the last.
    fn write_guard(&self, function: &mut Function, guard: BlockId, lanes: BlockId) {
        let (firsts, last) = (Values::from_slice(&function.blocks[guard].params), self.lanes - 1);
        let mut code = Emitter::new(&mut function.types, function.blocks[guard].exit_origin);
        let left = self.count.emit_left(&mut code, firsts[self.count.index]);
        let condition =
            code.with_constant(GeU, left, (last * self.count.step.unsigned_abs()).into());
        let lasts =
            function.blocks[self.blocks[0]].params.iter().zip(&firsts).map(|(param, &first)| {
                let ahead = code.sum(
                    &Sum::default()
                        .plus(&self.spacings[param], last)
                        .expect("it has no more terms"),
                );
                code.alu(Add, &[first, ahead])
            });
        let edges = [
            Edge { target: lanes, args: lasts.collect(), likelihood: 0.9 },
            Edge { target: self.blocks[0], args: firsts, likelihood: 0.1 },
        ];
        function.blocks[guard].insts = code.insts;
        function.blocks[guard].exit = Exit::Branch { condition, edges };
    }
}
