//! The places that spilled values are kept in, before these have addresses.

use crate::ssa::Value;
use beltsim_machine::ops::Storage;
use cranelift_entity::entity_impl;

/// Each value has a home of its own. Block parameters that do not ride the belt also share one
/// with the parameters that they are passed on to, so that passing them on costs nothing.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Home(u32);
entity_impl!(Home, "home");

impl Home {
    pub fn own(value: Value) -> Home {
        Home(value.as_u32() * 2)
    }

    pub fn shared(first: Value) -> Home {
        Home(first.as_u32() * 2 + 1)
    }

    pub fn is_shared(self) -> bool {
        self.0 % 2 == 1
    }

    /// A value of the type that it holds.
    pub fn owner(self) -> Value {
        Value::from_u32(self.0 / 2)
    }

    /// The home that scheduled code names with this storage.
    pub fn of(storage: Storage) -> Option<Home> {
        match storage {
            Storage::Scratch(home) | Storage::Frame(home) => Some(Home(home)),
            Storage::Incoming(_) | Storage::Outgoing(_) => None,
        }
    }
}
