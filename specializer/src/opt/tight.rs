//! Tight loops: those that are one small block without calls.

use super::cost::{self, Tally};
use super::counted::CountedLoop;
use crate::analysis::Aliases;
use crate::opt::tuning::MAX_TIGHT_INSTS;
use crate::ssa::{Block, BlockId, Edge, EdgeId, Exit, Function, Inst, Value};
use beltsim_machine::config::Machine;
use rustc_hash::FxHashMap;

pub struct TightLoop {
    pub body: BlockId,
    pub back: EdgeId,
    pub entries: Vec<EdgeId>,
}

impl TightLoop {
    /// Without its entries.
    pub fn at(function: &Function, body: BlockId) -> Option<TightLoop> {
        let Block { insts, exit: Exit::Branch { edges, .. }, .. } = &function.blocks[body] else {
            return None;
        };
        let index = edges.iter().position(|edge| edge.target == body)?;
        let is_tight = edges[1 - index].target != body
            && insts.len() <= MAX_TIGHT_INSTS
            && !insts.iter().any(Inst::is_call);
        is_tight.then(|| TightLoop {
            body,
            back: EdgeId { from: body, index },
            entries: Vec::new(),
        })
    }

    pub fn all(function: &Function) -> Vec<TightLoop> {
        let mut loops: Vec<_> =
            function.blocks.keys().filter_map(|body| TightLoop::at(function, body)).collect();
        for (from, block) in function.blocks.iter() {
            for (index, &Edge { target, .. }) in block.exit.edges().iter().enumerate() {
                if let (Ok(at), true) =
                    (loops.binary_search_by_key(&target, |l| l.body), target != from)
                {
                    loops[at].entries.push(EdgeId { from, index });
                }
            }
        }
        loops
    }

    pub fn counted<'a>(&'a self, function: &'a Function, aliases: &'a Aliases) -> CountedLoop<'a> {
        CountedLoop { function, aliases, blocks: std::slice::from_ref(&self.body), back: self.back }
    }

    /// The longest chain from a parameter to its own next value.
    pub fn value_recurrence(&self, function: &Function, machine: &Machine) -> u32 {
        let block = &function.blocks[self.body];
        let carried = block.params.iter().zip(&function[self.back].args);
        let chains = carried.filter_map(|(&param, next)| {
            cost::heights_from(param, &block.insts, machine).get(next).copied()
        });
        chains.max().unwrap_or(0)
    }

    /// How many iterations its likelihoods expect.
    pub fn trips(&self, function: &Function) -> f32 {
        1. / (1. - function[self.back].likelihood)
    }

    /// The operations of one iteration, with its branch.
    pub fn tally(&self, function: &Function) -> Tally {
        let mut tally = Tally::of(&function.blocks[self.body].insts);
        tally.add_branches(1.);
        tally
    }
}

/// The cycles that an iteration of an inner loop with these blocks takes because its loads wait for
/// stores that may overlap them. A load can issue early, so only what follows its retirement counts.
pub fn memory_recurrence(
    function: &Function,
    aliases: &Aliases,
    body: &[BlockId],
    machine: &Machine,
) -> u32 {
    let blocks = || body.iter().map(|&block| &function.blocks[block]);
    let all_stores: Vec<_> =
        blocks().flat_map(|block| &block.insts).filter(|inst| inst.is_store()).collect();
    let mut ready: FxHashMap<Value, u32> = FxHashMap::default();
    let mut stores: Vec<(&Inst, u32)> = Vec::new();
    for block in blocks() {
        for inst in &block.insts {
            let operands = inst.args.iter().filter_map(|arg| ready.get(arg).copied()).max();
            let mut end = operands.map(|start| start + cost::delay(&inst.action, machine));
            if inst.is_store() {
                stores.extend(end.map(|end| (inst, end)));
            } else if inst.is_access() {
                let waits = all_stores
                    .iter()
                    .any(|store| aliases.iterations_until_overlap(body, store, inst, 1).is_some());
                let earlier = stores.iter().filter(|(store, _)| aliases.may_overlap(store, inst));
                end = end.max(earlier.map(|(_, end)| end + 1).max()).max(waits.then_some(1));
            }
            ready.extend(inst.results.first().copied().zip(end));
        }
        for edge in block.exit.edges().iter().filter(|edge| edge.target != body[0]) {
            for (arg, &param) in edge.args.iter().zip(&function.blocks[edge.target].params) {
                let end = ready.get(arg).max(ready.get(&param)).copied();
                ready.extend(end.map(|end| (param, end)));
            }
        }
    }
    stores.iter().map(|&(_, end)| end).max().unwrap_or(0)
}
