//! The tests of the machine's configuration, of conAsm and of its verifier, as one binary.

mod config;
mod resolved;
mod syntax;
mod table;
mod verifier;

use beltsim_machine::conasm::{self, Verified};
use beltsim_machine::config::Machine;
use beltsim_machine::text::Diagnostic;

/// A preset's name and then changes to it, as in `tin belt=4`.
fn machine(description: &str) -> Machine {
    let mut words = description.split(' ');
    let mut machine = Machine::preset(words.next().unwrap()).unwrap();
    for (key, value) in words.map(|change| change.split_once('=').unwrap()) {
        machine.set(key, value).unwrap();
    }
    machine
}

fn verify(description: &str, text: &str) -> Result<Verified, Diagnostic> {
    let (module, map) = conasm::parse(text)?;
    conasm::verify(module, &machine(description)).map_err(|error| map.locate(&error))
}
