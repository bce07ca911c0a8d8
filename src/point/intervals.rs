//! The counts of a run, piece by piece.

use super::Totals;
use beltsim_machine::conasm::Resource;
use beltsim_simulator::{Counts, Profile, Watcher};
use serde::Serialize;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::rc::Rc;

pub const MAX_INTERVALS: usize = 1_000_000;

/// A run is looked at only at calls and backward branches, so each piece ends a little late.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Interval {
    /// Of the whole run, whichever part is counted.
    pub first_cycle: u64,
    #[serde(flatten)]
    pub totals: Totals,
}

#[derive(Default)]
pub(super) struct Intervals {
    pub list: Vec<Interval>,
    /// These three are as of the end of the last.
    cycle: u64,
    counts: Counts,
    bounds: BTreeMap<Resource, u64>,
}

impl Intervals {
    pub fn watcher<'a>(this: Rc<RefCell<Intervals>>, every: u64) -> Watcher<'a> {
        let show = Box::new(move |cycle, profile: &dyn Fn() -> Profile| {
            this.borrow_mut().end_at(cycle, &profile());
            if this.borrow().list.len() > MAX_INTERVALS {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        });
        Watcher { every, is_punctual: true, show }
    }

    /// One in which nothing was counted is left out.
    pub fn end_at(&mut self, cycle: u64, profile: &Profile) {
        let (counts, bounds) = (profile.total(), profile.lower_bound());
        let added = bounds
            .iter()
            .map(|(resource, bound)| (*resource, bound - self.bounds.get(resource).unwrap_or(&0)));
        let totals =
            Totals::of(counts - self.counts, &added.filter(|&(_, bound)| bound > 0).collect(), 0);
        self.list.extend(
            (totals.counts != Counts::default())
                .then_some(Interval { first_cycle: self.cycle, totals }),
        );
        (self.cycle, self.counts, self.bounds) = (cycle, counts, bounds);
    }
}
