//! Where a program's cycles go: the explanation, traces, and the profile for other tools.
//!
//! Everything here reads a run's profile, its conAsm or the `step` engine's snapshots. Nothing
//! here or in the page's scripts simulates.

mod attribution;
mod blame;
pub mod breakdown;
mod callgrind;
mod changes;
mod grid;
mod hot;
mod loops;
mod losses;
mod names;
mod operands;
mod pipeline;
mod replay;
mod source;
mod text;
mod trace;
mod verdict;
mod what_if;
mod words;

pub use callgrind::write_callgrind;
pub use losses::{LoopCycles, loop_cycles};
pub use trace::{Trace, TraceFormat};

use crate::oracle::Oracle;
use crate::page::Page;
use crate::results::{Figure, figures};
use crate::{Clock, Ending, Interval, Program, RunOptions, Target, Totals};
use anyhow::{Result, bail, ensure};
use beltsim_machine::conasm::Verified;
use beltsim_machine::module::Interface;
use beltsim_machine::ops::Slot;
use indicatif::ProgressBar;
use rayon::prelude::*;
use serde::Serialize;
use source::Sources;
use std::io::{self, Write};
use std::ops::Range;
use strum::IntoEnumIterator;
use what_if::Measured;

/// For the chart over time.
const STEPS: u64 = 100;
const MAX_STEPS: u64 = 2000;
const SHORTEST_STEP: u64 = 100;
const MAX_LOSSES: usize = 40;

const PAGE: Page = Page {
    body: include_str!("page/explain.html"),
    scripts: &[
        include_str!("page/verdict.js"),
        include_str!("page/schedule.js"),
        include_str!("page/hot.js"),
        include_str!("page/time.js"),
        include_str!("page/story.js"),
        include_str!("page/motion.js"),
        include_str!("page/viewer.js"),
        include_str!("page/pipeline.js"),
        include_str!("page/explain.js"),
    ],
};

/// What to explain.
pub struct Question<'a> {
    pub program: &'a Program,
    /// One or two, each with its name.
    pub targets: Vec<(String, Target)>,
    pub options: RunOptions,
    pub what_ifs: bool,
    /// Whether to record a window for the belt viewer, and of which cycles.
    pub viewer: bool,
    pub cycles: Option<Range<u64>>,
    /// The cycles of each step in the chart over time.
    pub intervals: Option<u64>,
    pub command: String,
}

/// The page's `data`.
#[derive(Serialize)]
pub struct Explanation {
    program: String,
    command: String,
    ideal: bool,
    comparison: Option<String>,
    notes: Vec<String>,
    sides: Vec<Side>,
}

/// The program on one machine.
#[derive(Serialize)]
struct Side {
    machine: String,
    has_belt: bool,
    /// The length of the belt, or the number of registers.
    operands: usize,
    /// A dynamic core has one, of no kind.
    slots: Vec<(Option<Slot>, u32)>,
    #[serde(skip)]
    ending: Ending,
    /// These two are empty unless the run went wrong.
    backtrace: Vec<String>,
    last_output: Vec<String>,
    totals: Totals,
    figures: Vec<Figure>,
    verdict: verdict::Verdict,
    parts: Vec<breakdown::Part>,
    what_ifs: Vec<what_if::WhatIf>,
    hot: hot::Hot,
    intervals: Vec<Interval>,
    /// The largest first.
    losses: Vec<losses::Loss>,
    #[serde(skip)]
    is_oracle_sampled: bool,
    /// A static machine has the first, and a dynamic core the second.
    replay: Option<replay::Replay>,
    pipeline: Option<pipeline::Diagram>,
}

/// A program's code for one machine, and what it takes to show it.
struct Context<'a> {
    program: &'a Program,
    code: &'a Verified,
    /// With demangled names.
    names: Interface,
    sources: Sources<'a>,
}

impl Question<'_> {
    pub fn answer(mut self, progress: &ProgressBar) -> Result<Explanation> {
        // It is timed once here, and not in each run.
        self.options.oracle = false;
        let Question { program, options, .. } = self;
        program.interface()?;
        let measure = |(_, target): &(_, Target)| {
            Measured::new(program, program.specialize(target)?, &options)
        };
        let runs: Vec<_> = self.targets.par_iter().map(measure).collect();
        let runs = runs.into_iter().collect::<Result<Vec<_>>>()?;
        if let [first, second] = &runs[..]
            && let Some(difference) = second.disagrees_with(first)
        {
            bail!("the two machines disagree on the program's result: {difference}");
        }
        let sides = self.targets.iter().zip(&runs);
        let sides = sides.map(|(target, measured)| self.side(target, measured, progress));
        let sides = sides.collect::<Result<Vec<_>>>()?;
        Ok(Explanation {
            program: names::readable(program.name()),
            ideal: options.ideal,
            comparison: match &sides[..] {
                [a, b] if a.finished() && b.finished() => Some(verdict::comparison(a, b)),
                _ => None,
            },
            notes: self.notes(&sides, &runs),
            sides,
            command: self.command,
        })
    }

    fn side(
        &self,
        (name, target): &(String, Target),
        measured: &Measured,
        progress: &ProgressBar,
    ) -> Result<Side> {
        let Question { program, options, .. } = self;
        let (Measured { code, run, .. }, machine) = (measured, &target.machine);
        let what_ifs = || match self.what_ifs {
            true => measured.what_ifs(program, target, options, progress),
            false => Ok(Vec::new()),
        };
        let oracle = || match measured.has_answer() && program.require_oracle().is_ok() {
            true => Oracle::new(program, machine, options, true),
            false => Ok(None),
        };
        let (what_ifs, oracle) = rayon::join(what_ifs, oracle);
        let (what_ifs, oracle) = (what_ifs?, oracle?);
        let names = names::demangled(&code.module().interface);
        let context = Context { program, code, names, sources: Sources::new(program) };
        let replay = || context.replay(run, options, self.cycles.clone());
        let diagram = || context.diagram(run, options, self.cycles.clone());
        let parts = breakdown::parts(run);
        let cycles = oracle.as_ref().map(Oracle::cycles);
        let totals = Totals { oracle: cycles.as_ref().map(|cycles| cycles.total()), ..run.totals };
        let losses = oracle
            .iter()
            .flat_map(|oracle| losses::losses(code, &run.profile, oracle, &context.sources));
        let losses: Vec<_> =
            losses.take(MAX_LOSSES).filter(|loss| loss.region.lost() > 0).collect();
        let went_well =
            matches!(run.ending, Ending::Finished { status: 0, .. } | Ending::WindowEnded);
        let bound = if run.backtrace.frames.is_empty() { run.totals.bound } else { 0 };

        Ok(Side {
            machine: names::readable(name),
            has_belt: machine.belt.is_some(),
            operands: machine.operands(),
            slots: match machine.is_dynamic() {
                true => vec![(None, 1)],
                false => Slot::iter().map(|slot| (Some(slot), machine.slots.count(slot))).collect(),
            },
            ending: run.ending.clone(),
            backtrace: run.backtrace.lines(),
            last_output: if went_well { Vec::new() } else { measured.last_output.clone() },
            totals,
            figures: figures(&Totals { bound, ..totals }, machine, options.ideal),
            verdict: verdict::verdict(run, &parts, &what_ifs, totals.oracle, &losses),
            intervals: self.over_time(measured)?,
            hot: context.hot(&run.profile, cycles.as_ref()),
            replay: (self.viewer && !machine.is_dynamic()).then(replay).transpose()?,
            pipeline: (self.viewer && machine.is_dynamic()).then(diagram).transpose()?,
            is_oracle_sampled: oracle.is_some_and(|oracle| oracle.is_sampled),
            losses,
            parts,
            what_ifs,
        })
    }

    /// It takes another run, now that the length is known.
    fn over_time(&self, Measured { code, run, .. }: &Measured) -> Result<Vec<Interval>> {
        let step = self
            .intervals
            .unwrap_or(run.totals.counts.cycles.div_ceil(STEPS).max(run.elapsed / MAX_STEPS + 1));
        if !self.viewer || self.intervals.is_none() && step < SHORTEST_STEP {
            return Ok(Vec::new());
        }
        let options = RunOptions { intervals: Some(step), ..self.options };
        let intervals = self.program.run(code, &options, self.program.quiet_streams())?.intervals;
        ensure!(
            intervals.len() as u64 <= MAX_STEPS,
            "the chart has room for {MAX_STEPS} intervals; make them longer"
        );
        Ok(intervals)
    }

    fn notes(&self, sides: &[Side], runs: &[Measured]) -> Vec<String> {
        let mut notes = Vec::new();
        for Side { machine, ending, .. } in sides {
            let ending_text = names::readable(&ending.to_string());
            notes.extend(match ending {
                Ending::Finished { status: 0, .. } | Ending::WindowEnded => None,
                Ending::Finished { .. } => {
                    Some(format!("On {machine} the program ended with {ending}."))
                }
                _ => {
                    Some(format!("On {machine} these are the counts up to a stop: {ending_text}."))
                }
            });
        }
        notes.extend(sides.iter().filter_map(|side| side.replay.as_ref()?.note.clone()));
        notes.extend(runs[0].run.advice.iter().map(|advice| format!("Note that {advice}.")));
        notes.dedup();
        if let Some(part) = runs[0].run.counted_part(self.program.spec()) {
            notes.push(format!("The counts are of {} only.", names::readable(&part)));
        }
        if self.targets.iter().any(|(_, target)| target.profile_guided) {
            notes.push("The schedule is profile-guided.".into());
        }
        if runs[0].run.has_read_clock && self.options.clock == Clock::Work {
            notes.push(
                "The program reads the clock, so `run` needs --clock work to give these counts."
                    .into(),
            );
        }
        if sides.iter().any(|side| side.is_oracle_sampled) {
            notes.push("The run is long, so the oracle is timed over samples of it; `run --oracle` times all of it.".into());
        } else if sides.iter().any(|side| side.finished() && side.totals.oracle.is_none()) {
            notes.push("There is no oracle, which needs a program that is not yet scheduled and does the same work on any machine.".into());
        }
        let tried = || {
            sides.iter().zip(runs).filter(|(side, _)| !side.what_ifs.is_empty()).map(|(_, run)| run)
        };
        if tried().any(|run| run.is_large(self.program)) {
            notes.push("The program is large, so no what-if is tried for a part of less than 4% of the cycles.".into());
        }
        if tried().any(|run| run.keeps_stalls(self.program)) {
            notes.push("One that needs a new static schedule counts its instructions anew and keeps this run's stalls.".into());
        }
        notes
    }
}

impl Side {
    fn finished(&self) -> bool {
        self.ending.is_complete()
    }
}

impl Explanation {
    /// One file that works offline.
    pub fn write_html(&self, out: &mut dyn Write) -> io::Result<()> {
        PAGE.write(out, self)
    }

    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Of the first run that did not finish.
    pub fn stop(&self) -> Option<&Ending> {
        self.sides.iter().find(|side| !side.finished()).map(|side| &side.ending)
    }
}
