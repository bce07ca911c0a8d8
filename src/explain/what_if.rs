//! What a little more of each resource would gain, measured by running the program again.

use crate::point::Recorder;
use crate::program::Format;
use crate::{Answer, Ending, Program, Run, RunOptions, Setting, Target};
use anyhow::{Result, ensure};
use beltsim_machine::conasm::{Resource, Verified};
use beltsim_machine::config::{Machine, Slots};
use beltsim_machine::ops::{Limit, Slot};
use indicatif::ProgressBar;
use rayon::prelude::*;
use serde::Serialize;
use std::fmt::Display;
use strum::IntoEnumIterator;

/// A run, with the code that ran and what it computed, if it finished.
pub struct Measured {
    pub code: Verified,
    pub run: Run,
    answer: Option<Answer>,
}

#[derive(Serialize)]
pub struct WhatIf {
    pub change: String,
    /// As it can follow a machine's name and a colon.
    pub setting: String,
    pub cycles: u64,
    /// The share of the cycles that it saves. It can be negative.
    pub gain: f64,
}

struct Change {
    words: String,
    settings: Vec<Setting>,
}

impl Measured {
    pub fn new(program: &Program, code: Verified, options: &RunOptions) -> Result<Measured> {
        let mut recorder = Recorder::default();
        let run = program.run(&code, options, recorder.streams(program))?;
        let answer = match &run.ending {
            Ending::Finished { status, values } => Some(recorder.answer(*status, values)),
            _ => None,
        };
        Ok(Measured { code, run, answer })
    }

    /// Whether both finished, and computed something else.
    pub fn disagrees_with(&self, other: &Measured) -> Option<String> {
        self.answer.as_ref()?.difference_from(other.answer.as_ref()?)
    }

    /// The largest gain comes first. A run that did not finish has none.
    pub fn what_ifs(
        &self,
        program: &Program,
        target: &Target,
        options: &RunOptions,
        progress: &ProgressBar,
    ) -> Result<Vec<WhatIf>> {
        let mut changes = Vec::new();
        if self.answer.is_some() && program.format() != Format::ConAsm {
            changes.extend(core_changes(&target.machine, &self.run));
        }
        if self.answer.is_some() && !options.ideal {
            changes.extend(timing_changes(&target.machine, &self.run));
        }
        let possible = changes.into_iter().filter_map(|change| {
            let mut target = target.clone();
            target.set_all(&change.settings).ok()?;
            target.machine.validate().is_ok().then_some((change, target))
        });
        let possible: Vec<_> = possible.collect();
        progress.set_length(progress.length().unwrap_or(0) + possible.len() as u64);
        let measure = |(change, target)| {
            self.measure(program, change, &target, options).inspect(|_| progress.inc(1))
        };
        let all: Vec<_> = possible.into_par_iter().with_max_len(1).map(measure).collect();
        let mut all = all.into_iter().filter_map(Result::transpose).collect::<Result<Vec<_>>>()?;
        all.sort_by_key(|what_if| what_if.cycles);
        Ok(all)
    }

    /// `None` if the change pushed the run past the cycle limit.
    fn measure(
        &self,
        program: &Program,
        Change { words, settings }: Change,
        target: &Target,
        options: &RunOptions,
    ) -> Result<Option<WhatIf>> {
        let code = match target.machine.without_timing() == self.code.machine().without_timing() {
            true => program.verify(self.code.module().clone(), target)?,
            false => program.specialize(target)?,
        };
        let changed = Measured::new(program, code, options)?;
        if let Ending::CycleLimit(..) = changed.run.ending {
            return Ok(None);
        }
        let setting = settings.iter().map(Setting::to_string).collect::<Vec<_>>().join(",");
        ensure!(changed.answer == self.answer, "with {setting}, the program's result is another");
        let cycles = changed.run.totals.counts.cycles;
        let gain = 1.0 - cycles as f64 / self.run.totals.counts.cycles.max(1) as f64;
        Ok(Some(WhatIf { change: words, setting, cycles, gain }))
    }
}

impl WhatIf {
    pub fn saving(&self) -> String {
        // Adding zero turns a negative zero into a plain one.
        format!("{:.1}%", (1000.0 * self.gain).round() / 10.0 + 0.0)
    }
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
fn core_changes(machine: &Machine, run: &Run) -> Vec<Change> {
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
fn timing_changes(machine: &Machine, run: &Run) -> Vec<Change> {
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
