//! The places that spilled values are kept in, before these have addresses.

use crate::ssa::Value;
use beltsim_machine::config::Machine;
use beltsim_machine::ops::Storage;
use cranelift_entity::{SecondaryMap, entity_impl};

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

/// Which homes overflow from the scratchpad to frame memory.
pub struct Homes {
    in_frame: SecondaryMap<Home, bool>,
    any_in_frame: bool,
}

impl Homes {
    /// All are in the scratchpad, if there is one.
    pub fn new(machine: &Machine) -> Homes {
        let in_frame = machine.scratchpad.bytes == 0;
        Homes { in_frame: SecondaryMap::with_default(in_frame), any_in_frame: in_frame }
    }

    /// Whether code that names a home with this storage is out of date.
    pub fn has_moved(&self, storage: Storage) -> bool {
        Home::of(storage).is_some_and(|home| self.storage(home) != storage)
    }

    pub fn move_to_frame(&mut self, home: Home) {
        self.in_frame[home] = true;
        self.any_in_frame = true;
    }

    pub fn in_frame(&self, home: Home) -> bool {
        self.in_frame[home]
    }

    pub fn any_in_frame(&self) -> bool {
        self.any_in_frame
    }

    pub fn storage(&self, home: Home) -> Storage {
        if self.in_frame[home] { Storage::Frame(home.0) } else { Storage::Scratch(home.0) }
    }
}
