//! Trying schedules on a copy of a loop that stands alone, so that a failure changes nothing and
//! costs no more than the loop's size.

use super::Plan;
use super::cycle::Cycle;
use super::graph::Graph;
use super::rewrite;
use crate::backend::context::Context;
use crate::backend::schedule::first_lap;
use crate::backend::select::Selected;
use crate::ssa::{BlockId, Edge, EdgeId, Exit, Function, Inst, Value, Values};
use beltsim_machine::ops::Action;
use rustc_hash::FxHashMap;

pub struct Trial<'c> {
    cx: &'c Context<'c>,
    selected: Selected,
    cycle: Cycle,
    /// How many values from before the loop it reads, apart from those that cost nothing to make.
    invariants: usize,
}

impl<'c> Trial<'c> {
    /// The entry stands for all that comes before the loop.
    pub fn extract(cx: &'c Context<'c>, original: &Cycle) -> Trial<'c> {
        let mut selected = Selected::default();
        let entry = selected.function.add_block();
        let mut names = FxHashMap::default();
        let blocks = copy_cycle(cx, original, &mut selected.function, &mut names);

        let mut outside = Vec::new();
        let Selected { function, floating, pinned, .. } = &mut selected;
        let types = &mut function.types;
        for &id in &blocks {
            function.blocks[id].replace_uses(|old| {
                *names.entry(old).or_insert_with(|| {
                    let new = types.push(cx.function.types[old]);
                    floating[new] = cx.selected.floating[old].clone();
                    pinned[new] = cx.selected.pinned[old].clone();
                    outside.push(new);
                    new
                })
            });
        }
        let params = function.blocks[blocks[0]].params.iter();
        let firsts: Values = params.map(|&param| types.push(types[param])).collect();
        let start = &mut function.blocks[entry];
        for &value in outside.iter().chain(&firsts) {
            // Any operation without operands stands for a value that is not known.
            let action = floating[value].clone().unwrap_or(Action::MemorySize);
            start.insts.push(Inst::new(action, &[], Values::from_slice(&[value]), None));
        }
        start.exit = Exit::Jump(Edge::certain(blocks[0], firsts));

        let back = EdgeId { from: blocks[blocks.len() - 1], index: original.back.index };
        let sole_entry = Some(EdgeId { from: entry, index: 0 });
        let cycle = Cycle { blocks, back, sole_entry, ..original.clone() };
        let is_kept =
            |value| selected.floating[value].is_none() || selected.is_costly_constant(value);
        let invariants = outside.iter().filter(|&&value| is_kept(value)).count();
        Trial { cx, selected, cycle, invariants }
    }

    pub fn plain_interval(&self) -> u32 {
        let cx = Context::new(&self.selected, self.cx.machine, self.cx.options);
        first_lap(&cx, self.cycle.blocks[0]).unwrap_or(u32::MAX)
    }

    /// If the belt can follow this timetable, whether the invariants can ride as well.
    pub fn fit(&self, graph: &Graph, interval: u32, times: &[i32]) -> Option<bool> {
        let (waiting, length) = (graph.mean_live(times, interval), self.cx.machine.operands());
        let passing = graph.nodes.len().div_ceil(interval as usize);
        // With so much room a trial next to never fails, and a plan can still be withdrawn.
        if (waiting + passing + self.invariants) * 2 <= length {
            return Some(true);
        }
        let ways = [true, false].into_iter().filter(|&ride| ride || self.invariants > 0);
        ways.filter(|_| waiting <= length * 5 / 4).find(|&invariants_ride| {
            self.fits(graph, &Plan { interval, times: times.to_vec(), invariants_ride })
        })
    }

    fn fits(&self, graph: &Graph, plan: &Plan) -> bool {
        let mut selected = self.selected.clone();
        let kernel = selected.function.blocks.next_key();
        rewrite::overlap(&mut selected, &self.cycle, graph, plan, self.cx.machine);
        first_lap(&Context::new(&selected, self.cx.machine, self.cx.options), kernel).is_some()
    }
}

/// Copies the blocks, and behind each exit puts one that reads what the loop has made for it. What
/// they define gets new `names`, but their uses are left to be renamed.
fn copy_cycle(
    cx: &Context,
    cycle: &Cycle,
    function: &mut Function,
    names: &mut FxHashMap<Value, Value>,
) -> Vec<BlockId> {
    let copies: Vec<BlockId> = cycle.blocks.iter().map(|_| function.add_block()).collect();
    for value in cycle.blocks.iter().flat_map(|&id| cx.function.blocks[id].definitions()) {
        names.insert(value, function.types.push(cx.function.types[value]));
    }
    for (position, &from) in cycle.blocks.iter().enumerate() {
        let mut block = cx.function.blocks[from].clone();
        for (index, edge) in block.exit.edges_mut().iter_mut().enumerate() {
            if (EdgeId { from, index }) == cycle.back {
                edge.target = copies[0];
            } else if cycle.blocks.get(position + 1) == Some(&edge.target) {
                edge.target = copies[position + 1];
            } else {
                let made = cx.liveness.across(cx.function, edge).filter_map(|(v, _)| names.get(&v));
                let reads = made.map(|&v| Inst::new(Action::Check, &[v], Values::new(), None));
                let behind = function.add_block();
                function.blocks[behind].insts = reads.collect();
                (edge.target, edge.args) = (behind, Values::new());
            }
        }
        let results = block.insts.iter_mut().flat_map(|inst| &mut inst.results);
        block.params.iter_mut().chain(results).for_each(|value| *value = names[value]);
        function.blocks[copies[position]] = block;
    }
    copies
}
