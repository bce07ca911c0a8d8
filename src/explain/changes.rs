//! The changes to a machine that are worth trying after a run: one for each field that it used.

use super::words;
use crate::{Run, Setting};
use beltsim_machine::conasm::{Resource, Verified};
use beltsim_machine::config::{Dynamic, IssueOrder, Machine, Slots};
use beltsim_machine::ops::{Action, Limit, Slot, Storage, Unit};
use std::collections::BTreeMap;
use std::fmt::Display;
use strum::IntoEnumIterator;

#[derive(Clone)]
pub struct Change {
    pub words: String,
    pub settings: Vec<Setting>,
    /// The names of the parts of a run's cycles that it can shrink, the most direct first.
    pub relieves: Vec<String>,
}

impl Change {
    fn new(words: impl Into<String>, key: &str, value: u32, relieves: &[String]) -> Change {
        Change {
            words: words.into(),
            settings: vec![setting(key, value)],
            relieves: relieves.into(),
        }
    }

    fn doubled(what: &str, key: &str, value: u32, relieves: &[String]) -> Change {
        Change::new(format!("twice the {what}"), key, value.saturating_mul(2), relieves)
    }

    /// `None` if it is 1 already.
    fn halved(what: &str, key: &str, value: u32, relieves: &[String]) -> Option<Change> {
        let words = format!("a {what} of {}", value / 2)
            .replace("a L2", "an L2")
            .replace("a alu", "an ALU");
        (value > 1).then(|| Change::new(words, key, value / 2, relieves))
    }
}

fn setting(key: impl Into<String>, value: impl ToString) -> Setting {
    Setting { key: key.into(), value: value.to_string() }
}

/// A new slot can do whatever all the others of its kind can. A limit that leaves some out is
/// raised on its own.
fn slot_changes(slots: &Slots) -> Vec<Change> {
    let one_more = |kind: &dyn Display, count: u32, resource| {
        let (words, key) = (format!("one more {kind} slot"), format!("slots.{kind}"));
        Change::new(words, &key, count + 1, &[words::resource(resource)])
    };
    let mut changes = Vec::new();
    for slot in Slot::iter() {
        let (count, first) = (slots.count(slot), changes.len());
        changes.push(one_more(&slot, count, Resource::Slot(slot)));
        let inside =
            |limit: &Limit| slot == if *limit == Limit::Multiply { Slot::Exu } else { Slot::Flow };
        for limit in Limit::iter().filter(inside) {
            let change = one_more(&limit, slots.at_most(limit), Resource::Limit(limit));
            if slots.at_most(limit) == count {
                changes[first].settings.extend(change.settings);
                changes[first].relieves.extend(change.relieves);
            } else {
                changes.push(change);
            }
        }
    }
    changes
}

/// The latencies of the operations that ran.
fn latency_changes(code: &Verified, run: &Run) -> Vec<Change> {
    let latency = &code.machine().latency;
    let mut used = BTreeMap::new();
    for function in &run.profile.functions {
        let body = code.module().bodies[function.function].code().expect("only code runs");
        let instructions = body.blocks.values().flat_map(|block| &block.instructions);
        let counted = function.blocks.values().flat_map(|block| &block.issued);
        let issued = instructions.zip(counted).filter(|(_, issued)| **issued > 0);
        for operation in issued.flat_map(|(instruction, _)| &instruction.operations) {
            used.extend(match &operation.action {
                Action::Alu { alu, .. } => {
                    Some((unit_key(alu.opcode.unit()), latency.of(alu.opcode.unit())))
                }
                Action::Fill { from: Storage::Scratch(_), .. } => Some(("spill", latency.spill)),
                action => action.holds_station().then_some(("load", latency.load)),
            });
        }
    }
    let changes = used.into_iter().filter_map(|(field, value)| {
        let what = format!("{} latency", field.replace('_', " "));
        let chains = [Resource::Dependences, Resource::Recurrence].map(words::resource);
        let relieves = [&[format!("the {what}"), words::stall("operands")], &chains[..]].concat();
        Change::halved(&what, &format!("latency.{field}"), value, &relieves)
    });
    changes.collect()
}

fn unit_key(unit: Unit) -> &'static str {
    match unit {
        Unit::Alu => "alu",
        Unit::Shift => "shift",
        Unit::Multiply => "multiply",
        Unit::Divide => "divide",
        Unit::Float => "float",
        Unit::FloatDivide => "float_divide",
    }
}

/// Those that need a new schedule.
pub fn core_changes(code: &Verified, run: &Run) -> Vec<Change> {
    let machine = code.machine();
    let room = |what: &str| [what.to_owned(), words::EXCESS.into()];
    let mut changes = [slot_changes(&machine.slots), latency_changes(code, run)].concat();
    if let Some(core) = machine.core {
        changes.retain(|change| !machine.ignores(&change.settings[0].key));
        for change in
            changes.iter_mut().filter(|change| change.settings[0].key.starts_with("slots."))
        {
            (change.words, change.relieves) = (
                change.words.replace(" slot", " unit"),
                vec![words::stall("units"), words::COMMITTING.into()],
            );
        }
        changes.extend((core.issue == IssueOrder::InOrder).then(|| Change {
            words: "issue out of order".into(),
            settings: vec![setting("core.issue", IssueOrder::OutOfOrder)],
            relieves: ["operands", "load"].map(words::stall).into(),
        }));
        return changes;
    }
    changes.extend(machine.belt.map(|belt| {
        Change::new("a belt twice as long", "belt", 2 * belt, &room("the length of the belt"))
    }));
    changes.extend(machine.registers.map(|count| {
        Change::doubled("registers", "registers", count, &room("the number of registers"))
    }));
    if run.totals.counts.frame_spills > 0 {
        let bytes = 2 * machine.scratchpad.bytes.max(32);
        let relieves = room("the size of the scratchpad");
        changes.push(Change::new("a larger scratchpad", "scratchpad.bytes", bytes, &relieves));
    }
    if run.profile.lower_bound().contains_key(&Resource::RetireStations) {
        let (stations, relieves) =
            (machine.retire_stations, [words::resource(Resource::RetireStations)]);
        changes.push(Change::doubled("retire stations", "retire_stations", stations, &relieves));
    }
    changes
}

/// Those whose part of the machine stalled at all. They need no new schedule.
pub fn timing_changes(machine: &Machine, run: &Run) -> Vec<Change> {
    let Machine { l1d, l1i, l2, memory, predictor, spiller, .. } = machine;
    let stalled = |causes: &[&str]| -> Vec<String> {
        let mut stalls = run.totals.counts.stalls.by_cause();
        stalls.sort_by_key(|&(_, cycles)| std::cmp::Reverse(cycles));
        let stalls =
            stalls.into_iter().filter(|(cause, cycles)| *cycles > 0 && causes.contains(cause));
        stalls.map(|(cause, _)| words::stall(cause)).collect()
    };
    let (data, code, any) =
        (stalled(&["load", "store"]), stalled(&["fetch"]), stalled(&["load", "store", "fetch"]));
    let (exits, calls) = (stalled(&["mispredict"]), stalled(&["spiller"]));
    let mut changes = vec![
        Change::doubled("L1 data cache", "l1d.bytes", l1d.bytes, &data),
        Change::doubled("L1 data ways", "l1d.ways", l1d.ways, &data),
        Change::doubled("L1 code cache", "l1i.bytes", l1i.bytes, &code),
        Change::doubled("L1 code ways", "l1i.ways", l1i.ways, &code),
        Change::doubled("memory bandwidth", "memory.bandwidth", memory.bandwidth, &any),
        Change::doubled("store queue", "memory.queue", memory.queue, &stalled(&["store"])),
        Change::doubled("predictor", "predictor.entries", predictor.entries, &exits),
        Change::doubled("spiller", "spiller.bytes", spiller.bytes, &calls),
        Change::doubled("spiller's bandwidth", "spiller.bandwidth", spiller.bandwidth, &calls),
    ];
    changes.extend(Change::halved("memory latency", "memory.latency", memory.latency, &any));
    changes.extend(Change::halved(
        "misprediction penalty",
        "predictor.penalty",
        predictor.penalty,
        &exits,
    ));
    if let Some(l2) = l2 {
        changes.push(Change::doubled("L2 cache", "l2.bytes", l2.bytes, &any));
        changes.extend(Change::halved("L2 latency", "l2.latency", l2.latency, &any));
    }
    if let Some(Dynamic { width, window, core }) = machine.dynamic() {
        let waits = stalled(&["operands", "load", "units"]);
        changes.extend([
            Change::doubled("width", "width", width, &[words::COMMITTING.into()]),
            Change::doubled("window", "window", window, &waits),
            Change::doubled("load queue", "core.load_queue", core.load_queue, &waits),
            Change::doubled(
                "store queue",
                "core.store_queue",
                core.store_queue,
                &stalled(&["store"]),
            ),
            Change::doubled("outstanding misses", "core.misses", core.misses, &data),
        ]);
    }
    changes
        .retain(|change| !change.relieves.is_empty() && !machine.ignores(&change.settings[0].key));
    changes
}
