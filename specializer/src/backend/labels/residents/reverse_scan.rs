//! The scan over SSA, which finds the values that keep their registers from each label to their
//! next uses.

use super::held::{Held, room};
use crate::backend::context::{Context, Distance, detour};
use crate::ssa::{BlockId, Value};
use cranelift_entity::SecondaryMap;

/// For each block, sorted.
pub fn survivors(cx: &Context) -> SecondaryMap<BlockId, Option<Vec<Value>>> {
    let mut survivors = SecondaryMap::<BlockId, Option<Vec<Value>>>::new();
    for &id in cx.loops.order().iter().rev() {
        let block = &cx.function.blocks[id];
        let end = block.insts.len() as Distance;
        let mut held = Held::new(cx, room(cx));
        for edge in block.exit.edges() {
            // The scan has not reached a loop's label yet, so its branches back offer everything.
            let kept = survivors[edge.target].as_ref();
            let detour = end + detour(&cx.loops, id, edge);
            for &(value, distance) in cx.liveness.at(edge.target) {
                if kept.is_none_or(|kept| kept.binary_search(&value).is_ok()) {
                    let value = cx.function.supplier(edge)(value);
                    let earlier = cx.liveness.distance(id, value);
                    held.want(value, earlier.unwrap_or(distance.saturating_add(detour)));
                }
            }
        }
        block.exit.operands().iter().for_each(|&value| held.want(value, end));
        for (index, inst) in block.insts.iter().enumerate().rev() {
            inst.results.iter().for_each(|&result| held.want(result, index as Distance));
            inst.results.iter().for_each(|&result| held.release(result));
            inst.args.iter().for_each(|&arg| held.want(arg, index as Distance));
        }
        survivors[id] = Some(held.sorted());
    }
    survivors
}
