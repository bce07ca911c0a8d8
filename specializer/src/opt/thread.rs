//! Jump threading: an edge whose constant argument decides its target's exit gets its own copy of
//! that target, in which simplification then removes the test.

use crate::analysis::{Cfg, Definitions};
use crate::opt::tuning::MAX_THREADED_INSTS;
use crate::ssa::{Edge, Exit, Function, Value};

pub fn jumps(function: &mut Function) -> bool {
    let cfg = Cfg::of(function);
    let definitions = Definitions::of(function);
    let mut decided = Vec::new();
    for &id in cfg.order() {
        let block = &function.blocks[id];
        let Exit::Branch { condition, .. } = block.exit else { continue };
        // Going past the header of a loop would give that loop a second entry.
        if cfg.is_header(id) || block.insts.len() > MAX_THREADED_INSTS || block.params.is_empty() {
            continue;
        }
        let is_constant = |value| definitions.constant(function, value).is_some();
        let edges = cfg.incoming(id).iter().copied();
        decided.extend(
            edges.filter(|&edge| decides(function, &function[edge], condition, is_constant)),
        );
    }
    function.copy_targets(&decided)
}

/// Whether the condition is a constant argument of the edge, or one operation on such arguments.
fn decides(
    function: &Function,
    edge: &Edge,
    condition: Value,
    is_constant: impl Fn(Value) -> bool,
) -> bool {
    let (block, supplier) = (&function.blocks[edge.target], function.supplier(edge));
    let is_known = |value| is_constant(supplier(value));
    let test = block.insts.iter().find(|inst| inst.results[..] == [condition]);
    match test.and_then(|test| test.binary()) {
        Some((_, a, b)) => is_known(a) && is_known(b),
        None => is_known(condition),
    }
}
