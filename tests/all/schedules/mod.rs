//! How good the schedules are. Other tests show that they are right.

mod loops;
mod optimum;
mod saturation;
mod search;
mod suite;
mod traces;

use crate::support::Scratch;
use beltsim::{Machine, Target};

/// A preset with changes, such as `tin belt=5 pipeline=off`.
fn target(description: &str) -> Target {
    let mut words = description.split(' ');
    let machine = Machine::preset(words.next().unwrap()).unwrap();
    let mut target = Target { machine, ..Target::default() };
    for (key, value) in words.map(|word| word.split_once('=').unwrap()) {
        target.set(key, value).unwrap();
    }
    target
}

/// The ideal cycles of the function `f` of a WebAssembly text.
fn cycles(wat: &str, options: &str, args: &str) -> u64 {
    let scratch = Scratch::new();
    scratch.file("f.wat", wat);
    let stats = scratch.stats(&format!("f.wat --ideal --entry f {options} -- {args}"));
    stats["cycles"].as_u64().unwrap()
}
