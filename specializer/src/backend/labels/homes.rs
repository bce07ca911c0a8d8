//! Which homes lie in frame memory, and not in the scratchpad.

use crate::backend::code::Home;
use beltsim_machine::config::Machine;
use beltsim_machine::ops::Storage;
use cranelift_entity::SecondaryMap;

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
        if self.in_frame[home] {
            Storage::Frame(home.as_u32())
        } else {
            Storage::Scratch(home.as_u32())
        }
    }
}
