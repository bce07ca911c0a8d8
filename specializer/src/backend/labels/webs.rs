//! Giving one home to block parameters that are passed on to each other.

use crate::backend::code::Home;
use crate::backend::context::Context;
use crate::backend::tuning::LARGEST_WEB;
use crate::ssa::{BlockId, Value};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

/// The shared home of each of these parameters. No two in one home are ever live together.
pub fn share_homes(cx: &Context, params: &[(BlockId, Value)]) -> SecondaryMap<Value, Option<Home>> {
    let mut homes = cx.function.value_table::<Option<Home>>();
    let mut members = FxHashMap::<Home, Vec<(BlockId, Value)>>::default();
    for &(block, param) in params {
        homes[param] = Some(Home::shared(param));
        members.insert(Home::shared(param), vec![(block, param)]);
    }

    let mut copies = Vec::new();
    for &id in cx.cfg.order() {
        for edge in cx.function.blocks[id].exit.edges() {
            let pairs = edge.args.iter().zip(&cx.function.blocks[edge.target].params);
            let shared = pairs.filter(|&(&arg, &param)| homes[arg].and(homes[param]).is_some());
            copies.extend(shared.map(|(&a, &p)| (cx.frequency[id] * edge.likelihood, a, p)));
        }
    }
    copies.sort_by(|a, b| b.0.total_cmp(&a.0));

    let live_at = |block, value| cx.liveness.distance(block, value).is_some();
    for (_, arg, param) in copies {
        let (Some(from), Some(to)) = (homes[arg], homes[param]) else { continue };
        let (left, right) = (&members[&from], &members[&to]);
        let clash = |&(a_block, a): &(BlockId, Value)| {
            right.iter().any(|&(b_block, b)| live_at(a_block, b) || live_at(b_block, a))
        };
        if from != to && left.len() + right.len() <= LARGEST_WEB && !left.iter().any(clash) {
            let moved = members.remove(&from).unwrap_or_default();
            moved.iter().for_each(|&(_, member)| homes[member] = Some(to));
            members.entry(to).or_default().extend(moved);
        }
    }
    homes
}
