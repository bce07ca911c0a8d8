//! Why a region takes more cycles than the oracle does: the largest of the things that the oracle
//! is spared.

use super::source::Sources;
use super::words;
use crate::{Counts, Machine};
use beltsim_machine::conasm::{Block, LoopNote, Origin, Pipelining, Resource};
use beltsim_machine::ops::Action;
use beltsim_simulator::{BlockProfile, Stalls, lower_bound};
use std::collections::{BTreeMap, HashSet};

const CALLS: &str = "calls, which no work overlaps";
const OPERANDS: &str = "operands: spills, fills, rescues and moves";

/// What the run shows of a region.
#[derive(Default)]
pub struct Evidence {
    pub counts: Counts,
    /// These are of the blocks that mostly lie in it.
    instructions: u64,
    bounds: BTreeMap<Resource, u64>,
    branches: u64,
    returns: u64,
    hottest: Option<NotedLoop>,
}

struct NotedLoop {
    instructions: u64,
    passes: u64,
    note: LoopNote,
    stores: Vec<Origin>,
}

impl Evidence {
    pub fn add_block(&mut self, block: &Block, profile: &BlockProfile) {
        let instructions = profile.total().instructions;
        self.instructions += instructions;
        lower_bound([profile])
            .into_iter()
            .for_each(|(resource, bound)| *self.bounds.entry(resource).or_default() += bound);
        for exit in &profile.exits {
            *if exit.target.is_some() { &mut self.branches } else { &mut self.returns } +=
                exit.taken;
        }
        if let Some(note) = block
            .loop_note
            .filter(|_| self.hottest.as_ref().is_none_or(|other| other.instructions < instructions))
        {
            let operations = block.instructions.iter().flat_map(|each| &each.operations);
            let stores = operations
                .filter(|op| matches!(op.action, Action::Store { .. }))
                .filter_map(|op| op.note.origin);
            self.hottest = Some(NotedLoop {
                instructions,
                passes: profile.entries(),
                note,
                stores: stores.collect(),
            });
        }
    }

    /// `reread` has the stores whose data was loaded within a few passes.
    pub fn reason(
        &self,
        oracle: u64,
        is_loop: bool,
        machine: &Machine,
        reread: &HashSet<Origin>,
        sources: &Sources,
    ) -> String {
        let Stalls { load, store, fetch, mispredict, spiller, operands, units } =
            self.counts.stalls;
        let own = (self.counts.instructions + operands + units).saturating_sub(oracle);
        let stalls = [
            (mispredict, "unpredicted branches"),
            (load + store, "misses of data"),
            (fetch, "misses of code"),
            (spiller, "calls, whose frames overflow the spiller"),
        ];
        match stalls.into_iter().max().filter(|&(cycles, _)| cycles > own) {
            Some((_, reason)) => reason.into(),
            None if machine.is_dynamic() => self.of_core(own),
            None => self
                .false_dependence(reread, sources)
                .unwrap_or_else(|| self.of_schedule(own, is_loop)),
        }
    }

    fn of_core(&self, lost: u64) -> String {
        let Counts { instructions, operations, spills, fills, moves, stalls, .. } = self.counts;
        let copying = u128::from(instructions) * u128::from(spills + fills + moves)
            / u128::from(operations.max(1));
        let committing = lost.saturating_sub(copying as u64 + stalls.operands + stalls.units);
        let causes = [
            (copying as u64, "calls and operands: saves, spills and moves"),
            (stalls.operands, "waiting for operands, with too little else in reach"),
            (stalls.units, "waiting for units"),
            (committing, "the width, and taken branches"),
        ];
        causes.into_iter().max().expect("there are some").1.into()
    }

    /// Only if it holds up the block that takes most of the region's instructions.
    fn false_dependence(&self, reread: &HashSet<Origin>, sources: &Sources) -> Option<String> {
        let hottest = self
            .hottest
            .as_ref()
            .filter(|hottest| 2 * hottest.instructions >= self.instructions)?;
        let origin = hottest
            .note
            .waits_for
            .filter(|_| !hottest.stores.iter().any(|store| reread.contains(store)))?;
        let place =
            sources.line(Some(origin)).map_or(format!("origin {}", origin.0), |line| line.short());
        Some(format!(
            "a dependence through memory that never occurred: loads wait for the store at {place}"
        ))
    }

    fn of_schedule(&self, lost: u64, is_loop: bool) -> String {
        let Counts { calls, spills, fills, rescues, moves, .. } = self.counts;
        let hottest =
            self.hottest.as_ref().filter(|hottest| 2 * hottest.instructions >= self.instructions);
        let excess = self.instructions.saturating_sub(self.bounds.values().sum());
        let limit =
            self.bounds.iter().max_by_key(|&(_, bound)| bound).map(|(&resource, _)| resource);
        let is_pressed =
            hottest.is_some_and(|hottest| hottest.note.pipelining == Pipelining::Pressure);
        match limit {
            _ if is_pressed || 2 * excess >= lost && spills + fills + rescues + moves >= excess => {
                OPERANDS.into()
            }
            Some(
                resource @ (Resource::Slot(_) | Resource::Limit(_) | Resource::RetireStations),
            ) => words::resource(resource),
            _ if calls > 0
                && 2 * calls >= hottest.map_or(self.branches, |hottest| hottest.passes) =>
            {
                CALLS.into()
            }
            _ if !is_loop && self.returns >= self.branches => CALLS.into(),
            _ if hottest
                .is_none_or(|hottest| hottest.note.pipelining == Pipelining::HasBranches) =>
            {
                "branches, which little work moves across".into()
            }
            _ => "chains of dependent operations, which no other work overlaps".into(),
        }
    }
}
