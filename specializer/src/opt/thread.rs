//! Jump threading: an edge whose constant argument decides its target's exit gets its own copy of
//! that target, in which simplification then removes the test.

use crate::analysis::{Cfg, Definitions};
use crate::ssa::{Block, Edge, Exit, Function, Value};

const MAX_INSTS: usize = 6;

pub fn jumps(function: &mut Function) -> bool {
    let cfg = Cfg::of(function);
    let definitions = Definitions::of(function);
    let mut decided = Vec::new();
    for &id in cfg.order() {
        let block = &function.blocks[id];
        // Going past the header of a loop would give that loop a second entry.
        let is_header = cfg.predecessors(id).any(|from| cfg.is_backward(from, id));
        let Exit::Branch { condition, .. } = block.exit else { continue };
        if is_header || block.insts.len() > MAX_INSTS || block.params.is_empty() {
            continue;
        }
        let is_constant = |value| definitions.constant(function, value).is_some();
        let edges = cfg.incoming(id).iter().copied();
        decided
            .extend(edges.filter(|&edge| decides(block, &function[edge], condition, is_constant)));
    }
    function.copy_targets(&decided)
}

/// Whether the condition is a constant argument of the edge, or one operation on such arguments.
fn decides(
    block: &Block,
    edge: &Edge,
    condition: Value,
    is_constant: impl Fn(Value) -> bool,
) -> bool {
    let is_known = |value: Value| {
        let index = block.params.iter().position(|&param| param == value);
        is_constant(index.map_or(value, |index| edge.args[index]))
    };
    let test = block.insts.iter().find(|inst| inst.results[..] == [condition]);
    match test.and_then(|test| test.binary()) {
        Some((_, a, b)) => is_known(a) && is_known(b),
        None => is_known(condition),
    }
}
