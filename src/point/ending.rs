//! How a run ended, and where.

use super::Backtrace;
use crate::Program;
use crate::program::{names, stack};
use anyhow::{Result, anyhow};
use beltsim_machine::conasm::Verified;
use beltsim_machine::ops::{Constant, Trap};
use beltsim_simulator::{Cause, Instance, Location, Stop};
use std::{fmt, io};

/// The strings say where: at which line of source, or else at which instruction.
#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    /// `values` are the entry function's results, unless they are the status.
    Finished {
        status: i32,
        values: Vec<Constant>,
    },
    Trapped(Trap, String),
    CycleLimit(u64, String),
    /// An observer had seen all that it asked for.
    TraceEnded,
    /// It was stopped as asked, after the operators that were to be counted.
    WindowEnded,
}

impl Ending {
    /// Whether the counts are all that was asked for.
    pub fn is_complete(&self) -> bool {
        matches!(self, Ending::Finished { .. } | Ending::WindowEnded)
    }
}

pub(super) fn of(
    program: &Program,
    code: &Verified,
    instance: &Instance,
    outcome: Result<Ending, Stop>,
    max_cycles: u64,
) -> Result<(Ending, Backtrace)> {
    let mut backtrace = Backtrace::default();
    let mut locate = |location, trap| {
        backtrace = Backtrace::new(program, code, instance.call_stack(), trap);
        place(code, location, &backtrace)
    };
    let ending = match outcome {
        Ok(ending) => ending,
        Err(Stop { cause, location }) => match cause {
            Cause::Exit(status) => Ending::Finished { status: status as i32, values: Vec::new() },
            Cause::Trap(trap) => {
                Ending::Trapped(true_cause(program, instance, trap), locate(location, Some(trap)))
            }
            Cause::CycleLimit => Ending::CycleLimit(max_cycles, locate(location, None)),
            Cause::TraceEnded => Ending::TraceEnded,
            Cause::WindowEnded => Ending::WindowEnded,
            Cause::Host(kind) => {
                return Err(anyhow!(io::Error::from(kind)).context("the program was stopped"));
            }
        },
    };
    Ok((ending, backtrace))
}

/// A stack in memory overflows by running below address 0, which the machine takes for any other
/// bad address.
fn true_cause(program: &Program, instance: &Instance, trap: Trap) -> Trap {
    let has_overflowed = || {
        let module = program.wasm().filter(|_| trap == Trap::BadAddress)?;
        let pointer = stack::stack_pointer(module)?;
        let top = instance.global(pointer).bits;
        let frame =
            || stack::unannounced_frame(module, instance.call_stack().first()?.function, pointer);
        Some(top > instance.memory().len() as u64 || top < frame()?.into())
    };
    if has_overflowed() == Some(true) { Trap::StackExhausted } else { trap }
}

fn place(code: &Verified, location: Option<Location>, backtrace: &Backtrace) -> String {
    let Some(Location { function, label, instruction }) = location else {
        return "while the module was set up".into();
    };
    let name = names::readable(&code.module().interface.functions[function].name);
    let Some(culprit) = backtrace.culprit() else {
        return format!("in {name}, at instruction {instruction} of block {label}");
    };
    let place = format!("{} at {}", culprit.function, culprit.place.as_deref().unwrap_or_default());
    match &backtrace.frames[0] {
        innermost if innermost == culprit => format!("in {place}"),
        innermost => format!("in {}, called from {place}", innermost.function),
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Ending::Finished { status, .. } => write!(f, "exit status {status}"),
            Ending::Trapped(trap, place) => write!(f, "trap: {trap} {place}"),
            Ending::CycleLimit(limit, place) => write!(f, "cycle limit of {limit} reached {place}"),
            Ending::WindowEnded => f.write_str("stopped at the end of the window"),
            Ending::TraceEnded => f.write_str("stopped at the end of the trace"),
        }
    }
}
