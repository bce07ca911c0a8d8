//! What a block finds on the belt and in flight when a label or a side exit leads to it.

use super::belt::{Belt, Entry, Flight};
use crate::schedule::Demand;
use crate::ssa::Value;

/// The belt as a block receives it.
#[derive(Clone)]
pub struct Handover {
    pub(super) entries: Vec<Entry>,
    /// In the order in which they retire.
    pub flights: Vec<Flight>,
    /// The branch here may list the values, and so act as a rescue.
    pub may_compact: bool,
}

impl Handover {
    pub fn holds(&self, value: Value) -> bool {
        self.entries.iter().any(|entry| entry.value == Some(value))
    }

    pub fn at_label(riders: &[Value], flights: Vec<Flight>) -> Handover {
        let entries = riders.iter().map(|&value| Entry { value: Some(value), since: 0, read: 0 });
        Handover { entries: entries.collect(), flights, may_compact: false }
    }
}

impl Belt<'_> {
    /// The belt for a side exit of the instruction just closed.
    pub fn fork(&mut self, demand: &Demand, may_compact: bool) -> Handover {
        let mut entries = self.entries.clone();
        let is_roomy = self.is_roomy(demand);
        for (index, entry) in entries.iter_mut().enumerate() {
            let stays = |&value: &Value| match is_roomy {
                _ if self.has_registers() => true,
                true => demand.is_live(value),
                false => self.is_worth_keeping(value, demand),
            };
            entry.value = entry.value.filter(stays);
            entry.read = 0;
            if entry.value.is_some() {
                // A rescue that is written before this exit later on must keep it.
                self.entries[index].read = self.sheet.now() + 1;
            }
        }
        self.flights.iter_mut().for_each(|flight| flight.forked = flight.due != Flight::UNDECIDED);
        let mut flights = self.flights.clone();
        flights.retain(|flight| flight.forked);
        flights.sort_by_key(|flight| (flight.due, flight.order));
        Handover { entries, flights, may_compact }
    }

    /// Whether the live values are so few that none need leave.
    fn is_roomy(&self, demand: &Demand) -> bool {
        self.count(|value| demand.is_live(value)) * 4 < self.length * 3
    }
}
