//! Foreseeing which values are in registers at each label, for [`riders`](super::riders) to choose from.
//! The others wait in their homes, and come back only when they are needed.
//!
//! This is where the allocators' spill code differs. `ssa-color` follows the SSA forward, and
//! evicts wherever the pressure is too high. `reverse-scan` has evicted on its way backward.

mod held;
mod reverse_scan;

use crate::backend::context::{Context, Distance, detour};
use crate::ssa::{BlockId, Value};
use beltsim_machine::config::Allocator;
use cranelift_entity::SecondaryMap;
use held::{Held, room};
use rustc_hash::FxHashMap;

pub struct Residents<'c> {
    cx: &'c Context<'c>,
    /// How many values may be in registers.
    pub room: usize,
    survivors: SecondaryMap<BlockId, Option<Vec<Value>>>,
}

impl<'c> Residents<'c> {
    pub fn new(cx: &'c Context<'c>) -> Residents<'c> {
        let (room, survivors) = match cx.machine.allocator {
            Allocator::ReverseScan => (cx.machine.riders(), reverse_scan::survivors(cx)),
            Allocator::SsaColor => (room(cx), SecondaryMap::new()),
        };
        Residents { cx, room, survivors }
    }

    /// Whether a value may be in a register at the start of a block.
    pub fn admits(&self, id: BlockId, value: Value) -> bool {
        self.survivors[id].as_ref().is_none_or(|values| values.binary_search(&value).is_ok())
    }

    /// What is in registers at the end of a block. Some of it may be dead.
    pub fn leave(&self, id: BlockId, on_entry: &[Value]) -> Vec<Value> {
        let (cx, block) = (self.cx, &self.cx.function.blocks[id]);
        let results = block.insts.iter().flat_map(|inst| &inst.results);
        if cx.liveness.at(id).len() + results.clone().count() <= self.room {
            let read = block.insts.iter().flat_map(|inst| &inst.args).chain(block.exit.operands());
            return on_entry.iter().chain(results).chain(read).copied().collect();
        }
        let end = block.insts.len() as Distance;
        let mut next_uses = FxHashMap::<Value, Distance>::default();
        for edge in block.exit.edges() {
            let detour = end + detour(&cx.loops, id, edge);
            for (value, distance) in cx.liveness.across(cx.function, edge) {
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
        for &value in on_entry {
            next_uses.get(&value).into_iter().for_each(|&next| held.want(value, next));
        }
        for (value, now, next) in touches.into_iter().rev() {
            held.want(value, now);
            held.release(value);
            next.into_iter().for_each(|next| held.want(value, next));
        }
        held.sorted()
    }
}
