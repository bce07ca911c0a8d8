//! Which values are still needed as the scheduling of a trace goes on, and how soon.

use super::priority::{Deadline, Priority};
use super::trace::{Local, NodeId, Trace};
use crate::ssa::Value;
use cranelift_entity::SecondaryMap;

pub struct Demand<'t> {
    trace: &'t Trace<'t>,
    priority: &'t Priority,
    remaining: SecondaryMap<Local, u32>,
    /// How many of each value's first users are done.
    passed: SecondaryMap<Local, u32>,
    /// Issued, or found to be unnecessary.
    pub done: SecondaryMap<NodeId, bool>,
    /// Uses with a later deadline are far away.
    pub horizon: Deadline,
}

impl<'t> Demand<'t> {
    pub fn new(trace: &'t Trace<'t>, priority: &'t Priority) -> Demand<'t> {
        let mut remaining = SecondaryMap::with_capacity(trace.values.len());
        trace.values.iter().for_each(|(local, value)| remaining[local] = value.uses);
        let (passed, done) = (SecondaryMap::new(), SecondaryMap::new());
        Demand { trace, priority, remaining, passed, done, horizon: 0 }
    }

    pub fn is_live(&self, value: Value) -> bool {
        self.trace.locals.get(&value).is_some_and(|&local| self.remaining[local] > 0)
    }

    /// Whether the value is worth a place on the belt.
    pub fn is_wanted_soon(&self, value: Value) -> bool {
        self.trace.locals.get(&value).is_some_and(|&local| {
            let users = &self.trace.values[local].wanted_by[self.passed[local] as usize..];
            let mut next = users.iter().take(12).filter(|&&user| !self.done[user]);
            next.any(|&user| self.priority.deadline[user] <= self.horizon)
        })
    }

    /// The most urgent node that would like the value at hand, with its deadline.
    pub fn next_use(&self, value: Value) -> Option<(Deadline, NodeId)> {
        let local = *self.trace.locals.get(&value)?;
        let users = &self.trace.values[local].wanted_by[self.passed[local] as usize..];
        let next = users.iter().filter(|&&user| !self.done[user]).take(12);
        next.map(|&user| (self.priority.deadline[user], user)).min()
    }

    /// Supposes that a node is done, which `restore` takes back.
    pub fn consume(&mut self, node: NodeId) {
        self.done[node] = true;
        self.trace.nodes[node].uses.iter().for_each(|&(local, _)| self.remaining[local] -= 1);
    }

    pub fn restore(&mut self, node: NodeId) {
        self.done[node] = false;
        self.trace.nodes[node].uses.iter().for_each(|&(local, _)| self.remaining[local] += 1);
    }

    /// Makes `consume` final.
    pub fn confirm(&mut self, node: NodeId) {
        for &(local, _) in &self.trace.nodes[node].uses {
            let users = &self.trace.values[local].wanted_by;
            while users.get(self.passed[local] as usize).is_some_and(|&user| self.done[user]) {
                self.passed[local] += 1;
            }
        }
    }
}
