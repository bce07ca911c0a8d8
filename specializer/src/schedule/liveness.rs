//! Which values each block needs, and how soon.

use crate::analysis::{Cfg, Loops};
use crate::select::Selected;
use crate::ssa::{BlockId, Edge, Function, Value};
use cranelift_entity::SecondaryMap;

/// Roughly how many drops pass before a value's next use. Unlikely edges count as long.
pub type Distance = u32;

/// A live value, and how far away its next use is.
pub type Need = (Value, Distance);

/// The length of an edge that is taken half of the time.
const HALVING: f32 = 6.0;
/// What leaving a loop adds, for the iterations that come first.
const LOOP_EXIT: Distance = 100;

/// Floating constants are never live: they are made where they are used.
pub struct Liveness {
    /// Sorted by value. A block's own parameters are included, if they are used.
    live_in: SecondaryMap<BlockId, Vec<Need>>,
}

impl Liveness {
    pub fn of(selected: &Selected, cfg: &Cfg, loops: &Loops) -> Liveness {
        let function = &selected.function;
        let mut defined_in = function.value_table::<Option<BlockId>>();
        let mut own_uses = function.block_table::<Vec<Need>>();
        let mut drops = function.block_table::<Distance>();
        let (mut live, mut beyond, mut merged) = (Vec::new(), Vec::new(), Vec::new());
        let is_outer = |value, id, defined_in: &SecondaryMap<Value, _>| {
            defined_in[value] != Some(id) && selected.floating[value].is_none()
        };
        for &id in cfg.order() {
            let block = &function.blocks[id];
            for inst in block.insts.iter().filter(|inst| !selected.floats(inst)) {
                live.extend(inst.args.iter().map(|&arg| (arg, drops[id])));
                inst.results.iter().for_each(|&result| defined_in[result] = Some(id));
                drops[id] += inst.results.len() as Distance;
            }
            live.extend(block.exit.operands().iter().map(|&value| (value, drops[id])));
            live.retain(|&(value, _)| is_outer(value, id, &defined_in));
            keep_nearest(&mut live);
            own_uses[id] = live.clone();
            live.clear();
        }

        let mut liveness = Liveness { live_in: function.block_table() };
        let mut is_settled = function.block_table::<bool>();
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &id in cfg.order().iter().rev() {
                if std::mem::replace(&mut is_settled[id], true) {
                    continue;
                }
                live.clone_from(&own_uses[id]);
                for edge in function.blocks[id].exit.edges() {
                    let detour = drops[id] + detour(loops, id, edge);
                    let needs = liveness.across(function, edge);
                    beyond.clear();
                    needs.for_each(|(value, far)| {
                        if is_outer(value, id, &defined_in) {
                            beyond.push((value, far.saturating_add(detour)));
                        }
                    });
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
    let unlikely = (-edge.likelihood.max(1e-3).log2() * HALVING) as Distance;
    unlikely + if leaves { LOOP_EXIT } else { 0 }
}
