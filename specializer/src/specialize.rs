//! The passes that depend on the machine, in order.

use crate::emit::{assign_addresses, emit};
use crate::pipeline::{self, Verdict};
use crate::place::Homes;
use crate::schedule::{Context, schedule};
use crate::select::{gather_constants, select};
use crate::ssa::{BlockId, Function, Program};
use crate::{Options, opt};
use beltsim_machine::conasm::{Code, Module};
use beltsim_machine::config::Machine;
use beltsim_machine::module::Interface;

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

/// Frame memory takes other slots than the scratchpad, so an overflow means scheduling again.
/// Each round leaves fewer homes in the scratchpad, so this ends.
fn schedule_and_place(cx: &Context, verdicts: &[Verdict]) -> Result<Code, Vec<BlockId>> {
    let scratchpad = cx.machine.scratchpad.bytes;
    let mut homes = Homes::default();
    for round in 0.. {
        let mut schedule = schedule(cx, homes.clone())?;
        let addresses = assign_addresses(&mut schedule, cx.function, scratchpad);
        if addresses.overflowed.is_empty() {
            pipeline::annotate(cx, verdicts, &mut schedule);
            let code = emit(schedule, &addresses, cx.function, cx.machine);
            return code
                .map_err(|unfit| unfit.into_iter().map(|label| cx.header_of(label)).collect());
        }
        let fitted = addresses.fitted.iter().copied();
        match round {
            0 if fitted.len() > 0 => {
                addresses.overflowed.iter().for_each(|&home| homes.move_to_frame(home))
            }
            0 | 1 => homes = Homes::only_in_scratchpad(fitted),
            2 | 3 => homes = Homes::only_in_scratchpad(fitted.take(addresses.fitted.len() * 7 / 8)),
            _ => homes = Homes::only_in_scratchpad(fitted.take(addresses.fitted.len() / 2)),
        }
    }
    unreachable!("nothing overflows an empty scratchpad")
}
