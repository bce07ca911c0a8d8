//! The functions that a program can import from the module `beltsim`.

use beltsim_machine::module::{Body, Signature};
use beltsim_machine::ops::Bits;
use beltsim_machine::ops::Type::{self, I32, I64};
use rustc_hash::FxHashMap;
use strum::EnumString;

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Service {
    /// These two take the address of a region's name, which ends in a zero.
    Begin,
    End,
    Cycles,
    /// How many frames the last exception left. A function that calls this catches exceptions.
    Caught,
    /// Puts a value before a list, where 0 is the empty one. It is for the payloads of exceptions.
    Keep,
    /// The first value of a list, and the rest.
    Kept,
    /// WebAssembly's `memory.init`. The last argument counts the passive segments from 1.
    Init,
    /// Leads to [`super::Host::probe`].
    Probe,
}

/// What a probe or a given clock is told.
pub struct Probed<'a> {
    pub argument: u32,
    /// How many have issued so far.
    pub instructions: u64,
    pub globals: &'a [Bits],
}

impl Service {
    pub fn of<Code>(body: &Body<Code>) -> Option<Service> {
        match body {
            Body::Import { module, name } if module == beltsim_machine::module::SERVICES => {
                name.parse().ok()
            }
            _ => None,
        }
    }

    pub fn fits(self, signature: &Signature) -> bool {
        let (params, results): (&[Type], &[Type]) = match self {
            Service::Begin | Service::End => (&[I32], &[]),
            Service::Cycles => (&[], &[I64]),
            Service::Caught => (&[], &[I32]),
            Service::Keep => (&[I64, I32], &[I32]),
            Service::Kept => (&[I32], &[I64, I32]),
            Service::Init => (&[I32; 4], &[]),
            Service::Probe => (&[I32], &[I64]),
        };
        signature.params == params && signature.results == results
    }
}

/// Nothing says when an exception is no longer referred to, so equal lists are kept only once.
#[derive(Default)]
pub struct Lists {
    cells: Vec<(u64, u32)>,
    numbers: FxHashMap<(u64, u32), u32>,
}

impl Lists {
    const MAX_CELLS: usize = 1 << 24;

    /// `None` past the limit.
    pub fn keep(&mut self, cell: (u64, u32)) -> Option<u32> {
        let number = *self.numbers.entry(cell).or_insert_with(|| {
            self.cells.push(cell);
            self.cells.len() as u32
        });
        (self.cells.len() <= Lists::MAX_CELLS).then_some(number)
    }

    pub fn kept(&self, list: u32) -> (u64, u32) {
        self.cells.get(list.wrapping_sub(1) as usize).copied().unwrap_or_default()
    }
}
