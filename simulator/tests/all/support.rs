//! Runs conAsm on every engine.

use beltsim_machine::conasm::{self, Verified};
use beltsim_machine::config::Machine;
use beltsim_machine::ops::{Constant, Trap};
use beltsim_simulator::{Cause, Counts, Engine, Host, Instance, Options, Profile, Stop};

pub const ENGINES: [Engine; 3] = [Engine::Step, Engine::Jit, Engine::Auto];

/// Silver with changes such as `belt=8 l2=none`.
pub fn silver(changes: &str) -> Machine {
    preset("silver", changes)
}

pub fn preset(name: &str, changes: &str) -> Machine {
    let mut machine = Machine::preset(name).unwrap();
    for (key, value) in changes.split_whitespace().map(|change| change.split_once('=').unwrap()) {
        machine.set(key, value).unwrap();
    }
    machine
}

pub fn load(text: &str, machine: &Machine) -> Verified {
    let shown =
        |diagnostic: beltsim_machine::text::Diagnostic| diagnostic.render("test", text, false);
    let (module, map) = conasm::parse(text).unwrap_or_else(|error| panic!("{}", shown(error)));
    conasm::verify(module, machine).unwrap_or_else(|error| panic!("{}", shown(map.locate(&error))))
}

pub fn ideal() -> Options {
    Options { ideal: true, ..Options::default() }
}

#[derive(Debug, PartialEq)]
pub struct Run {
    pub outcome: Result<Vec<u64>, Stop>,
    pub profile: Profile,
    pub counts: Counts,
}

impl Run {
    pub fn results(&self) -> &[u64] {
        self.outcome.as_ref().unwrap()
    }

    pub fn trap(&self) -> Trap {
        match self.outcome {
            Err(Stop { cause: Cause::Trap(trap), .. }) => trap,
            _ => panic!("no trap: {:?}", self.outcome),
        }
    }

    /// The label and the instruction at which it stopped.
    pub fn stopped_at(&self) -> (u32, u32) {
        let location = self.outcome.as_ref().unwrap_err().location.unwrap();
        (location.label.as_u32(), location.instruction)
    }
}

pub fn invoke(
    instance: &mut Instance,
    program: &Verified,
    name: &str,
    arguments: &[u64],
) -> Result<Vec<u64>, Stop> {
    let interface = &program.module().interface;
    let function = interface.find(name).unwrap();
    let types = interface.signature_of(function).params.iter();
    let arguments: Vec<_> =
        types.zip(arguments).map(|(&ty, &bits)| Constant::new(ty, bits)).collect();
    Ok(instance.invoke(function, &arguments)?.iter().map(|result| result.bits).collect())
}

/// Calls `main`.
pub fn run_with(program: &Verified, options: Options, arguments: &[u64]) -> Run {
    let [step, jit, auto] = ENGINES.map(|engine| {
        let mut instance =
            Instance::new(program, &Options { engine, ..options.clone() }, Host::default())
                .unwrap();
        let outcome = invoke(&mut instance, program, "main", arguments);
        Run { outcome, profile: instance.profile(), counts: instance.counts() }
    });
    assert_eq!(step, jit);
    assert_eq!(step, auto);
    assert_eq!(jit.counts.cycles, jit.counts.instructions + jit.counts.stalls.total());
    jit
}

/// Calls `main` on silver with these changes, with stalls.
pub fn run(text: &str, changes: &str, arguments: &[u64]) -> Run {
    run_with(&load(text, &silver(changes)), Options::default(), arguments)
}
