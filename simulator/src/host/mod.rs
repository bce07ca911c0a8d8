//! All that a program can reach outside the machine.

mod descriptors;
mod errno;
mod paths;
mod wasi;

use crate::state::Memory;
use crate::{Cause, Error};
use beltsim_machine::conasm::Module;
use beltsim_machine::module::{Body, FunctionId, Interface};
use beltsim_machine::ops::Type;
use rustc_hash::FxHashMap;
use std::io::{self, Read, Seek, Write};
use wasi::Wasi;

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

/// The functions of a module that have no code.
pub struct HostFunctions<'a> {
    wasi: Wasi<'a>,
    imports: FxHashMap<FunctionId, wasi::Handler>,
    /// A hash of the opaque calls so far.
    opaque_calls: u64,
}

impl<'a> HostFunctions<'a> {
    pub fn link(module: &Module, host: Host<'a>) -> Result<Self, Error> {
        let mut imports = FxHashMap::default();
        for (function, body) in &module.bodies {
            if let Body::Import { module: from, name } = body {
                imports.insert(
                    function,
                    wasi::link(from, name, module.interface.signature_of(function))?,
                );
            }
        }
        Ok(HostFunctions { wasi: Wasi::new(host), imports, opaque_calls: 0 })
    }

    pub fn call_import(
        &mut self,
        import: FunctionId,
        memory: &mut Memory,
        values: &mut Vec<u64>,
    ) -> Result<(), Cause> {
        let outcome = self.imports[&import](&mut self.wasi, memory, values);
        values.clear();
        values.push(errno::code(outcome)?.into());
        Ok(())
    }

    pub fn call_opaque(
        &mut self,
        interface: &Interface,
        function: FunctionId,
        values: &mut Vec<u64>,
    ) {
        let name = interface.functions[function].name.bytes().map(u64::from);
        let hash = &mut self.opaque_calls;
        *hash = name.chain(values.drain(..)).fold(*hash, |hash, part| scramble(hash ^ part));
        values.extend(interface.signature_of(function).results.iter().map(|&ty| {
            *hash = scramble(*hash);
            // Floats are whole numbers, as random bits would often overflow in the first sum.
            match ty {
                Type::I32 | Type::I64 => ty.truncate(*hash),
                Type::F32 => f32::from(*hash as i16).to_bits().into(),
                Type::F64 => f64::from(*hash as i16).to_bits(),
            }
        }));
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.wasi.descriptors.flush()
    }
}

/// A step of SplitMix64. It is written out because stored results depend on it.
fn scramble(seed: u64) -> u64 {
    let x = seed.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let x = (x ^ x >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let x = (x ^ x >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ x >> 31
}
