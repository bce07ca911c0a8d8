//! Estimates which way each branch goes.

use crate::analysis::{Cfg, Loops};
use crate::ssa::{Exit, Function};

pub fn estimate(function: &mut Function) {
    let cfg = Cfg::of(function);
    let loops = Loops::of(&cfg);
    for &block in cfg.order() {
        let Exit::Branch { edges, .. } = &function.blocks[block].exit else { continue };
        let weights = edges.each_ref().map(|edge| {
            let leaves = loops.innermost(block).is_some_and(|id| !loops.contains(id, edge.target));
            match function.blocks[edge.target].exit {
                Exit::Fault(_) => 0.001,
                _ if leaves => 0.1,
                _ => 1.,
            }
        });
        for (edge, weight) in function.blocks[block].exit.edges_mut().iter_mut().zip(weights) {
            edge.likelihood = weight / (weights[0] + weights[1]);
        }
    }
}
