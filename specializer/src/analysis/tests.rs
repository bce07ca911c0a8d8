//! The analyses of control flow against their definitions, on random graphs.

use super::{Cfg, Loops, frequencies};
use crate::ssa::{BlockId, Edge, Exit, Function, Values};
use beltsim_machine::ops::Type;
use std::collections::BTreeSet;

fn graph(successors: &[Vec<u32>]) -> Function {
    let mut function = Function::default();
    let index = function.types.push(Type::I32);
    for targets in successors {
        let likelihood = 1. / targets.len() as f32;
        let edge = |&to| Edge { target: BlockId::from_u32(to), args: Values::new(), likelihood };
        let (cases, edges) =
            ((0..targets.len() as u32).collect(), targets.iter().map(edge).collect());
        let block = function.add_block();
        function.blocks[block].exit = Exit::Table { index, cases, edges };
    }
    function
}

fn reached(function: &Function, from: BlockId, avoiding: BlockId) -> BTreeSet<BlockId> {
    let (mut seen, mut pending) = (BTreeSet::new(), vec![from]);
    while let Some(block) = pending.pop() {
        if block != avoiding && seen.insert(block) {
            pending.extend(function.blocks[block].exit.edges().iter().map(|edge| edge.target));
        }
    }
    seen
}

#[test]
fn dominators_and_loops_match_their_definitions() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        let size = rng.u32(2..12);
        let targets = |_| (0..rng.usize(..4)).map(|_| rng.u32(1..size)).collect();
        let function = graph(&(0..size).map(targets).collect::<Vec<_>>());
        let cfg = Cfg::of(&function);
        let loops = Loops::of(&cfg);
        for &header in cfg.order() {
            let undominated = reached(&function, function.entry(), header);
            let latches: Vec<_> =
                cfg.predecessors(header).filter(|from| !undominated.contains(from)).collect();
            assert_eq!(loops.headed_by(header).is_some(), !latches.is_empty());
            for &block in cfg.order() {
                assert_eq!(cfg.dominates(header, block), !undominated.contains(&block));
                let Some(id) = loops.headed_by(header) else { continue };
                let ahead = reached(&function, block, header);
                let is_inside =
                    block == header || latches.iter().any(|latch| ahead.contains(latch));
                assert_eq!(loops.contains(id, block), is_inside);
                assert_eq!(loops.blocks(id).contains(&block), is_inside);
            }
        }
    }
}

#[test]
fn nested_loops_multiply_their_frequencies() {
    // Block 2 repeats with a chance of 3/4, and the loop from 1 to 3 around it with one of 1/2.
    let function = graph(&[vec![1], vec![2], vec![2, 2, 2, 3], vec![1, 4], vec![]]);
    let cfg = Cfg::of(&function);
    let runs = frequencies(&function, &cfg, &Loops::of(&cfg));
    assert_eq!(function.blocks.keys().map(|id| runs[id]).collect::<Vec<_>>(), [1., 2., 8., 2., 1.]);
}
