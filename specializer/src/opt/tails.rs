//! Tail duplication. Nothing is scheduled across a join, so a likely edge into one gets its own
//! copy of the code that follows.

use crate::analysis::{Cfg, Loops, frequencies};
use crate::opt::tuning::{
    COPIES_PER_CALL, COPIES_PER_ITERATION, GROWTH_FLOOR, MAX_GROWTH, WORTH_COPYING,
};
use crate::ssa::{BlockId, EdgeId, Exit, Function};
use cranelift_entity::SecondaryMap;

/// Returns whether it copied anything. It leaves blocks with one predecessor and parameters.
pub fn duplicate(function: &mut Function) -> bool {
    let cfg = Cfg::of(function);
    let loops = Loops::of(&cfg);
    let frequency = frequencies(function, &cfg, &loops);
    let size: usize = function.blocks.values().map(|block| block.insts.len() + 1).sum();
    let mut copier = Copier {
        budget: MAX_GROWTH * size + GROWTH_FLOOR,
        function,
        incoming: SecondaryMap::new(),
        frequency: frequency.clone(),
    };
    for &block in cfg.order() {
        copier.incoming[block] = cfg.incoming(block).to_vec();
    }
    let original = copier.function.blocks.len();
    for &join in cfg.order() {
        if cfg.is_header(join) {
            continue;
        }
        let allowance = match loops.innermost(join) {
            Some(id) => COPIES_PER_ITERATION / frequency[loops[id].header],
            None => COPIES_PER_CALL,
        };
        copier.split(join, allowance);
    }
    let copied = function.blocks.len() > original;
    if copied {
        function.restore_ssa();
    }
    copied
}

struct Copier<'a> {
    function: &'a mut Function,
    incoming: SecondaryMap<BlockId, Vec<EdgeId>>,
    frequency: SecondaryMap<BlockId, f32>,
    /// How many more operations may be copied.
    budget: usize,
}

impl Copier<'_> {
    fn weight(&self, edge: EdgeId) -> f32 {
        self.frequency[edge.from] * self.function[edge].likelihood
    }

    fn split(&mut self, join: BlockId, allowance: f32) {
        let mut edges = self.incoming[join].clone();
        let Some((tail, size)) = self.tail(join).filter(|_| edges.len() > 1) else { return };
        edges.sort_by(|&a, &b| self.weight(b).total_cmp(&self.weight(a)));
        let is_worth = |&&edge: &&EdgeId| {
            // A copy this small is no longer than the branch that it replaces.
            size <= 2 || size as f32 <= allowance * self.weight(edge)
        };
        let copies = edges[..edges.len() - 1].iter().take_while(is_worth).count();
        let copies = copies.min(self.budget / size);
        self.budget -= copies * size;
        self.incoming[join] = edges.split_off(copies);
        for edge in edges {
            self.copy(&tail, edge);
        }
    }

    /// The join, and the likely blocks that only it leads to, each after its predecessor and with
    /// its chance; and their size. A table is never copied, since its targets would become joins.
    fn tail(&self, join: BlockId) -> Option<(Vec<(BlockId, f32)>, usize)> {
        let (mut tail, mut size) = (vec![(join, 1.0)], 0);
        let mut next = 0;
        while let Some(&(id, chance)) = tail.get(next) {
            let block = &self.function.blocks[id];
            size += block.insts.len() + 1;
            if matches!(block.exit, Exit::Table { .. }) || size as f32 > COPIES_PER_ITERATION {
                return None;
            }
            for edge in block.exit.edges() {
                let is_inner = self.incoming[edge.target].len() == 1 && edge.target != join;
                if is_inner && chance * edge.likelihood >= WORTH_COPYING {
                    tail.push((edge.target, chance * edge.likelihood));
                }
            }
            next += 1;
        }
        Some((tail, size))
    }

    fn copy(&mut self, tail: &[(BlockId, f32)], entry: EdgeId) {
        let weight = self.weight(entry);
        let blocks = &mut self.function.blocks;
        let copies: Vec<BlockId> =
            tail.iter().map(|&(id, _)| blocks.push(blocks[id].clone())).collect();
        for (&(original, chance), &copy) in tail.iter().zip(&copies) {
            self.frequency[copy] = weight * chance;
            self.frequency[original] = (self.frequency[original] - weight * chance).max(0.0);
            for (index, edge) in blocks[copy].exit.edges_mut().iter_mut().enumerate() {
                match tail[1..].iter().position(|&(id, _)| id == edge.target) {
                    Some(position) => edge.target = copies[position + 1],
                    None => self.incoming[edge.target].push(EdgeId { from: copy, index }),
                }
            }
        }
        self.function[entry].target = copies[0];
    }
}
