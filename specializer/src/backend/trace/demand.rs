//! Which values are still needed as the scheduling of a trace goes on, and how soon.

use super::priority::{Deadline, Priority};
use super::{Local, NodeId, Trace};
use crate::backend::tuning::USERS_IN_VIEW;
use crate::ssa::Value;
use cranelift_entity::PrimaryMap;

pub struct Demand<'t> {
    trace: &'t Trace<'t>,
    priority: &'t Priority,
    values: PrimaryMap<Local, Progress<'t>>,
    /// Issued, or found to be unnecessary.
    done: PrimaryMap<NodeId, bool>,
    /// Uses with a later deadline are far away.
    pub horizon: Deadline,
}

struct Progress<'t> {
    uses_left: u32,
    /// The nodes that want the value on the belt, from the first that is not done.
    users: &'t [NodeId],
}

impl<'t> Demand<'t> {
    pub fn new(trace: &'t Trace<'t>, priority: &'t Priority) -> Demand<'t> {
        let values = trace.values.values();
        let values =
            values.map(|value| Progress { uses_left: value.uses, users: &value.wanted_by });
        let done = trace.nodes.keys().map(|_| false).collect();
        Demand { trace, priority, values: values.collect(), done, horizon: 0 }
    }

    #[inline]
    fn progress(&self, value: Value) -> Option<&Progress<'t>> {
        self.trace.locals.get(&value).map(|&local| &self.values[local])
    }

    pub fn is_live(&self, value: Value) -> bool {
        self.progress(value).is_some_and(|progress| progress.uses_left > 0)
    }

    /// Whether the value is worth a place on the belt.
    pub fn is_wanted_soon(&self, value: Value) -> bool {
        self.progress(value).is_some_and(|progress| {
            let is_soon = |user| !self.done[user] && self.priority.deadline[user] <= self.horizon;
            progress.users.iter().take(USERS_IN_VIEW).any(|&user| is_soon(user))
        })
    }

    /// The most urgent node that would like the value at hand, with its deadline.
    pub fn next_use(&self, value: Value) -> Option<(Deadline, NodeId)> {
        let next = self.progress(value)?.users.iter().filter(|&&user| !self.done[user]);
        next.take(USERS_IN_VIEW).map(|&user| (self.priority.deadline[user], user)).min()
    }

    /// Supposes that a node is done, which `restore` takes back.
    pub fn consume(&mut self, node: NodeId) {
        self.done[node] = true;
        for &(local, _) in &self.trace.nodes[node].uses {
            self.values[local].uses_left -= 1;
        }
    }

    pub fn restore(&mut self, node: NodeId) {
        self.done[node] = false;
        for &(local, _) in &self.trace.nodes[node].uses {
            self.values[local].uses_left += 1;
        }
    }

    /// Makes `consume` final.
    pub fn confirm(&mut self, node: NodeId) {
        for &(local, _) in self.trace.nodes[node].uses.iter().filter(|(_, wanted)| *wanted) {
            let users = &mut self.values[local].users;
            while let [first, rest @ ..] = *users
                && self.done[*first]
            {
                *users = rest;
            }
        }
    }
}
