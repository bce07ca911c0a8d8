//! Trying schedules on a copy of a loop that stands alone, so that a failure changes nothing and
//! costs no more than the loop's size.

use super::cycle::Cycle;
use super::graph::Graph;
use super::{Plan, rewrite};
use crate::schedule::{Context, first_lap};
use crate::select::Selected;
use crate::ssa::{BlockId, Edge, EdgeId, Exit, Function, Inst, Value, Values};
use beltsim_machine::ops::Action;
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

pub struct Trial<'c> {
    cx: &'c Context<'c>,
    selected: Selected,
    cycle: Cycle,
    /// How many values from before the loop it reads, apart from those that cost nothing to make.
    invariants: usize,
}

impl<'c> Trial<'c> {
    /// The entry stands for all that comes before the loop, and behind each exit is a block that
    /// reads what the loop has made for it.
    pub fn extract(cx: &'c Context<'c>, original: &Cycle) -> Trial<'c> {
        let mut function = Function::default();
        let entry = function.add_block();
        let blocks: Vec<BlockId> = original.blocks.iter().map(|_| function.add_block()).collect();
        let mut names = FxHashMap::<Value, Value>::default();
        for value in original.blocks.iter().flat_map(|&id| cx.function.blocks[id].definitions()) {
            names.insert(value, function.types.push(cx.function.types[value]));
        }
        let made = names.clone();
        for (position, &id) in original.blocks.iter().enumerate() {
            let mut block = cx.function.blocks[id].clone();
            for (index, edge) in block.exit.edges_mut().iter_mut().enumerate() {
                if (EdgeId { from: id, index }) == original.back {
                    edge.target = blocks[0];
                } else if original.blocks.get(position + 1) == Some(&edge.target) {
                    edge.target = blocks[position + 1];
                } else {
                    let needs =
                        cx.liveness.across(cx.function, edge).filter_map(|(v, _)| made.get(&v));
                    let reads = needs
                        .map(|&v| Inst::new(Action::Check, &[v], Values::new(), None))
                        .collect();
                    (edge.target, edge.args) = (function.add_block(), Values::new());
                    function.blocks[edge.target].insts = reads;
                }
            }
            block.params.iter_mut().for_each(|param| *param = made[param]);
            block.insts.iter_mut().flat_map(|inst| &mut inst.results).for_each(|r| *r = made[r]);
            function.blocks[blocks[position]] = block;
        }

        let mut outside = Vec::new();
        let Function { blocks: all, types, .. } = &mut function;
        for &id in &blocks {
            all[id].replace_uses(|value| {
                *names.entry(value).or_insert_with(|| {
                    outside.push((value, types.push(cx.function.types[value])));
                    outside[outside.len() - 1].1
                })
            });
        }
        let firsts: Values = all[blocks[0]].params.iter().map(|&p| types.push(types[p])).collect();
        let mut selected = Selected {
            function,
            floating: SecondaryMap::new(),
            pinned: SecondaryMap::new(),
            may_be_none: SecondaryMap::new(),
            kernels: SecondaryMap::new(),
        };
        for &(old, new) in &outside {
            selected.floating[new] = cx.selected.floating[old].clone();
            selected.pinned[new] = cx.selected.pinned[old].clone();
        }
        let start = &mut selected.function.blocks[entry];
        for value in outside.iter().map(|&(_, new)| new).chain(firsts.iter().copied()) {
            let action = selected.floating[value].clone().unwrap_or(Action::MemorySize);
            start.insts.push(Inst::new(action, &[], Values::from_slice(&[value]), None));
        }
        start.exit = Exit::Jump(Edge::certain(blocks[0], firsts));

        let back = EdgeId { from: blocks[blocks.len() - 1], index: original.back.index };
        let sole_entry = Some(EdgeId { from: entry, index: 0 });
        let cycle = Cycle { blocks, back, sole_entry, ..original.clone() };
        let is_kept =
            |value| selected.floating[value].is_none() || selected.is_costly_constant(value);
        let invariants = outside.iter().filter(|&&(_, value)| is_kept(value)).count();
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
