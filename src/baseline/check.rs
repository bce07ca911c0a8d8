//! Compares a baseline with what its study gives now, and says what changed.

use super::{Baseline, Case, Rules, Share};
use crate::results::{Point, Results, Status};
use crate::table::{Table, grouped, markdown_text};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

/// A case lists this many of the functions that moved, and the metrics that it may move.
const FUNCTIONS_SHOWN: usize = 5;
const HEADLINE_METRICS: [&str; 3] = ["cycles", "spills", "rescues"];

pub struct Check {
    pub cases: Vec<Verdict>,
}

/// What became of one case.
#[derive(Default)]
pub struct Verdict {
    pub name: String,
    pub failed: bool,
    /// What is wrong apart from the counts.
    problem: Option<String>,
    moved: Vec<Movement>,
    functions: Vec<(String, Share, Share)>,
    /// What differs from the time of blessing.
    causes: Vec<String>,
}

struct Movement {
    metric: String,
    before: u64,
    now: u64,
    allowed: bool,
}

impl Check {
    /// `now` and `results` are what [`Baseline::measure`] gives for the baseline's study.
    pub fn new(before: &Baseline, now: &Baseline, results: &Results, rules: &Rules) -> Check {
        let judge = |point| Verdict::new(point, before, now, results, rules);
        let mut cases: Vec<_> = results.points.iter().map(judge).collect();
        let ran: BTreeSet<_> = cases.iter().map(|case| case.name.clone()).collect();
        let gone = before.cases.keys().filter(|name| !ran.contains(*name));
        cases.extend(gone.map(|name| Verdict::wrong(name.clone(), "the study no longer has it")));
        Check { cases }
    }

    pub fn failures(&self) -> usize {
        self.cases.iter().filter(|case| case.failed).count()
    }

    pub fn summary(&self) -> String {
        let total = self.cases.len();
        match (self.failures(), self.changed().count()) {
            (0, 0) => format!("all {total} cases match the baseline"),
            (0, moved) => format!("all {total} cases pass; {moved} moved within what is allowed"),
            (failed, _) => format!("{failed} of {total} cases differ from the baseline"),
        }
    }

    pub fn changed(&self) -> impl Iterator<Item = &Verdict> {
        self.cases.iter().filter(|case| !case.causes.is_empty() || case.failed)
    }

    pub fn to_markdown(&self) -> String {
        let mut table = Table::new(["case", "verdict", "what moved", "why"], 4);
        for case in self.changed() {
            let verdict = if case.failed { "failed" } else { "allowed" };
            let moved = case.changes().join("; ");
            table.row([case.name.clone(), verdict.into(), moved, case.causes.join("; ")]);
        }
        let table =
            if table.is_empty() { String::new() } else { format!("\n{}", table.markdown()) };
        format!("**beltsim check:** {}\n{table}", markdown_text(&self.summary()))
    }
}

impl Verdict {
    fn wrong(name: String, problem: impl Into<String>) -> Verdict {
        Verdict { name, failed: true, problem: Some(problem.into()), ..Default::default() }
    }

    fn new(
        point: &Point,
        before: &Baseline,
        now: &Baseline,
        results: &Results,
        rules: &Rules,
    ) -> Verdict {
        let name = results.name_of(point);
        let program = &results.programs[point.program].name;
        let (Some(old), Some(pinned)) = (before.cases.get(&name), before.programs.get(program))
        else {
            return Verdict::wrong(name, "the baseline does not have it");
        };
        let mut verdict = if point.outcome.status != Status::Ok {
            Verdict::wrong(name, point.outcome.describe())
        } else {
            Verdict::of_counts(name.clone(), old, &now.cases[&name], rules)
        };
        if let (None, Some(answer)) = (&verdict.problem, &point.outcome.answer) {
            let difference = match &pinned.result {
                Some(pinned) => answer.difference_from(pinned),
                None => Some("none was recorded".into()),
            };
            verdict.problem = difference.map(|how| format!("the result changed: {how}"));
            verdict.failed |= verdict.problem.is_some();
        }
        if verdict.failed || !verdict.moved.is_empty() {
            verdict.causes = causes(before, now, program, &results.variants[point.variant].machine);
        }
        verdict
    }

    fn of_counts(name: String, old: &Case, new: &Case, rules: &Rules) -> Verdict {
        let mut moved = Vec::new();
        for (metric, &before) in &old.counts {
            let Some(&now) = new.counts.get(metric) else {
                return Verdict::wrong(name, format!("`{metric}` is not counted"));
            };
            if now != before {
                let allowed = rules.allow(metric, before, now);
                moved.push(Movement { metric: metric.clone(), before, now, allowed });
            }
        }
        moved.sort_by_key(|moved| !HEADLINE_METRICS.contains(&&*moved.metric));
        let functions = moved_functions(&old.functions, &new.functions);
        let failed = moved.iter().any(|moved| !moved.allowed)
            || (rules.are_exact() && !functions.is_empty());
        Verdict { name, failed, moved, functions, ..Default::default() }
    }

    /// A line for each thing that differs.
    pub fn changes(&self) -> Vec<String> {
        let mut lines: Vec<_> = self.problem.iter().cloned().collect();
        for Movement { metric, before, now, allowed } in &self.moved {
            if !allowed || HEADLINE_METRICS.contains(&metric.as_str()) {
                let note = if *allowed && self.failed { ", allowed" } else { "" };
                lines.push(movement(metric, *before, *now) + note);
            }
        }
        for (name, old, new) in self.functions.iter().take(FUNCTIONS_SHOWN) {
            let pairs =
                [(old.cycles, new.cycles), (old.spills, new.spills), (old.rescues, new.rescues)];
            let moved = HEADLINE_METRICS.iter().zip(pairs).filter(|(_, (old, new))| old != new);
            let moved: Vec<_> = moved.map(|(name, (old, new))| movement(name, old, new)).collect();
            lines.push(format!("in {name}: {}", moved.join(", ")));
        }
        if let Some(more @ 1..) = self.functions.len().checked_sub(FUNCTIONS_SHOWN) {
            lines.push(format!("and in {more} more functions"));
        }
        lines
    }

    pub fn details(&self) -> Vec<String> {
        [self.changes(), self.causes.clone()].concat()
    }
}

fn movement(metric: &str, before: u64, now: u64) -> String {
    let change = i128::from(now) - i128::from(before);
    let mut text = format!("{metric} {} -> {} ({change:+}", grouped(before), grouped(now));
    if before > 0 {
        let _ = write!(text, ", {:+.2}%", change as f64 * 100.0 / before as f64);
    }
    text + ")"
}

/// Those whose cycles moved the most come first.
fn moved_functions(
    old: &BTreeMap<String, Share>,
    new: &BTreeMap<String, Share>,
) -> Vec<(String, Share, Share)> {
    let names: BTreeSet<_> = old.keys().chain(new.keys()).collect();
    let share =
        |of: &BTreeMap<String, Share>, name| of.get::<String>(name).copied().unwrap_or_default();
    let pairs = names.into_iter().map(|name| (name.clone(), share(old, name), share(new, name)));
    let mut moved: Vec<_> = pairs.filter(|(_, old, new)| old != new).collect();
    moved.sort_by_key(|(_, old, new)| std::cmp::Reverse(old.cycles.abs_diff(new.cycles)));
    moved
}

/// Whether the program, the compiler or the machine changed. If none did, beltsim itself has.
fn causes(before: &Baseline, now: &Baseline, program: &str, machine: &str) -> Vec<String> {
    let mut causes = Vec::new();
    let (old, new) = (&before.programs[program].built, &now.programs[program].built);
    if old.module != new.module {
        if let (Some(old), Some(new)) = (&old.compiler, &new.compiler)
            && old != new
        {
            causes.push(format!("the compiler changed, from `{old}` to `{new}`"));
        }
        if causes.is_empty() || old.sources != new.sources {
            causes.push("the program changed".into());
        }
    }
    if old.input != new.input {
        causes.push("the program's input changed".into());
    }
    if let (Some(old), Some(new)) = (before.machines.get(machine), now.machines.get(machine)) {
        let changed = old.iter().filter(|&(key, value)| new.get(key) != Some(value));
        let now = |key| new.get::<String>(key).map_or("none", String::as_str);
        let changed: Vec<_> =
            changed.map(|(key, old)| format!("{key} {old} -> {}", now(key))).collect();
        if !changed.is_empty() {
            causes.push(format!("the machine changed: {}", changed.join(", ")));
        } else if let Some(key) = new.keys().find(|key| !old.contains_key(*key)) {
            causes.push(format!("the machine changed: it now has {key}"));
        }
    }
    if before.beltsim != now.beltsim {
        causes.push(format!("beltsim changed, from {} to {}", before.beltsim, now.beltsim));
    }
    if causes.is_empty() {
        causes
            .push("same program and machine, so beltsim changed or the baseline was edited".into());
    }
    causes
}
