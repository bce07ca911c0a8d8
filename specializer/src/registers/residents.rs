//! Choosing the live values that are in registers at each label. The others wait in their homes.
//!
//! The registers are followed forward through the SSA, and a label keeps what its likely branches
//! hold. So a value that has been evicted comes back only when it is needed.

use super::held::{Held, room};
use super::reverse_scan;
use crate::schedule::{Context, Distance, detour};
use crate::ssa::{BlockId, Value};
use beltsim_machine::config::Allocator;
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

/// Loops learn what their branches back hold in one pass, and nested ones in the next.
const PASSES: usize = 3;

pub fn residents(cx: &Context) -> SecondaryMap<BlockId, Vec<Value>> {
    let mut walk = Walk {
        cx,
        room: room(cx),
        survivors: SecondaryMap::new(),
        on_entry: SecondaryMap::new(),
        on_exit: SecondaryMap::new(),
        is_crowded: false,
    };
    if cx.machine.allocator == Allocator::ReverseScan {
        walk.survivors = reverse_scan::survivors(cx);
        // The scan has done the evicting, and the walk only puts off the fills.
        walk.room = cx.machine.operands();
    }
    for _ in 0..PASSES {
        for &block in cx.loops.order() {
            walk.on_entry[block] = walk.enter(block);
            walk.on_exit[block] = Some(walk.leave(block));
        }
        if !walk.is_crowded || cx.loops.ids().next().is_none() {
            break;
        }
    }
    walk.on_entry
}

struct Walk<'c> {
    cx: &'c Context<'c>,
    room: usize,
    /// What the reverse scan has not evicted, if it is the allocator.
    survivors: SecondaryMap<BlockId, Option<Vec<Value>>>,
    on_entry: SecondaryMap<BlockId, Vec<Value>>,
    on_exit: SecondaryMap<BlockId, Option<Vec<Value>>>,
    /// Some block has a live value that is in no register.
    is_crowded: bool,
}

fn allows(values: &Option<Vec<Value>>, value: Value) -> bool {
    values.as_ref().is_none_or(|values| values.binary_search(&value).is_ok())
}

impl Walk<'_> {
    fn enter(&mut self, id: BlockId) -> Vec<Value> {
        let cx = self.cx;
        let params = &cx.function.blocks[id].params;
        if id == cx.function.entry() {
            return params.clone();
        }
        let is_kernel = cx.selected.kernels[id].is_some();
        let mut candidates = Vec::new();
        for &(value, distance) in cx.liveness.at(id) {
            // A parameter that waits costs a spill on each edge, and any other value one in all.
            let is_param = params.contains(&value);
            let share = if is_param { 0.3 } else { 0.8 };
            if is_kernel && is_param {
                candidates.extend(cx.arrivals(id).all(|a| a.param != value).then_some((0, value)));
            } else if allows(&self.survivors[id], value) && self.presence(id, value) >= share {
                candidates.push((1 + if is_param { distance / 4 } else { distance }, value));
            } else {
                self.is_crowded = true;
            }
        }
        candidates.sort_unstable();
        let timed = candidates.partition_point(|&(distance, _)| distance == 0);
        let room = self
            .room
            .saturating_sub(cx.arrivals(id).count() / 2)
            .max(timed)
            .min(cx.machine.riders());
        self.is_crowded |= candidates.len() > room;
        candidates.into_iter().take(room).map(|(_, value)| value).collect()
    }

    /// The share of a block's entries that have the value in a register.
    fn presence(&self, id: BlockId, value: Value) -> f32 {
        let cx = self.cx;
        let (mut present, mut all) = (0.0, 0.0);
        for &incoming in cx.cfg.incoming(id) {
            let edge = &cx.function[incoming];
            let weight = (cx.frequency[incoming.from] * edge.likelihood).max(1e-20);
            let supplier = cx.selected.supplier(edge, value);
            let is_there = allows(&self.on_exit[incoming.from], supplier);
            if is_there || cx.selected.floating[supplier].is_some() {
                present += weight;
            }
            all += weight;
        }
        present / all
    }

    fn leave(&mut self, id: BlockId) -> Vec<Value> {
        let (cx, block) = (self.cx, &self.cx.function.blocks[id]);
        let end = block.insts.len() as Distance;
        let mut next_uses = FxHashMap::<Value, Distance>::default();
        for edge in block.exit.edges() {
            let detour = end + detour(&cx.loops, id, edge);
            for (value, distance) in cx.liveness.across(cx.selected, edge) {
                let next = next_uses.entry(value).or_insert(Distance::MAX);
                *next = distance.saturating_add(detour).min(*next);
            }
        }
        // Last first: each value that an operation touches, and its next use from there.
        let mut touches = Vec::new();
        for &value in block.exit.operands() {
            touches.push((value, end, next_uses.insert(value, end)));
        }
        for (index, inst) in block.insts.iter().enumerate().rev() {
            let now = index as Distance;
            touches.extend(inst.results.iter().map(|&v| (v, now, next_uses.remove(&v))));
            touches.extend(inst.args.iter().map(|&v| (v, now, next_uses.insert(v, now))));
        }

        let mut held = Held::new(cx, self.room);
        for &value in &self.on_entry[id] {
            next_uses.get(&value).into_iter().for_each(|&next| held.want(value, next));
        }
        for (value, now, next) in touches.into_iter().rev() {
            held.want(value, now);
            held.release(value);
            next.into_iter().for_each(|next| held.want(value, next));
        }
        self.is_crowded |= held.has_evicted;
        held.sorted()
    }
}
