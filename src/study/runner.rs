//! Runs the points of a plan in parallel, with one schedule and one execution for all that can share.

use super::{Plan, PointId, Target};
use crate::point::{Call, Ending, FunctionCounts, Recorder, Timed};
use crate::results::{Outcome, Results, Status};
use crate::{Clock, Program, Totals};
use anyhow::{Result, anyhow};
use beltsim_machine::conasm::Verified;
use beltsim_machine::config::ConfigError;
use indicatif::ProgressBar;
use rayon::prelude::*;
use std::collections::{BTreeMap, HashMap};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Why a point has no counts.
type Failure = (Status, String);
type Counted = (Outcome, Vec<FunctionCounts>);

/// The timing models of one execution all lie in memory, and compete for the host's caches.
const MAX_SHARING: usize = 16;

impl Plan {
    /// Reads the programs of these points, so that a mistake in one is an error and not many rows.
    pub fn prepare(&self, points: &[PointId]) -> Result<()> {
        let mut used: Vec<_> = points.iter().map(|point| &self.programs[point.program]).collect();
        used.dedup_by_key(|program| program.name().to_owned());
        let check = |program: &&Program| Call::new(program, program.interface()?).map(drop);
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
        let groups = self.groups(points);
        let threads_per_group = rayon::current_num_threads().div_ceil(groups.len().max(1));
        let run_group = |group: Vec<PointId>| {
            let (program, target) = self.parts(group[0]);
            let schedule = guarded(|| program.specialize(target))?;
            let run_share = |share: &[PointId]| {
                let runs = match &schedule {
                    Ok(code) => self.simulate_all(share, code)?,
                    Err(failure) => vec![Err(failure.clone()); share.len()],
                };
                let kept = share.iter().zip(runs).map(|(&point, run)| {
                    let (outcome, functions) = run
                        .unwrap_or_else(|(status, why)| (Outcome::failed(status, why), Vec::new()));
                    progress.inc(1);
                    Ok((point, keep(point, outcome, &functions)?))
                });
                kept.collect::<Result<Vec<_>>>()
            };
            let shares = group
                .par_chunks(group.len().div_ceil(threads_per_group).min(MAX_SHARING))
                .with_max_len(1);
            shares.map(run_share).collect::<Result<Vec<_>>>()
        };
        let groups: Vec<_> =
            groups.into_par_iter().with_max_len(1).map(run_group).collect::<Result<_>>()?;
        let mut kept: Vec<_> = groups.into_iter().flatten().flatten().collect();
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

    fn parts(&self, point: PointId) -> (&Program, &Target) {
        (&self.programs[point.program], &self.variants[point.variant].target)
    }

    /// Points of one group, with one execution for all if they are sure to go the same way.
    fn simulate_all(
        &self,
        points: &[PointId],
        code: &Verified,
    ) -> Result<Vec<Result<Counted, Failure>>> {
        if points.len() > 1
            && let Ok(Some(shared)) = guarded(|| self.simulate(points, code))?
        {
            return Ok(shared.into_iter().map(Ok).collect());
        }
        let alone = |point| {
            Ok(self.simulate(&[point], code)?.expect("one point agrees with itself").remove(0))
        };
        points.iter().map(|&point| guarded(|| alone(point))).collect()
    }

    /// `None` if the first point's timing has decided the course of the run, which the others share.
    fn simulate(&self, points: &[PointId], code: &Verified) -> Result<Option<Vec<Counted>>> {
        let ((program, target), options) = (self.parts(points[0]), self.study.run_options());
        let others: Vec<_> =
            points[1..].iter().map(|&point| self.parts(point).1.machine.clone()).collect();
        let mut recorder = Recorder::default();
        let code = code.retimed(&target.machine).expect("a group differs only in timing");
        let (run, profiles) = program.execute(
            &code,
            Timed { others: &others, ..Timed::default() },
            &options,
            recorder.streams(program),
            |_| {},
        )?;
        let has_seen_cycles = run.has_read_clock && options.clock == Clock::Simulated;
        if !others.is_empty() && (has_seen_cycles || matches!(run.ending, Ending::CycleLimit(..))) {
            return Ok(None);
        }
        let status = match run.ending {
            Ending::Finished { status, .. } if status == program.spec().status => Status::Ok,
            Ending::WindowEnded => Status::Ok,
            Ending::Finished { .. } => Status::ExitStatus,
            Ending::Trapped(..) => Status::Trap,
            Ending::CycleLimit(..) | Ending::TraceEnded => Status::CycleLimit,
        };
        let complaint = recorder.last_complaint().map(|line| format!("it said: {line}"));
        let why = [run.ending.to_string()]
            .into_iter()
            .chain(complaint)
            .chain(run.advice.first().cloned());
        let reason = (status != Status::Ok).then(|| why.collect::<Vec<_>>().join("; "));
        let answer = recorder.answer(&run);
        let oracle = program.oracle_for(&run, &target.machine, &options)?;
        let (reads_clock, regions) = (run.has_read_clock, run.regions);
        let outcome = Outcome { status, reason, answer, totals: None, reads_clock, regions };
        let counted = |profile| {
            let (mut totals, mut functions) =
                (Totals::new(&code, profile), FunctionCounts::all(&code, profile));
            oracle.iter().for_each(|oracle| oracle.add_to(profile, &mut totals, &mut functions));
            (Outcome { totals: Some(totals), ..outcome.clone() }, functions)
        };
        Ok(Some([&run.profile].into_iter().chain(&profiles).map(counted).collect()))
    }
}

/// Makes an error a point's failure, and a panic too, since people edit the scheduler. Only a
/// failure of the host stays an error: it says nothing about the point, and must not be saved.
fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<Result<T, Failure>> {
    let panicked = |_| Err(anyhow!("a bug in beltsim: it panicked"));
    match catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(panicked) {
        Ok(value) => Ok(Ok(value)),
        Err(error) if error.is::<std::io::Error>() => Err(error),
        Err(error) => {
            let status = if error.is::<ConfigError>() { Status::Impossible } else { Status::Error };
            Ok(Err((status, format!("{error:#}"))))
        }
    }
}

#[test]
fn machines_that_differ_only_in_timing_share_a_schedule() -> Result<()> {
    let axes = ["l1d.bytes=4096,8192", "belt=8,16", "memory.latency=50,100,200"];
    let plan = Plan::new(&crate::Study {
        programs: vec![crate::ProgramSpec::new("saturation")],
        vary: axes.into_iter().map(str::parse).collect::<Result<_>>()?,
        ..Default::default()
    })?;
    let variants = |group: Vec<PointId>| group.iter().map(|point| point.variant).collect();
    let groups: Vec<Vec<_>> = plan.groups(&plan.points()).into_iter().map(variants).collect();
    assert_eq!(groups, [[0, 1, 2, 6, 7, 8], [3, 4, 5, 9, 10, 11]]);
    Ok(())
}
