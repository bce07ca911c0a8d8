//! The back end: from optimised SSA to conAsm for one machine. `docs/specializer.md` has a glossary.
//!
//! | Stage | In | Out |
//! |---|---|---|
//! | [`select`] | SSA | SSA of the machine's own operations |
//! | [`pipeline`] | that | the same, with loops rewritten into a prologue and a timed kernel |
//! | [`labels`] | that | for each join, the values that ride the belt and those that wait |
//! | [`trace`] | a path through it | a graph of dependences, with priorities |
//! | [`schedule`] | that graph | wide instructions, for which [`place`] adds spills, fills and rescues |
//! | [`allocate`] | all those instructions | an address for each spilled value |
//! | [`emit`] | the same | conAsm, with belt positions or, through [`registers`], registers |
//!
//! For a dynamic core, [`sequential`] takes the place of `pipeline` and `emit`.
//!
//! [`context`] holds the facts about a function that the stages read, and [`code`] the form of
//! scheduled code. No two of these modules import each other.

mod allocate;
mod code;
mod context;
mod emit;
mod labels;
mod pipeline;
mod place;
mod registers;
mod schedule;
mod select;
mod sequential;
mod trace;
mod tuning;

use crate::backend::tuning::FIRST_HEADROOM;
use crate::pass::Passes;
use crate::ssa::{Function, Program};
use crate::{Options, Pass, opt};
use allocate::assign_addresses;
use beltsim_machine::conasm::{Code, Module};
use beltsim_machine::config::{Machine, Scratchpad};
use context::Context;
use emit::emit;
use pipeline::Verdict;
use schedule::{Failed, Forest};
use select::select;
use std::cell::LazyCell;

/// Schedules an optimised program for a machine that has been validated.
pub fn specialize(program: &Program, machine: &Machine, options: &Options) -> Module {
    program.map(|id, function| {
        specialize_function(function, machine, &Passes::new(program, id, options))
    })
}

/// A loop's plan is made apart from the rest of the function, and may not hold there. The plan is
/// then replaced or withdrawn, and the function scheduled again. Without plans nothing can fail.
pub(crate) fn specialize_function(function: &Function, machine: &Machine, passes: &Passes) -> Code {
    let (mut function, options) = (function.clone(), passes.options);
    opt::tune_function(&mut function, &usable(machine), passes);
    let selected = select(function, machine, options);
    passes.show(Pass::Select, &selected.function);
    if machine.is_dynamic() {
        return sequential::code(&selected, machine, passes);
    }
    let plain = Context::new(&selected, machine, options);
    let mut verdicts = pipeline::plan(&plain);
    // Spills to frame memory take flow slots, so a loop's last plan counts on them.
    let bare = Machine { scratchpad: Scratchpad { bytes: 0 }, ..machine.clone() };
    let without_scratchpad = LazyCell::new(|| Context::new(&selected, &bare, options));
    loop {
        let pipelined = pipeline::apply(&plain, &verdicts);
        let cx = pipelined.as_ref().map(|selected| Context::new(selected, machine, options));
        let cx = cx.as_ref().unwrap_or(&plain);
        passes.show(Pass::Pipeline, cx.function);
        let (failed, last_try) = match schedule_and_place(cx, &verdicts, passes) {
            Ok(code) => return code,
            Err(Setback::Unfit(failed)) => (failed, &plain),
            Err(Setback::Overflow(failed)) => (failed, &*without_scratchpad),
        };
        for verdict in verdicts.iter_mut().filter(|verdict| failed.contains(&verdict.header)) {
            verdict.withdraw(if verdict.has_one_plan_left() { last_try } else { &plain });
        }
    }
}

/// Pipelined loops whose plans did not hold.
enum Setback {
    Unfit(Failed),
    /// Only once some of their spills had left the scratchpad.
    Overflow(Failed),
}

/// The machine without the exu slots that its operands could not keep busy. To reshape code for
/// those would only add pressure.
fn usable(machine: &Machine) -> Machine {
    let mut usable = machine.clone();
    usable.slots.exu = machine.slots.exu.min((machine.operands() as u32 / 4).max(2));
    usable
}

/// While the scratchpad overflows, the least used homes move to frame memory.
fn schedule_and_place(
    cx: &Context,
    verdicts: &[Verdict],
    passes: &Passes,
) -> Result<Code, Setback> {
    let mut forest = Forest::schedule(cx).map_err(Setback::Unfit)?;
    // The new code needs other homes, so each round leaves more of the scratchpad free for them.
    let mut headroom = cx.machine.scratchpad.bytes.div_ceil(FIRST_HEADROOM);
    let addresses = loop {
        let addresses = assign_addresses(&forest.schedule, cx.function, cx.machine);
        if !addresses.overflows() {
            break addresses;
        }
        let limit = cx.machine.scratchpad.bytes.saturating_sub(headroom);
        forest.move_to_frame(addresses.beyond(limit)).map_err(Setback::Overflow)?;
        headroom = headroom.saturating_mul(2);
    };
    let mut schedule = forest.schedule;
    pipeline::annotate(cx, verdicts, &mut schedule);
    passes.show_text(Pass::Schedule, || schedule.print(passes.name()));
    addresses.apply(&mut schedule);
    passes.show_text(Pass::Allocate, || schedule.print(passes.name()));
    emit(schedule, &addresses, cx.function, cx.machine).map_err(|unfit| {
        Setback::Unfit(unfit.into_iter().map(|label| cx.header_of(label)).collect())
    })
}
