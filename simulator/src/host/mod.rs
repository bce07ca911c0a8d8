//! All that a program can reach outside the machine.

use std::io::{self, Read, Seek, Write};

/// What the program is given. By default that is nothing: no input, and its output is dropped.
pub struct Host<'a> {
    /// The arguments after `argv[0]`, which is fixed.
    pub arguments: Vec<String>,
    pub stdin: Box<dyn Read + 'a>,
    pub stdout: Box<dyn Write + 'a>,
    pub stderr: Box<dyn Write + 'a>,
    /// Each under the name that the program knows it by.
    pub folders: Vec<(String, &'a dyn Folder)>,
}

impl Default for Host<'_> {
    fn default() -> Self {
        Host {
            arguments: Vec::new(),
            stdin: Box::new(io::empty()),
            stdout: Box::new(io::sink()),
            stderr: Box::new(io::sink()),
            folders: Vec::new(),
        }
    }
}

/// A folder that the program may read. A path is `.` or names joined by `/`, none of them `..`.
/// The implementation must keep symbolic links from leading out of the folder.
pub trait Folder {
    fn entry(&self, path: &str) -> io::Result<Entry>;

    fn open(&self, path: &str) -> io::Result<Box<dyn File>>;

    /// The names in a folder, in any order.
    fn list(&self, path: &str) -> io::Result<Vec<String>>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    File { bytes: u64 },
    Folder,
}

pub trait File: Read + Seek {}

impl<T: Read + Seek> File for T {}
