//! Names and other users' text, made fit to show.

use beltsim_machine::module::Interface;

/// Templates make names of thousands of characters.
const MAX_CHARACTERS: usize = 300;

/// The same interface with its functions' names demangled.
pub fn demangled(interface: &Interface) -> Interface {
    let mut interface = interface.clone();
    for function in interface.functions.values_mut() {
        function.name = readable(&addr2line::demangle_auto((&function.name).into(), None));
    }
    interface
}

/// One line of bounded length, with nothing that a terminal would take for a command.
pub fn readable(text: &str) -> String {
    clipped(text, MAX_CHARACTERS).replace(char::is_control, " ")
}

pub fn clipped(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}
