//! The changes to a machine that are worth trying after a run.

use crate::{Run, Setting};
use beltsim_machine::conasm::Resource;
use beltsim_machine::config::{Machine, Slots};
use beltsim_machine::ops::{Limit, Slot};
use std::fmt::Display;
use strum::IntoEnumIterator;

pub struct Change {
    pub words: String,
    pub settings: Vec<Setting>,
}

fn setting(key: impl Into<String>, value: u32) -> Setting {
    Setting { key: key.into(), value: value.to_string() }
}

fn doubled(words: &str, key: &str, value: u32) -> Change {
    Change { words: words.into(), settings: vec![setting(key, value.saturating_mul(2))] }
}

/// A new slot can do whatever all the others of its kind can. A limit that leaves some out is
/// raised on its own.
fn slot_changes(slots: &Slots) -> Vec<Change> {
    let raised = |kind: &dyn Display, count: u32| setting(format!("slots.{kind}"), count + 1);
    let mut changes = Vec::new();
    for slot in Slot::iter() {
        let (count, first) = (slots.count(slot), changes.len());
        let words = format!("one more {slot} slot");
        changes.push(Change { words, settings: vec![raised(&slot, count)] });
        let inside =
            |limit: &Limit| slot == if *limit == Limit::Multiply { Slot::Exu } else { Slot::Flow };
        for limit in Limit::iter().filter(inside) {
            let setting = raised(&limit, slots.at_most(limit));
            if slots.at_most(limit) == count {
                changes[first].settings.push(setting);
            } else {
                changes.push(Change {
                    words: format!("one more {limit} slot"),
                    settings: vec![setting],
                });
            }
        }
    }
    changes
}

/// Those that need a new schedule.
pub fn core_changes(machine: &Machine, run: &Run) -> Vec<Change> {
    let mut changes = slot_changes(&machine.slots);
    changes.extend(machine.belt.map(|belt| doubled("a belt twice as long", "belt", belt)));
    changes
        .extend(machine.registers.map(|count| doubled("twice the registers", "registers", count)));
    if run.totals.counts.frame_spills > 0 {
        let bytes = machine.scratchpad.bytes.max(32);
        changes.push(doubled("a larger scratchpad", "scratchpad.bytes", bytes));
    }
    if run.profile.lower_bound().contains_key(&Resource::RetireStations) {
        let stations = machine.retire_stations;
        changes.push(doubled("twice the retire stations", "retire_stations", stations));
    }
    changes
}

/// Those whose part of the machine stalled at all.
pub fn timing_changes(machine: &Machine, run: &Run) -> Vec<Change> {
    let stalls = run.totals.counts.stalls;
    let data = stalls.load + stalls.store;
    let Machine { l1d, l1i, l2, predictor, spiller, .. } = machine;
    let mut changes = vec![
        (data, doubled("twice the L1 data cache", "l1d.bytes", l1d.bytes)),
        (stalls.fetch, doubled("twice the L1 code cache", "l1i.bytes", l1i.bytes)),
        (stalls.mispredict, doubled("twice the predictor", "predictor.entries", predictor.entries)),
        (stalls.spiller, doubled("twice the spiller", "spiller.bytes", spiller.bytes)),
    ];
    let second_level = l2.map(|l2| doubled("twice the L2 cache", "l2.bytes", l2.bytes));
    changes.extend(second_level.map(|change| (data + stalls.fetch, change)));
    changes.into_iter().filter(|&(stalled, _)| stalled > 0).map(|(_, change)| change).collect()
}
