//! What each operation has cost a dynamic core, apart from the cycles in which it committed.

use super::pipeline::Times;
use super::table::Op;
use crate::{CacheCounts, Stalls};

#[derive(Default)]
pub struct Books {
    /// By the catalog's instruction.
    pub costs: Vec<Costs>,
    /// Counted or not.
    pub stalls: Stalls,
    /// What a cycle counts for.
    pub weight: u64,
    /// The first cycle of dispatch after the last misprediction, and after the last miss of code.
    pub refilled: u64,
    pub fetched: u64,
    uncounted: CacheCounts,
}

#[derive(Clone, Copy, Default)]
pub struct Costs {
    pub stalls: Stalls,
    /// Without the accesses of the first level.
    pub caches: CacheCounts,
    pub mispredictions: u64,
}

impl Books {
    pub fn open(&mut self, instructions: usize, weight: u64) {
        self.costs.resize(instructions, Costs::default());
        self.weight = weight;
    }

    #[inline(always)]
    pub fn caches(&mut self, op: &Op) -> &mut CacheCounts {
        if self.weight == 0 {
            &mut self.uncounted
        } else {
            &mut self.costs[op.instruction as usize].caches
        }
    }

    /// Nothing has committed from cycle `first` up to this operation. While the window was empty,
    /// that is the fault of the front end or the store queue. The rest goes first to a miss, then to
    /// a wait for a unit, and last to the latencies of this operation and of those before it.
    #[inline(always)]
    pub fn stall(
        &mut self,
        op: &Op,
        first: u64,
        Times { dispatch, ready, issue, done, commit }: Times,
    ) {
        let (own, weight, mut now) =
            (&mut self.costs[op.instruction as usize].stalls, self.weight, first);
        let mut until = |cycle: u64, cause: fn(&mut Stalls) -> &mut u64| {
            let cycles = cycle.min(commit).saturating_sub(now);
            now += cycles;
            *cause(&mut self.stalls) += cycles;
            *cause(own) += cycles * weight;
        };
        if dispatch > first {
            until(self.refilled, |stalls| &mut stalls.mispredict);
            until(self.fetched, |stalls| &mut stalls.fetch);
            until(dispatch, |stalls| &mut stalls.store);
        }
        let arrived = dispatch.max(first) + (done - issue - u64::from(op.latency));
        until(arrived, |stalls| &mut stalls.load);
        until(arrived + issue - ready, |stalls| &mut stalls.units);
        until(commit, |stalls| &mut stalls.operands);
    }
}
