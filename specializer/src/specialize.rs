//! The passes that depend on the machine, in order.

use crate::emit::{assign_addresses, emit};
use crate::pipeline::{self, Verdict};
use crate::schedule::{Context, Failed, Forest};
use crate::select::select;
use crate::ssa::{Function, Program};
use crate::{Options, opt};
use beltsim_machine::conasm::{Code, Module};
use beltsim_machine::config::{Machine, Scratchpad};
use beltsim_machine::module::Interface;
use std::cell::LazyCell;

/// The first overflow clears one part in so many of the scratchpad.
const FIRST_HEADROOM: u32 = 16;

/// Schedules an optimised program for a machine that has been validated.
pub fn specialize(program: &Program, machine: &Machine, options: &Options) -> Module {
    program.map(|_, function| specialize_function(function, &program.interface, machine, options))
}

fn specialize_function(
    function: &Function,
    interface: &Interface,
    machine: &Machine,
    options: &Options,
) -> Code {
    let mut function = function.clone();
    opt::tune(&mut function, interface, &usable(machine), options);
    let selected = select(function, machine, options);
    let plain = Context::new(&selected, machine, options);
    let mut verdicts = pipeline::plan(&plain);
    // Spills to frame memory take flow slots, so a loop's last plan counts on them.
    let bare = Machine { scratchpad: Scratchpad { bytes: 0 }, ..machine.clone() };
    let without_scratchpad = LazyCell::new(|| Context::new(&selected, &bare, options));
    loop {
        let pipelined = pipeline::apply(&plain, &verdicts);
        let cx = pipelined.as_ref().map(|selected| Context::new(selected, machine, options));
        let (failed, last_try) = match schedule_and_place(cx.as_ref().unwrap_or(&plain), &verdicts)
        {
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
fn schedule_and_place(cx: &Context, verdicts: &[Verdict]) -> Result<Code, Setback> {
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
    emit(schedule, &addresses, cx.function, cx.machine).map_err(|unfit| {
        Setback::Unfit(unfit.into_iter().map(|label| cx.header_of(label)).collect())
    })
}
