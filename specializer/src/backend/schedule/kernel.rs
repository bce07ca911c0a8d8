//! Scheduling around a pipelined loop: its kernel keeps to a timetable, and every branch to it
//! hands over results that are a set number of instructions from dropping.

use super::list::Scheduler;
use crate::backend::code::Time;
use crate::backend::place::Manner;
use crate::backend::trace::{Node, NodeId, Timing, Work};

impl Scheduler<'_, '_> {
    /// The one instruction in which a node may be issued, if there is such a rule for it.
    /// `Time::MAX` stands for one that is not known yet.
    pub(super) fn appointment(&self, id: NodeId) -> Option<Time> {
        match self.trace.nodes[id].timing {
            Timing::Free | Timing::From(_) => None,
            Timing::At(time) => Some(time),
            Timing::Before(lead) => Some(self.launch.map_or(Time::MAX, |branch| branch - lead)),
        }
    }

    pub(super) fn is_due(&self, id: NodeId) -> bool {
        let now = self.now();
        match self.trace.nodes[id] {
            Node { timing: Timing::From(time), work, .. } => {
                time <= now || matches!(work, Work::Exit(_))
            }
            _ => self.appointment(id).is_none_or(|time| time == now),
        }
    }

    pub(super) fn has_missed_appointment(&self) -> bool {
        let now = self.now();
        let is_late = |&id: &NodeId| {
            !self.nodes[id].finished && self.appointment(id).is_some_and(|time| time <= now)
        };
        (self.launch.is_some() || self.trace.is_kernel()) && self.window.iter().any(is_late)
    }

    /// Sets the time of the branch into a kernel, once only the timed operations are left.
    pub(super) fn try_launch(&mut self) {
        let (index, now) = (self.departures.len(), self.now());
        let exit = &self.trace.exits[index];
        if self.launch.is_some() || self.trace.nodes[exit.node].timing != Timing::Before(0) {
            return;
        }
        let mut leads = Vec::new();
        for id in self.unfinished_before(index).chain([exit.node]) {
            let Timing::Before(lead) = self.trace.nodes[id].timing else { return };
            leads.push((id, lead));
        }
        self.placer.save(&exit.needs, &self.demand, Manner::Insistent);
        let branch = now + leads.iter().map(|&(_, lead)| lead).max().unwrap_or(0);
        let mut operands: Vec<_> =
            leads.iter().flat_map(|&(id, _)| self.trace.operands(id)).copied().collect();
        operands.sort();
        operands.dedup();
        let missing = operands.iter().filter(|&&value| !self.placer.state.is_present(value));
        let is_stocked = missing.count() == 0 || operands.len() >= self.cx.machine.operands();
        if !is_stocked {
            self.fetch_for(&operands);
        } else if self.placer.has_saved(&exit.needs)
            && leads.iter().all(|&(id, lead)| self.nodes[id].earliest + lead <= branch)
        {
            self.launch = Some(branch);
        }
    }

    /// Gives the loads that a branch hands on the delays that its label expects.
    pub(super) fn hand_over(&mut self, index: usize, branch: usize) {
        let entered = self.now() + 1;
        let handed = &self.trace.exits[index].needs.handed;
        for &(value, arrival) in handed {
            let issues = |&load: &NodeId| self.trace.nodes[load].work.results() == [value];
            if let Some(load) = self.undecided.iter().copied().find(issues) {
                self.placer.fix_due(value, entered + arrival.due);
                self.set_delay(load, entered + arrival.due);
            }
        }
        self.placer.state.sheet.ops[branch].1.handed =
            handed.iter().map(|&(value, _)| value).collect();
    }
}
