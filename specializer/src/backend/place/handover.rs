//! What a block finds on the belt and in flight when a label or a side exit leads to it.

use super::placer::Placer;
use super::whereabouts::{Entry, Whereabouts};
use crate::backend::code::InFlight;
use crate::backend::trace::Demand;
use crate::ssa::Value;

/// The belt as a block receives it.
#[derive(Clone)]
pub struct Handover {
    pub(super) entries: Vec<Entry>,
    /// In the order in which they retire.
    pub flights: Vec<InFlight>,
    /// The branch here may list the values, and so act as a rescue.
    pub may_compact: bool,
}

impl Handover {
    pub fn holds(&self, value: Value) -> bool {
        self.entries.iter().any(|entry| entry.value == Some(value))
    }

    pub fn at_label(riders: &[Value], flights: Vec<InFlight>) -> Handover {
        let entries = riders.iter().map(|&value| Entry { value: Some(value), since: 0, read: 0 });
        Handover { entries: entries.collect(), flights, may_compact: false }
    }
}

impl Placer<'_> {
    /// For a side exit of the instruction just closed.
    pub fn fork(&mut self, demand: &Demand, may_compact: bool) -> Handover {
        let entries: Vec<_> = {
            let passes_on = self.store.passes_on(&self.state, demand);
            let passed = |entry: &Entry| Entry {
                value: entry.value.filter(|&v| passes_on(v)),
                read: 0,
                ..*entry
            };
            self.state.entries.iter().map(passed).collect()
        };
        let Whereabouts { entries: own, flights, sheet, .. } = &mut self.state;
        for (entry, _) in own.iter_mut().zip(&entries).filter(|(_, passed)| passed.value.is_some())
        {
            // A rescue that is written before this exit later on must keep it.
            entry.read = sheet.now() + 1;
        }
        flights.iter_mut().for_each(|flight| flight.forked = flight.due != InFlight::UNDECIDED);
        let mut flights: Vec<_> = flights.iter().copied().filter(|flight| flight.forked).collect();
        flights.sort_by_key(|flight| (flight.due, flight.order));
        Handover { entries, flights, may_compact }
    }
}
