//! The names of functions, made fit to show.

use crate::program::names::demangle;
use beltsim_machine::module::Interface;

pub(super) use crate::program::names::{clipped, readable};

/// The same interface with its functions' names demangled.
pub fn demangled(interface: &Interface) -> Interface {
    let mut interface = interface.clone();
    for function in interface.functions.values_mut() {
        function.name = readable(&demangle(&function.name));
    }
    interface
}
