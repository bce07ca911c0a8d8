//! How often each block runs, from the likelihoods of the edges.

use super::{Cfg, Loops};
use crate::ssa::{BlockId, Function};
use cranelift_entity::SecondaryMap;

/// The most iterations that a loop is taken to run for each entry.
const MAX_TRIPS: f32 = 1000.;
/// Loops with more levels than this inside them are taken to run once, which keeps the work linear.
const MAX_HEIGHT: u32 = 12;

/// The runs of each block for one call of the function. They are always finite.
pub fn frequencies(function: &Function, cfg: &Cfg, loops: &Loops) -> SecondaryMap<BlockId, f32> {
    let mut runs = function.block_table();
    let mut trips = SecondaryMap::with_default(1f32);
    for id in loops.ids().filter(|&id| loops[id].height <= MAX_HEIGHT) {
        let header = loops[id].header;
        spread(function, cfg, loops.blocks(id), &trips, &mut runs);
        let repeat = inflow(function, cfg, &runs, header, |from| loops.contains(id, from));
        trips[header] = 1. / (1. - repeat).max(1. / MAX_TRIPS);
    }
    spread(function, cfg, loops.order(), &trips, &mut runs);
    runs
}

/// Runs the first block once, and follows the forward edges.
fn spread(
    function: &Function,
    cfg: &Cfg,
    blocks: &[BlockId],
    trips: &SecondaryMap<BlockId, f32>,
    runs: &mut SecondaryMap<BlockId, f32>,
) {
    runs[blocks[0]] = 1.;
    for &block in &blocks[1..] {
        let entries = inflow(function, cfg, runs, block, |from| !cfg.is_backward(from, block));
        runs[block] = (entries * trips[block]).min(1e30);
    }
}

fn inflow(
    function: &Function,
    cfg: &Cfg,
    runs: &SecondaryMap<BlockId, f32>,
    block: BlockId,
    counts: impl Fn(BlockId) -> bool,
) -> f32 {
    let edges = cfg.incoming(block).iter().filter(|edge| counts(edge.from));
    edges.map(|&edge| runs[edge.from] * function[edge].likelihood).sum()
}
