//! Which values each block needs, and how soon.

use crate::analysis::{Cfg, Loops};
use crate::select::Selected;
use crate::ssa::{BlockId, Edge, Value};
use cranelift_entity::SecondaryMap;

/// Roughly how many drops pass before a value's next use. Unlikely edges count as long.
pub type Distance = u32;

/// The length of an edge that is taken half of the time.
const HALVING: f32 = 6.0;
/// What leaving a loop adds, for the iterations that come first.
const LOOP_EXIT: Distance = 100;

/// Floating constants are never live: they are made where they are used.
pub struct Liveness {
    /// Sorted by value. A block's own parameters are included, if they are used.
    live_in: SecondaryMap<BlockId, Vec<(Value, Distance)>>,
}

impl Liveness {
    pub fn of(selected: &Selected, cfg: &Cfg, loops: &Loops) -> Liveness {
        let function = &selected.function;
        let mut defined_in = SecondaryMap::<Value, Option<BlockId>>::new();
        let mut own_uses = SecondaryMap::<BlockId, Vec<(Value, Distance)>>::new();
        let mut drops = SecondaryMap::<BlockId, Distance>::new();
        for &id in cfg.order() {
            let block = &function.blocks[id];
            let mut uses = Vec::new();
            for inst in block.insts.iter().filter(|inst| !selected.floats(inst)) {
                uses.extend(inst.args.iter().map(|&arg| (arg, drops[id])));
                inst.results.iter().for_each(|&result| defined_in[result] = Some(id));
                drops[id] += inst.results.len() as Distance;
            }
            uses.extend(block.exit.operands().iter().map(|&value| (value, drops[id])));
            own_uses[id] = uses;
        }

        let mut liveness = Liveness { live_in: SecondaryMap::new() };
        let mut stale = SecondaryMap::<BlockId, bool>::with_default(true);
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &id in cfg.order().iter().rev() {
                if !std::mem::take(&mut stale[id]) {
                    continue;
                }
                let mut live = own_uses[id].clone();
                for edge in function.blocks[id].exit.edges() {
                    let detour = drops[id] + detour(loops, id, edge);
                    let needs = liveness.across(selected, edge);
                    live.extend(needs.map(|(value, far)| (value, far.saturating_add(detour))));
                }
                live.retain(|&(value, _)| {
                    defined_in[value] != Some(id) && selected.floating[value].is_none()
                });
                live.sort();
                live.dedup_by_key(|&mut (value, _)| value);
                // Distances are only advice, so they need not reach their fixed point.
                if live.len() != liveness.live_in[id].len() {
                    cfg.predecessors(id).for_each(|before| stale[before] = true);
                    changed = true;
                }
                liveness.live_in[id] = live;
            }
        }
        liveness
    }

    pub fn at(&self, block: BlockId) -> &[(Value, Distance)] {
        &self.live_in[block]
    }

    pub fn distance(&self, block: BlockId, value: Value) -> Option<Distance> {
        let live = self.at(block);
        live.binary_search_by_key(&value, |&(value, _)| value).ok().map(|index| live[index].1)
    }

    /// What an edge must supply, under the names that the values have before it.
    pub fn across<'a>(
        &'a self,
        selected: &'a Selected,
        edge: &'a Edge,
    ) -> impl Iterator<Item = (Value, Distance)> + 'a {
        self.at(edge.target).iter().map(|&(value, far)| (selected.supplier(edge, value), far))
    }
}

/// What an edge adds to a distance.
pub fn detour(loops: &Loops, from: BlockId, edge: &Edge) -> Distance {
    let leaves = loops.innermost(from).is_some_and(|l| !loops.contains(l, edge.target));
    let unlikely = (-edge.likelihood.max(1e-3).log2() * HALVING) as Distance;
    unlikely + if leaves { LOOP_EXIT } else { 0 }
}
