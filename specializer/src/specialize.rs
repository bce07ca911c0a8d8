//! The passes that depend on the machine, in order.

use crate::emit::{Addresses, assign_addresses, emit};
use crate::pipeline::{self, Verdict};
use crate::schedule::{Context, Failed, Forest};
use crate::select::{gather_constants, select};
use crate::ssa::{Function, Program};
use crate::{Options, opt};
use beltsim_machine::conasm::{Code, Module};
use beltsim_machine::config::Machine;
use beltsim_machine::module::Interface;

/// For so many rounds, only the homes that found no place leave the scratchpad.
const GENTLE_ROUNDS: u32 = 4;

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
    gather_constants(&mut function);
    let selected = select(function, machine, options);
    let plain = Context::new(&selected, machine, options);
    let mut verdicts = pipeline::plan(&plain);
    loop {
        let pipelined = pipeline::apply(&plain, &verdicts);
        let cx = pipelined.as_ref().map(|selected| Context::new(selected, machine, options));
        match schedule_and_place(cx.as_ref().unwrap_or(&plain), &verdicts) {
            Ok(code) => return code,
            Err(failed) => {
                let failed = verdicts.iter_mut().filter(|verdict| failed.contains(&verdict.header));
                failed.for_each(|verdict| verdict.withdraw(&plain));
            }
        }
    }
}

/// The machine without the exu slots that its operands could not keep busy. To reshape code for
/// those would only add pressure.
fn usable(machine: &Machine) -> Machine {
    let mut usable = machine.clone();
    usable.slots.exu = machine.slots.exu.min((machine.operands() as u32 / 4).max(2));
    usable
}

/// While the scratchpad overflows, the least used homes move to frame memory. Each round leaves
/// fewer in the scratchpad, so this ends.
fn schedule_and_place(cx: &Context, verdicts: &[Verdict]) -> Result<Code, Failed> {
    let mut forest = Forest::schedule(cx)?;
    for round in 0.. {
        let addresses = assign_addresses(&forest.schedule, cx.function, cx.machine);
        let Addresses { fitted, overflowed, .. } = &addresses;
        if overflowed.is_empty() {
            let mut schedule = forest.schedule;
            pipeline::annotate(cx, verdicts, &mut schedule);
            let code = emit(schedule, &addresses, cx.function, cx.machine);
            return code
                .map_err(|unfit| unfit.into_iter().map(|label| cx.header_of(label)).collect());
        }
        // The new code can need new homes, so later rounds allow none and leave room.
        forest.move_homes(|homes| match round {
            0..GENTLE_ROUNDS => overflowed.iter().for_each(|&home| homes.move_to_frame(home)),
            GENTLE_ROUNDS => homes.keep_in_scratchpad(fitted),
            _ => homes.keep_in_scratchpad(&fitted[..fitted.len() * 3 / 4]),
        })?;
    }
    unreachable!("nothing overflows an empty scratchpad")
}
