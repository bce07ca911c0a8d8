//! Runs the points of a plan in parallel, with one schedule for all that can share it.

use super::{Plan, PointId, Target};
use crate::point::{Call, Ending, FunctionCounts, Recorder};
use crate::results::{Outcome, Results, Status};
use anyhow::Result;
use beltsim_machine::conasm::Module;
use indicatif::ProgressBar;
use rayon::prelude::*;
use std::collections::{BTreeMap, HashMap};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Why a point has no counts.
type Failure = (Status, String);

impl Plan {
    /// Reads the programs of these points, so that a mistake in one is an error and not many rows.
    pub fn prepare(&self, points: &[PointId]) -> Result<()> {
        let mut used: Vec<_> = points.iter().map(|point| &self.programs[point.program]).collect();
        used.dedup_by_key(|program| program.name().to_owned());
        let check = |program: &&crate::Program| Call::new(program, program.interface()?).map(drop);
        used.par_iter().map(check).collect::<Vec<_>>().into_iter().collect()
    }

    pub fn run_all(&self, progress: &ProgressBar) -> Result<Results> {
        let outcomes = self.run(&self.points(), progress, |_, outcome, _| Ok(outcome))?;
        Ok(Results::new(self, outcomes))
    }

    /// Hands each point to `keep` as it ends, and returns what that makes of them, in order.
    pub fn run<T: Send>(
        &self,
        points: &[PointId],
        progress: &ProgressBar,
        keep: impl Fn(PointId, Outcome, &[FunctionCounts]) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        self.prepare(points)?;
        progress.set_length(points.len() as u64);
        let run_group = |group: Vec<PointId>| {
            let schedule = self.schedule(group[0]);
            let run_point = |point| {
                let run = schedule.as_ref().map_err(Failure::clone);
                let run = run.and_then(|module| self.simulate(point, module));
                let (outcome, functions) =
                    run.unwrap_or_else(|(status, why)| (Outcome::failed(status, why), Vec::new()));
                progress.inc(1);
                Ok((point, keep(point, outcome, &functions)?))
            };
            group.into_par_iter().with_max_len(1).map(run_point).collect::<Result<Vec<_>>>()
        };
        let groups = self.groups(points).into_par_iter().with_max_len(1);
        let groups: Vec<_> = groups.map(run_group).collect::<Result<_>>()?;
        let mut kept: Vec<_> = groups.into_iter().flatten().collect();
        kept.sort_unstable_by_key(|&(point, _)| point);
        Ok(kept.into_iter().map(|(_, value)| value).collect())
    }

    /// The points that differ only in what the specializer doesn't look at.
    fn groups(&self, points: &[PointId]) -> Vec<Vec<PointId>> {
        let mut first_alike = HashMap::new();
        let classes = self.variants.iter().enumerate().map(|(index, variant)| {
            let machine = &variant.target.machine;
            let target = Target { machine: machine.without_timing(), ..variant.target.clone() };
            if machine.validate().is_ok() {
                *first_alike.entry(target).or_insert(index)
            } else {
                index
            }
        });
        let classes: Vec<_> = classes.collect();
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for &point in points {
            groups.entry((point.program, classes[point.variant])).or_default().push(point);
        }
        groups.into_values().collect()
    }

    fn schedule(&self, point: PointId) -> Result<Module, Failure> {
        let target = &self.variants[point.variant].target;
        let possible = target.machine.validate();
        possible.map_err(|error| (Status::Impossible, error.to_string()))?;
        guarded(|| self.programs[point.program].schedule(target))
    }

    fn simulate(
        &self,
        point: PointId,
        module: &Module,
    ) -> Result<(Outcome, Vec<FunctionCounts>), Failure> {
        let (program, target) =
            (&self.programs[point.program], &self.variants[point.variant].target);
        let mut recorder = Recorder::default();
        let run = guarded(|| {
            let code = program.verify(module.clone(), target)?;
            program.run(&code, &self.study.run_options(), recorder.streams(program))
        })?;
        let (status, answer) = match &run.ending {
            Ending::Finished { status, values } => {
                let expected = *status == program.spec().status;
                let answer = Some(recorder.answer(*status, values));
                (if expected { Status::Ok } else { Status::ExitStatus }, answer)
            }
            Ending::Trapped(..) => (Status::Trap, None),
            Ending::CycleLimit(..) | Ending::TraceEnded => (Status::CycleLimit, None),
        };
        let reason = (status != Status::Ok).then(|| run.ending.to_string());
        Ok((Outcome { status, reason, answer, totals: Some(run.totals) }, run.functions))
    }
}

/// People edit the scheduler, and one point on which it panics should not end a long sweep.
fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T, Failure> {
    let result = catch_unwind(AssertUnwindSafe(work));
    let result = result.unwrap_or_else(|_| Err(anyhow::anyhow!("a bug in beltsim: it panicked")));
    result.map_err(|error| (Status::Error, format!("{error:#}")))
}
