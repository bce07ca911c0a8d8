//! What a little more of each resource would gain, measured by running the program again.

use super::changes::{Change, core_changes, timing_changes};
use crate::point::Recorder;
use crate::program::Format;
use crate::{Answer, Ending, Program, Run, RunOptions, Setting, Target};
use anyhow::{Result, ensure};
use beltsim_machine::conasm::Verified;
use beltsim_machine::module::Body;
use beltsim_specializer::{specialize, ssa};
use indicatif::ProgressBar;
use rayon::prelude::*;
use serde::Serialize;

/// Up to this much code that never ran is scheduled again all the same. That keeps the rest where a
/// run would have it in the caches, so the stalls are exact.
const IDLE_BYTES: u64 = 64 << 10;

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
        let executed = self.skips_idle_code(program, options);
        let executed = executed.then(|| self.executed(program, target)).transpose()?;
        let measure = |(change, target): (Change, Target)| {
            let code = self.code_for(program, &target, executed.as_ref())?;
            self.measure(program, change, code, options).inspect(|_| progress.inc(1))
        };
        let all: Vec<_> = possible.into_par_iter().with_max_len(1).map(measure).collect();
        let mut all = all.into_iter().filter_map(Result::transpose).collect::<Result<Vec<_>>>()?;
        all.sort_by_key(|what_if| what_if.cycles);
        Ok(all)
    }

    /// Whether the what-ifs schedule only the functions that ran. The profile of a measured
    /// function does not say which those are.
    pub fn skips_idle_code(&self, program: &Program, options: &RunOptions) -> bool {
        let ran: u64 = self.run.functions.iter().map(|function| function.code_bytes).sum();
        (options.ideal || self.run.totals.code_bytes - ran > IDLE_BYTES)
            && program.spec().measure.is_none()
            && program.format() != Format::ConAsm
    }

    /// The program without the code of the functions that never ran.
    fn executed(&self, program: &Program, target: &Target) -> Result<ssa::Program> {
        let whole = program.ssa(target)?;
        let bodies = whole.bodies.iter().map(|(id, body)| match body {
            Body::Code(_) if self.run.profile.function(id).is_none() => Body::Opaque,
            _ => body.clone(),
        });
        Ok(ssa::Program { interface: whole.interface.clone(), bodies: bodies.collect() })
    }

    fn code_for(
        &self,
        program: &Program,
        target: &Target,
        executed: Option<&ssa::Program>,
    ) -> Result<Verified> {
        let Target { machine, options, .. } = target;
        if machine.without_timing() == self.code.machine().without_timing() {
            return program.verify(self.code.module().clone(), target);
        }
        match executed {
            Some(executed) => program.verify(specialize(executed, machine, options), target),
            None => program.specialize(target),
        }
    }

    /// `None` if the change pushed the run past the cycle limit.
    fn measure(
        &self,
        program: &Program,
        Change { words, settings }: Change,
        code: Verified,
        options: &RunOptions,
    ) -> Result<Option<WhatIf>> {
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
