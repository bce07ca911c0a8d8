//! Tight loops: those that are one small block without calls.

use super::cost::{self, Tally};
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
    pub fn all(function: &Function) -> Vec<TightLoop> {
        let mut loops = Vec::new();
        for (body, Block { insts, exit, .. }) in function.blocks.iter() {
            if let Exit::Branch { edges, .. } = exit
                && let Some(index) = edges.iter().position(|edge| edge.target == body)
                && edges[1 - index].target != body
                && insts.len() <= MAX_TIGHT_INSTS
                && !insts.iter().any(Inst::is_call)
            {
                loops.push(TightLoop { body, back: EdgeId { from: body, index }, entries: vec![] });
            }
        }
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

    /// The cycles that an iteration takes because its loads wait for stores that may overlap them.
    /// A load can issue early, so only what follows its retirement counts.
    pub fn memory_recurrence(
        &self,
        function: &Function,
        aliases: &Aliases,
        machine: &Machine,
    ) -> u32 {
        let insts = &function.blocks[self.body].insts;
        let mut ready: FxHashMap<Value, u32> = FxHashMap::default();
        let mut stores: Vec<(&Inst, u32)> = Vec::new();
        for inst in insts {
            let operands = inst.args.iter().filter_map(|arg| ready.get(arg).copied()).max();
            let mut end = operands.map(|start| start + cost::delay(&inst.action, machine));
            if inst.is_store() {
                stores.extend(end.map(|end| (inst, end)));
            } else if inst.is_access() {
                let precedes =
                    |store| aliases.iterations_until_overlap(&[self.body], store, inst, 1);
                let waits = insts.iter().any(|other| other.is_store() && precedes(other).is_some());
                let earlier = stores.iter().filter(|(store, _)| aliases.may_overlap(store, inst));
                end = end.max(earlier.map(|(_, end)| end + 1).max()).max(waits.then_some(1));
            }
            ready.extend(inst.results.first().copied().zip(end));
        }
        stores.iter().map(|&(_, end)| end).max().unwrap_or(0)
    }
}
