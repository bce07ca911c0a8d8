//! A rough size for a machine. The weights are our assumptions, in units of about one simple ALU.

use crate::Machine;
use beltsim_machine::config::{Dynamic, IssueOrder};
use beltsim_machine::ops::{Limit, Slot};
use strum::IntoEnumIterator;

/// A name, a weight, and how much of it a machine has.
pub type Part = (&'static str, f64, fn(&Machine) -> f64);

const CORE: [Part; 10] = [
    ("exu slots", 1.0, |m| m.slots.exu.into()),
    ("multipliers", 3.0, |m| m.slots.at_most(Limit::Multiply).into()),
    ("flow slots", 1.0, |m| m.slots.flow.into()),
    ("memory ports", 2.0, |m| m.slots.at_most(Limit::Memory).into()),
    ("other slots", 0.25, |m| slots(m) - f64::from(m.slots.exu) - f64::from(m.slots.flow)),
    // Every slot can read every operand.
    ("operands × slots", 0.04, |m| m.operands() as f64 * slots(m)),
    ("retire stations", 0.1, |m| if_static(m, m.retire_stations.into())),
    ("reordered operations", 0.25, |m| reordering(m).map_or(0.0, |sizes| sizes.window.into())),
    ("load and store queue entries", 0.1, |m| {
        m.core.map_or(0.0, |core| f64::from(core.load_queue) + f64::from(core.store_queue))
    }),
    ("scratchpad KiB", 4.0, |m| kibi(m.scratchpad.bytes)),
];

/// An ideal run uses none of these.
const TIMING: [Part; 4] = [
    ("L1 KiB", 0.2, |m| kibi(m.l1d.bytes) + kibi(m.l1i.bytes)),
    ("L2 KiB", 0.02, |m| m.l2.map_or(0.0, |l2| kibi(l2.bytes))),
    ("spiller KiB", 0.2, |m| if_static(m, kibi(m.spiller.bytes))),
    ("Ki predictor entries", 0.4, |m| kibi(m.predictor.entries)),
];

pub fn parts(ideal: bool) -> impl Iterator<Item = Part> {
    CORE.into_iter().chain(TIMING.into_iter().filter(move |_| !ideal))
}

pub fn of(machine: &Machine, ideal: bool) -> f64 {
    parts(ideal).map(|(_, weight, amount)| weight * amount(machine)).sum()
}

fn slots(machine: &Machine) -> f64 {
    let own =
        Slot::iter().filter(|slot| !machine.is_dynamic() || matches!(slot, Slot::Exu | Slot::Flow));
    own.map(|slot| f64::from(machine.slots.count(slot))).sum()
}

fn if_static(machine: &Machine, amount: f64) -> f64 {
    if machine.is_dynamic() { 0.0 } else { amount }
}

fn reordering(machine: &Machine) -> Option<Dynamic> {
    machine.dynamic().filter(|sizes| sizes.core.issue == IssueOrder::OutOfOrder)
}

fn kibi(count: u32) -> f64 {
    f64::from(count) / 1024.0
}
