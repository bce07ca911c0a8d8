//! The functions that a program can import from the module `beltsim`.

use beltsim_machine::module::{Body, Signature};
use beltsim_machine::ops::Type::{self, I32, I64};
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
    /// Leads to [`super::Host::probe`].
    Probe,
}

/// What [`super::Host::probe`] is told.
pub struct Probed<'a> {
    pub argument: u32,
    /// How many have issued so far.
    pub instructions: u64,
    pub globals: &'a [u64],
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
            Service::Probe => (&[I32], &[I64]),
        };
        signature.params == params && signature.results == results
    }
}
