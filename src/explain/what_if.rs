//! What a little more of each resource would gain, measured by running the program again.

use super::breakdown;
use super::changes::{Change, core_changes, timing_changes};
use crate::point::{Recorder, Timed};
use crate::program::Format;
use crate::{Answer, Clock, Ending, Program, Run, RunOptions, Setting, Target, Totals};
use anyhow::{Result, ensure};
use beltsim_machine::conasm::Verified;
use beltsim_machine::module::Body;
use beltsim_specializer::{specialize, ssa};
use indicatif::ProgressBar;
use rayon::prelude::*;
use serde::Serialize;

/// In more code than this, where the functions happen to lie in the caches moves the stalls by as
/// much as a slot saves. So the changes that need a new schedule are run without stalls.
const LARGE_BYTES: u64 = 128 << 10;
/// Nor is a change tried on such a program if all that it relieves is one in so many cycles.
const SMALL_PART: u64 = 25;

/// A run, with the code that ran and what it computed, if it finished.
pub struct Measured {
    pub code: Verified,
    pub run: Run,
    answer: Option<Answer>,
    pub last_output: Vec<String>,
}

#[derive(Serialize)]
pub struct WhatIf {
    pub change: String,
    /// As it can follow a machine's name and a colon.
    pub setting: String,
    #[serde(skip)]
    pub relieves: Vec<String>,
    pub cycles: u64,
    pub instructions: u64,
    pub stalls: u64,
    /// The share of the cycles that it saves. It can be negative.
    pub gain: f64,
    /// The same as it is shown.
    pub saving: String,
}

/// What the runs of all the changes share.
struct Trial<'a> {
    base: &'a Measured,
    program: &'a Program,
    options: &'a RunOptions,
    /// The program without the code that never ran, where that can change no count.
    executed: Option<ssa::Program>,
}

impl Measured {
    pub fn new(program: &Program, code: Verified, options: &RunOptions) -> Result<Measured> {
        let mut recorder = Recorder::default();
        let mut run = program.run(&code, options, recorder.streams(program))?;
        // What a program makes of simulated time differs from machine to machine.
        let answer =
            recorder.answer(&run).filter(|_| !run.has_read_clock || options.clock == Clock::Work);
        run.files = Default::default();
        Ok(Measured { code, run, answer, last_output: recorder.last_output() })
    }

    /// Whether it has finished, in a way that timing cannot change.
    pub fn has_answer(&self) -> bool {
        self.answer.is_some()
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
        if self.run.ending.is_complete() && program.format() != Format::ConAsm {
            changes.extend(core_changes(&self.code, &self.run));
        }
        if self.run.ending.is_complete() {
            changes.extend(timing_changes(&target.machine, &self.run));
        }
        if self.is_large(program) {
            let parts = breakdown::parts(&self.run);
            changes.retain(|change| {
                let relieved = parts.iter().filter(|part| change.relieves.contains(&part.name));
                relieved.map(|part| part.cycles).sum::<u64>() * SMALL_PART
                    > self.run.totals.counts.cycles
            });
        }
        let possible = changes.into_iter().filter_map(|change| {
            let mut target = target.clone();
            target.set_all(&change.settings).ok()?;
            target.machine.validate().is_ok().then_some((change, target))
        });
        let is_timing = |target: &Target| {
            target.machine.without_timing() == self.code.machine().without_timing()
        };
        let (timed, mut alone): (Vec<_>, Vec<_>) =
            possible.partition(|(_, target)| is_timing(target));
        progress.set_length(progress.length().unwrap_or(0) + (timed.len() + alone.len()) as u64);
        let trial = Trial::new(self, program, target, options)?;
        let measure = |changes: Vec<(Change, Target)>| -> Result<Vec<_>> {
            let all = changes.into_par_iter().with_max_len(1).map(|(change, target)| {
                trial.measure(change, &target).inspect(|_| progress.inc(1))
            });
            all.collect::<Vec<_>>().into_iter().filter_map(Result::transpose).collect()
        };
        let (apart, together) =
            rayon::join(|| measure(std::mem::take(&mut alone)), || trial.measure_together(&timed));
        let together = together?.inspect(|all| progress.inc(all.len() as u64));
        let mut all = apart?;
        all.extend(together.map_or_else(|| measure(timed), Ok)?);
        all.sort_by_key(|what_if| what_if.cycles);
        Ok(all)
    }

    pub fn is_large(&self, program: &Program) -> bool {
        let Totals { code_bytes, counts, .. } = self.run.totals;
        code_bytes > LARGE_BYTES && counts.stalls.total() > 0 && program.format() != Format::ConAsm
    }

    /// Whether a change that needs a new schedule is taken to leave the stalls as they are.
    pub fn keeps_stalls(&self, program: &Program) -> bool {
        self.is_large(program) && !self.run.is_dynamic
    }
}

impl<'a> Trial<'a> {
    fn new(
        base: &'a Measured,
        program: &'a Program,
        target: &Target,
        options: &'a RunOptions,
    ) -> Result<Trial<'a>> {
        let is_ideal = options.ideal || base.keeps_stalls(program);
        // The profile of a part of the run does not say what else ran.
        let is_known = base.run.counted_part(program.spec()).is_none()
            && base.answer.is_some()
            && program.format() != Format::ConAsm;
        let executed = (is_ideal && is_known).then(|| program.ssa(target)).transpose()?;
        let executed = executed.map(|whole| {
            let bodies = whole.bodies.iter().map(|(id, body)| match body {
                Body::Code(_) if base.run.profile.function(id).is_none() => Body::Opaque,
                _ => body.clone(),
            });
            ssa::Program { interface: whole.interface.clone(), bodies: bodies.collect() }
        });
        Ok(Trial { base, program, options, executed })
    }

    /// Changes of timing alone, in one execution. `None` if timing may decide the course of that.
    fn measure_together(&self, changes: &[(Change, Target)]) -> Result<Option<Vec<WhatIf>>> {
        let Trial { base, program, options, .. } = *self;
        let machines: Vec<_> = changes.iter().map(|(_, target)| target.machine.clone()).collect();
        let (Some((first, others)), Some(_)) = (machines.split_first(), &base.answer) else {
            return Ok(None);
        };
        let code = base.code.retimed(first).expect("it differs only in timing");
        let (run, profiles) = program.execute(
            &code,
            Timed { others, ..Timed::default() },
            options,
            program.quiet_streams(),
            |_| {},
        )?;
        let counts = [&run.profile].into_iter().chain(&profiles).map(|profile| profile.total());
        let all = changes.iter().zip(counts).map(|((change, _), counts)| {
            self.what_if(change.clone(), counts.instructions, counts.cycles)
        });
        Ok(run.ending.is_complete().then(|| all.collect()))
    }

    /// `None` if the change pushed the run past the cycle limit.
    fn measure(&self, change: Change, target: &Target) -> Result<Option<WhatIf>> {
        let Trial { base, program, options, .. } = *self;
        let is_timing = target.machine.without_timing() == base.code.machine().without_timing();
        let module = match &self.executed {
            _ if is_timing => base.code.module().clone(),
            Some(executed) => specialize(executed, &target.machine, &target.options),
            None => program.schedule(target)?,
        };
        let keeps_stalls = !is_timing && base.keeps_stalls(program);
        let options = RunOptions { ideal: options.ideal || keeps_stalls, ..*options };
        let changed = Measured::new(program, program.verify(module, target)?, &options)?;
        if let Ending::CycleLimit(..) = changed.run.ending {
            return Ok(None);
        }
        ensure!(
            changed.answer == base.answer,
            "with {}, the program's result is another",
            change.words
        );
        let kept = if keeps_stalls { base.run.totals.counts.stalls.total() } else { 0 };
        let counts = changed.run.totals.counts;
        Ok(Some(self.what_if(change, counts.instructions, counts.cycles + kept)))
    }

    fn what_if(
        &self,
        Change { words, settings, relieves }: Change,
        instructions: u64,
        cycles: u64,
    ) -> WhatIf {
        let setting = settings.iter().map(Setting::to_string).collect::<Vec<_>>().join(",");
        let gain = 1.0 - cycles as f64 / self.base.run.totals.counts.cycles.max(1) as f64;
        let stalls = cycles - instructions;
        WhatIf {
            change: words,
            setting,
            relieves,
            cycles,
            instructions,
            stalls,
            gain,
            saving: saving(gain),
        }
    }
}

fn saving(gain: f64) -> String {
    // Rounded towards zero, so that what is short of 1% never shows as that. Adding zero turns
    // a negative zero into a plain one.
    format!("{:.1}%", (1000.0 * gain + 1e-9).trunc() / 10.0 + 0.0)
}
