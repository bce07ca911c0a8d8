//! A rough size for a machine. The weights are our assumptions, in units of about one simple ALU.

use crate::Machine;
use beltsim_machine::ops::{Limit, Slot};
use strum::IntoEnumIterator;

/// A name, a weight, and how much of it a machine has.
pub type Part = (&'static str, f64, fn(&Machine) -> f64);

const CORE: [Part; 8] = [
    ("exu slots", 1.0, |m| m.slots.exu.into()),
    ("multipliers", 3.0, |m| m.slots.at_most(Limit::Multiply).into()),
    ("flow slots", 1.0, |m| m.slots.flow.into()),
    ("memory ports", 2.0, |m| m.slots.at_most(Limit::Memory).into()),
    ("other slots", 0.25, |m| slots(m) - f64::from(m.slots.exu) - f64::from(m.slots.flow)),
    // Every slot can read every operand.
    ("operands × slots", 0.04, |m| m.operands() as f64 * slots(m)),
    ("retire stations", 0.1, |m| m.retire_stations.into()),
    ("scratchpad KiB", 4.0, |m| kibi(m.scratchpad.bytes)),
];

/// An ideal run uses none of these.
const TIMING: [Part; 4] = [
    ("L1 KiB", 0.2, |m| kibi(m.l1d.bytes) + kibi(m.l1i.bytes)),
    ("L2 KiB", 0.02, |m| m.l2.map_or(0.0, |l2| kibi(l2.bytes))),
    ("spiller KiB", 0.2, |m| kibi(m.spiller.bytes)),
    ("Ki predictor entries", 0.4, |m| kibi(m.predictor.entries)),
];

pub fn parts(ideal: bool) -> impl Iterator<Item = Part> {
    CORE.into_iter().chain(TIMING.into_iter().filter(move |_| !ideal))
}

pub fn of(machine: &Machine, ideal: bool) -> f64 {
    parts(ideal).map(|(_, weight, amount)| weight * amount(machine)).sum()
}

fn slots(machine: &Machine) -> f64 {
    Slot::iter().map(|slot| f64::from(machine.slots.count(slot))).sum()
}

fn kibi(count: u32) -> f64 {
    f64::from(count) / 1024.0
}
