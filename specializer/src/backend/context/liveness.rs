//! Which values each block needs, and how soon.

use crate::analysis::{Cfg, Loops};
use crate::backend::select::Selected;
use crate::backend::tuning::{HALVING_DISTANCE, LOOP_EXIT_DISTANCE};
use crate::ssa::{BlockId, Edge, Function, Value};
use cranelift_entity::SecondaryMap;

/// Roughly how many drops pass before a value's next use. Unlikely edges count as long.
pub type Distance = u32;

/// A live value, and how far away its next use is.
pub type Need = (Value, Distance);

/// Floating constants are never live: they are made where they are used.
pub struct Liveness {
    /// Sorted by value. A block's own parameters are included, if they are used.
    live_in: SecondaryMap<BlockId, Vec<Need>>,
}

/// What each block does to values, whatever follows it.
struct Summaries<'a> {
    selected: &'a Selected,
    defined_in: SecondaryMap<Value, Option<BlockId>>,
    /// Its own reads of values from before it.
    reads: SecondaryMap<BlockId, Vec<Need>>,
    drops: SecondaryMap<BlockId, Distance>,
}

impl<'a> Summaries<'a> {
    fn of(selected: &'a Selected, cfg: &Cfg) -> Summaries<'a> {
        let function = &selected.function;
        let (reads, drops) = (function.block_table(), function.block_table());
        let mut all = Summaries { selected, defined_in: function.value_table(), reads, drops };
        let mut reads = Vec::with_capacity(64);
        for &id in cfg.order() {
            let (block, mut drops) = (&function.blocks[id], 0);
            for inst in block.insts.iter().filter(|inst| !selected.floats(inst)) {
                all.add_outer(id, inst.args.iter().map(|&arg| (arg, drops)), &mut reads);
                inst.results.iter().for_each(|&result| all.defined_in[result] = Some(id));
                drops += inst.results.len() as Distance;
            }
            all.add_outer(id, block.exit.operands().iter().map(|&v| (v, drops)), &mut reads);
            keep_nearest(&mut reads);
            (all.reads[id], all.drops[id]) = (reads.clone(), drops);
            reads.clear();
        }
        all
    }

    /// Adds the needs that a block cannot meet itself.
    fn add_outer(&self, id: BlockId, needs: impl Iterator<Item = Need>, list: &mut Vec<Need>) {
        for need @ (value, _) in needs {
            if self.defined_in[value] != Some(id) && self.selected.floating[value].is_none() {
                list.push(need);
            }
        }
    }
}

impl Liveness {
    pub fn of(selected: &Selected, cfg: &Cfg, loops: &Loops) -> Liveness {
        let (function, summaries) = (&selected.function, Summaries::of(selected, cfg));
        let mut liveness = Liveness { live_in: function.block_table() };
        let [mut live, mut beyond, mut merged] = [(); 3].map(|()| Vec::with_capacity(64));
        let mut is_settled = function.block_table::<bool>();
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &id in cfg.order().iter().rev() {
                if std::mem::replace(&mut is_settled[id], true) {
                    continue;
                }
                live.clone_from(&summaries.reads[id]);
                for edge in function.blocks[id].exit.edges() {
                    let detour = summaries.drops[id] + detour(loops, id, edge);
                    let further = |(value, far): Need| (value, far.saturating_add(detour));
                    beyond.clear();
                    summaries.add_outer(
                        id,
                        liveness.across(function, edge).map(further),
                        &mut beyond,
                    );
                    if !edge.args.is_empty() {
                        keep_nearest(&mut beyond);
                    }
                    merge(&live, &beyond, &mut merged);
                    std::mem::swap(&mut live, &mut merged);
                }
                // Distances are only advice, so they need not reach their fixed point.
                if live.len() != liveness.live_in[id].len() {
                    cfg.predecessors(id).for_each(|before| is_settled[before] = false);
                    changed = true;
                }
                liveness.live_in[id].clone_from(&live);
            }
        }
        liveness
    }

    pub fn at(&self, block: BlockId) -> &[Need] {
        &self.live_in[block]
    }

    pub fn distance(&self, block: BlockId, value: Value) -> Option<Distance> {
        let live = self.at(block);
        live.binary_search_by_key(&value, |&(value, _)| value).ok().map(|index| live[index].1)
    }

    /// What an edge must supply, under the names that the values have before it.
    pub fn across<'a>(
        &'a self,
        function: &'a Function,
        edge: &'a Edge,
    ) -> impl Iterator<Item = Need> + 'a {
        let supplier = function.supplier(edge);
        self.at(edge.target).iter().map(move |&(value, far)| (supplier(value), far))
    }
}

/// Sorts by value, and leaves one need for each.
fn keep_nearest(needs: &mut Vec<Need>) {
    needs.sort_unstable();
    needs.dedup_by_key(|&mut (value, _)| value);
}

/// The same for two lists that are each in that form.
fn merge(mut left: &[Need], mut right: &[Need], merged: &mut Vec<Need>) {
    merged.clear();
    while let ([a, ..], [b, ..]) = (left, right) {
        merged.push(*a.min(b));
        (left, right) = (&left[usize::from(a.0 <= b.0)..], &right[usize::from(b.0 <= a.0)..]);
    }
    merged.extend_from_slice(left);
    merged.extend_from_slice(right);
}

/// What an edge adds to a distance.
pub fn detour(loops: &Loops, from: BlockId, edge: &Edge) -> Distance {
    let leaves = loops.innermost(from).is_some_and(|l| !loops.contains(l, edge.target));
    let unlikely = (-edge.likelihood.max(1e-3).log2() * HALVING_DISTANCE) as Distance;
    unlikely + if leaves { LOOP_EXIT_DISTANCE } else { 0 }
}
