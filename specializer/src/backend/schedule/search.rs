//! Scheduling one trace under several strategies, and keeping the best result.

use super::effort::Effort;
use super::exit::{Departure, Leads};
use super::list::{Problem, Scheduler};
use super::strategy::Strategy;
use crate::backend::code::{Op, Sheet};
use crate::backend::place::Placer;
use crate::backend::trace::{Priority, Trace, Work};
use crate::backend::tuning::MOST_TRIES;
use crate::backend::tuning::OVERHEAD_COST;
use beltsim_machine::ops::Action;
use smallvec::SmallVec;
use std::cell::OnceCell;

pub struct Attempt<'c, 'a> {
    pub placer: Placer<'c>,
    pub departures: Vec<Departure<'a>>,
    /// The expected instructions, with a guess at those that the side exits still need.
    cycles: f32,
    /// The expected spills, fills and rescues.
    overhead: f32,
}

/// Holds each strategy's priorities, which its attempt borrows.
pub struct Search {
    priorities: [OnceCell<Priority>; MOST_TRIES],
}

impl Search {
    pub fn new() -> Search {
        Search { priorities: [const { OnceCell::new() }; MOST_TRIES] }
    }

    pub fn best<'c, 'a>(
        &'c self,
        problem: &Problem<'c, 'a>,
        strategies: impl Iterator<Item = Strategy>,
        effort: Effort,
        placer: impl Fn() -> Placer<'c>,
    ) -> Option<Attempt<'c, 'a>> {
        let Problem { cx, trace, outlook, .. } = *problem;
        let bound = expected(trace, outlook.bounds.iter().map(|bound| bound.instructions));

        let mut best: Option<Attempt> = None;
        let mut rankings = SmallVec::<[_; 8]>::new();
        for (tried, strategy) in strategies.take(MOST_TRIES).enumerate() {
            let result = best.as_ref().map(|best| (best.instructions(trace), best.cost()));
            if tried >= effort.tries(result, bound) {
                break;
            }
            // Strategies that rank alike share their priorities.
            let ranking = (strategy.packing, strategy.width);
            let first = rankings.iter().position(|&other| other == ranking).unwrap_or(tried);
            rankings.push(ranking);
            let priority = self.priorities[first].get_or_init(|| {
                outlook.priority(trace, &cx.capacity.with_exu(strategy.width), strategy.packing)
            });
            let Some((placer, departures)) =
                Scheduler::new(problem, priority, strategy, placer()).run()
            else {
                continue;
            };
            let (cycles, overhead) = (
                cycles(problem, &placer.state.sheet, &departures),
                overhead(trace, &placer.state.sheet, &departures),
            );
            let attempt = Attempt { placer, departures, cycles, overhead };
            if best.as_ref().is_none_or(|best| attempt.cost() < best.cost()) {
                best = Some(attempt);
            }
        }
        best
    }
}

impl Attempt<'_, '_> {
    fn cost(&self) -> f32 {
        self.cycles + OVERHEAD_COST * self.overhead
    }

    fn instructions(&self, trace: &Trace) -> f32 {
        instructions(trace, &self.placer.state.sheet, &self.departures)
    }
}

fn expected(trace: &Trace, instructions: impl Iterator<Item = u32>) -> f32 {
    trace.exits.iter().zip(instructions).map(|(exit, count)| exit.taken * count as f32).sum()
}

fn instructions(trace: &Trace, sheet: &Sheet, departures: &[Departure]) -> f32 {
    expected(trace, departures.iter().map(|exit| exit.time + 1 - sheet.start))
}

fn cycles(problem: &Problem, sheet: &Sheet, departures: &[Departure]) -> f32 {
    // A side block takes an instruction to reach a goal, and hides about half of its other work.
    let per_operation = 0.5 / problem.cx.machine.slots.exu.min(4) as f32;
    let behind_exits = departures.iter().zip(&problem.trace.exits).map(|(departure, exit)| {
        let Leads::Sides(starts, _) = &departure.leads else { return 0.0 };
        let undone = starts[0].undone.iter().filter(|work| matches!(work, Work::Inst(_)));
        let work = undone.count() + exit.aside.len() - starts[0].hoisted.len();
        exit.taken * (f32::from(exit.route.goal().is_some()) + work as f32 * per_operation)
    });
    instructions(problem.trace, sheet, departures) + behind_exits.sum::<f32>()
}

fn overhead(trace: &Trace, sheet: &Sheet, departures: &[Departure]) -> f32 {
    let is_overhead =
        |op: &Op| matches!(op.action, Action::Spill(_) | Action::Fill { .. } | Action::Rescue);
    let times = sheet.ops.iter().filter(|(_, op)| is_overhead(op)).map(|&(time, _)| time);
    times.map(|time| trace.exits[departures.partition_point(|exit| exit.time < time)].reached).sum()
}
