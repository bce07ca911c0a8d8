//! Time as a program sees it: reading the clock, and sleeping.

use super::Probed;
use super::descriptors::{Descriptors, put_words};
use super::errno::{Failure, Outcome};
use crate::state::Memory;
use beltsim_machine::ops::{Access, Type, Width};

/// WASI has four, which all show the same time here.
const CLOCKS: u64 = 4;
const ABSOLUTE: u64 = 1;

/// Where the time that a program has run for comes from. Time slept is added to it.
#[derive(Default)]
pub enum Clock<'a> {
    /// The cycles so far, at the machine's rate.
    #[default]
    Simulated,
    /// Nanoseconds from a function, which is called for each reading. `None` stops the run.
    Given(Box<dyn FnMut(Probed) -> Option<u64> + 'a>),
}

/// In nanoseconds.
#[derive(Default)]
pub struct Time {
    /// As of the call in progress.
    pub running: u64,
    slept: u64,
}

impl Time {
    pub fn now(&self) -> u64 {
        self.running.saturating_add(self.slept)
    }

    /// `poll_oneoff`. Files and streams are always ready, so it sleeps only if it has none.
    pub fn poll(
        &mut self,
        descriptors: &mut Descriptors,
        memory: &mut Memory,
        arguments: &[u64],
    ) -> Outcome {
        let (subscriptions, events, count, result) =
            (arguments[0], arguments[1], arguments[2], arguments[3]);
        let mut waits = Vec::new();
        for address in (0..count).map(|index| subscriptions + 48 * index) {
            let word = |index: u64| memory.load(address + 8 * index, Access::whole(Type::I64));
            let (name, kind, subject) = (word(0)?, word(1)? & 0xff, Type::I32.truncate(word(2)?));
            let wait = match kind {
                0 if subject < CLOCKS && word(5)? & ABSOLUTE != 0 => {
                    word(3)?.saturating_sub(self.now())
                }
                0 if subject < CLOCKS => word(3)?,
                1 | 2 => descriptors.get(subject).map(|_| 0)?,
                _ => return Err(Failure::Invalid),
            };
            waits.push((wait, name, kind));
        }
        let (shortest, ..) = *waits.iter().min().ok_or(Failure::Invalid)?;
        self.slept = self.slept.saturating_add(shortest);
        waits.retain(|&(wait, ..)| wait == shortest);
        for (index, &(_, name, kind)) in (0..).zip(&waits) {
            put_words(memory, events + 32 * index, &[name, kind << 16, kind.min(1), 0])?;
        }
        Ok(memory.store(result, Width::Four, waits.len() as u64)?)
    }
}

pub fn put_time(memory: &mut Memory, clock: u64, nanoseconds: u64, result: u64) -> Outcome {
    if clock >= CLOCKS {
        return Err(Failure::Invalid);
    }
    Ok(memory.store(result, Width::Eight, nanoseconds)?)
}
