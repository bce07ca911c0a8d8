//! Getting operands onto the belt ahead of the instruction that reads them.

use super::list::Scheduler;
use crate::backend::code::Cost;
use crate::backend::place::Manner;
use crate::backend::trace::{Deadline, Route};
use crate::backend::tuning::WORTH_A_SLOT;
use crate::ssa::Value;

impl Scheduler<'_, '_> {
    /// The first blocked operation of an instruction gets its operands ready for the next.
    pub(super) fn fetch_for(&mut self, operands: &[Value]) {
        if !std::mem::replace(&mut self.blocked, true) && !self.placer.state.sheet.is_mostly_left()
        {
            self.placer.clear_for(operands, &self.demand);
            self.placer.prefetch(operands, &self.demand, Manner::Insistent);
            self.placer.hold(operands, &self.demand);
        }
    }

    /// Spends spare slots on operands that the next instructions could not fetch in time.
    pub(super) fn look_ahead(&mut self) {
        if self.placer.state.sheet.is_mostly_left() {
            return;
        }
        let machine = self.cx.machine;
        // A fill from frame memory has to start that much earlier.
        let far =
            if self.labels.homes.any_in_frame() { machine.latency.load as Deadline } else { 0 };
        // What the next instruction can fetch for itself, beside an access and a branch.
        let mut readers = machine.slots.reader;
        let mut flow = machine.slots.flow.saturating_sub(2);
        for index in 0..self.window.len() {
            let id = self.window[index];
            let slack = self.priority.deadline[id] - self.front;
            if slack > self.strategy.prefetch + far {
                break;
            }
            let reached = self.trace.exits[self.departures.len()].reached;
            if self.nodes[id].finished || self.outlook.chance[id] < WORTH_A_SLOT * reached {
                continue;
            }
            for &value in self.trace.operands(id) {
                if self.placer.state.is_present(value) {
                    continue;
                }
                let Some((action, _)) = self.placer.state.fetch_action(value) else { continue };
                let later = if Cost::of(&action) == Cost::FLOW { &mut flow } else { &mut readers };
                if action.holds_station() || slack <= self.strategy.prefetch && *later == 0 {
                    self.placer.prefetch(&[value], &self.demand, Manner::Polite);
                } else {
                    *later = later.saturating_sub(1);
                }
            }
        }
        let next = &self.trace.exits[self.departures.len()];
        let copies = next.needs.copies;
        let near = self.priority.deadline[next.node] - self.front <= 2 + far + copies as Deadline;
        if copies > 0 && near && matches!(next.route, Route::Direct(_)) {
            self.placer.save(&next.needs, &self.demand, Manner::Polite);
        }
    }
}
