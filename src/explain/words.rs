//! The specializer's notes in plain words.

use beltsim_machine::conasm::{Pipelining, Reason, Resource};
use beltsim_machine::config::Machine;

pub fn resource(resource: Resource) -> String {
    match resource {
        Resource::Slot(slot) => format!("{slot} slots"),
        Resource::Limit(limit) => format!("{limit} slots"),
        Resource::RetireStations => "retire stations".into(),
        Resource::Dependences => "chains of dependent operations".into(),
        Resource::Recurrence => "dependences between iterations".into(),
    }
}

pub fn stall(cause: &str) -> String {
    match cause {
        "load" => "late loads".into(),
        "store" => "a full store queue".into(),
        "fetch" => "instruction fetch".into(),
        "mispredict" => "mispredicted exits".into(),
        "operands" | "units" => format!("waiting for {cause}"),
        _ => format!("the {cause}"),
    }
}

pub fn reason(reason: Option<Reason>, machine: &Machine) -> &'static str {
    match (reason, machine.belt.is_some()) {
        (None, _) => "no reason is noted",
        (Some(Reason::LongLived), true) => "long-lived: later drops would push it off",
        (Some(Reason::LongLived), false) => "long-lived",
        (Some(Reason::Saturated), true) => "saturated: more is live than the belt holds",
        (Some(Reason::Saturated), false) => "saturated: more is live than the registers hold",
        (Some(Reason::Join), true) => "join: it does not ride the belt across a label",
        (Some(Reason::Join), false) => "join: a label wants it elsewhere",
        (Some(Reason::Convention), _) if machine.is_dynamic() => {
            "convention: passed to a call, or kept across one"
        }
        (Some(Reason::Convention), _) => "convention: an argument or a result past the others",
    }
}

pub fn pipelining(pipelining: Pipelining) -> &'static str {
    match pipelining {
        Pipelining::Pipelined => "pipelined",
        Pipelining::NotNeeded => "at its minimum without pipelining",
        Pipelining::SwitchedOff => "not pipelined: that is switched off",
        Pipelining::HasCall => "not pipelined: it has a call",
        Pipelining::HasBranches => "not pipelined: it has inner branches",
        Pipelining::TooLarge => "not pipelined: it is too large",
        Pipelining::Pressure => "not pipelined: too many values would be live",
        Pipelining::NoGain => "not pipelined: no shorter interval was found",
    }
}

pub const EXCESS: &str = "instructions above the regions' bound";
pub const COMMITTING: &str = "committing operations";
