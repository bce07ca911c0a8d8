//! The process's standard input, for a program that is run more than once.

use crate::files;
use std::io::{self, Read};
use std::sync::OnceLock;

/// It is read to its end when a run first asks for it, so a program that never does waits for
/// nothing.
#[derive(Default)]
pub struct Inherited(OnceLock<Result<Vec<u8>, String>>);

struct Replay<'a> {
    input: &'a Inherited,
    position: usize,
}

impl Inherited {
    /// From the start.
    pub fn replay(&self) -> impl Read {
        Replay { input: self, position: 0 }
    }
}

impl Read for Replay<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = || files::read_all(io::stdin()).map_err(|error| error.to_string());
        let bytes =
            self.input.0.get_or_init(read).as_ref().map_err(|why| io::Error::other(&**why))?;
        let count = (&bytes[self.position..]).read(buffer)?;
        self.position += count;
        Ok(count)
    }
}
