//! All that a program can reach outside the machine.

mod descriptors;
mod errno;
mod files;
mod paths;
mod services;
mod time;
mod wasi;

pub use files::{Change, Written};
pub use services::{Probed, Service};
pub use time::Clock;

use crate::state::Memory;
use crate::{Cause, Error};
use beltsim_machine::conasm::Module;
use beltsim_machine::module::{Body, FunctionId, Interface};
use beltsim_machine::ops::{Bits, Type};
use descriptors::Descriptors;
use rustc_hash::FxHashMap;
use std::io::{self, Read, Seek, Write};
use wasi::Wasi;

/// The default for [`Host::file_bytes`].
pub const MAX_WRITTEN_BYTES: u64 = 1 << 30;

type Probe<'a> = Box<dyn FnMut(Probed) -> Option<u64> + 'a>;

/// What the program is given. By default that is nothing: no input, and its output is dropped.
pub struct Host<'a> {
    /// The arguments after `argv[0]`, which is fixed.
    pub arguments: Vec<String>,
    /// Each `NAME=VALUE`.
    pub environment: Vec<String>,
    pub stdin: Box<dyn Read + 'a>,
    pub stdout: Box<dyn Write + 'a>,
    pub stderr: Box<dyn Write + 'a>,
    /// Each under the name that the program knows it by.
    pub folders: Vec<(String, &'a dyn Folder)>,
    /// How much the files that the program writes may hold. They stay in memory.
    pub file_bytes: u64,
    pub clock: Clock<'a>,
    /// Answers `beltsim.probe`, which instrumented programs call. `None` stops the run.
    pub probe: Probe<'a>,
}

impl Default for Host<'_> {
    fn default() -> Self {
        Host {
            arguments: Vec::new(),
            stdin: Box::new(io::empty()),
            stdout: Box::new(io::sink()),
            stderr: Box::new(io::sink()),
            folders: Vec::new(),
            environment: Vec::new(),
            file_bytes: MAX_WRITTEN_BYTES,
            clock: Clock::default(),
            probe: Box::new(|_| Some(0)),
        }
    }
}

/// A folder that the program may read. A path is `.` or names joined by `/`, none of them `..`
/// and none but the last a symbolic link.
pub trait Folder {
    /// Does not follow a link.
    fn entry(&self, path: &str) -> io::Result<Entry>;

    fn open(&self, path: &str) -> io::Result<Box<dyn File>>;

    /// The names in a folder, in any order.
    fn list(&self, path: &str) -> io::Result<Vec<String>>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entry {
    File { bytes: u64 },
    Folder,
    Link { target: String },
}

pub trait File: Read + Seek {}

impl<T: Read + Seek> File for T {}

/// The functions of a module that have no code.
pub struct HostFunctions<'a> {
    wasi: Wasi<'a>,
    clock: Clock<'a>,
    pub probe: Probe<'a>,
    pub lists: services::Lists,
    pub has_read_clock: bool,
    imports: FxHashMap<FunctionId, wasi::Handler>,
    /// A hash of the opaque calls so far.
    opaque_calls: u64,
}

impl<'a> HostFunctions<'a> {
    pub fn link(module: &Module, host: Host<'a>) -> Result<Self, Error> {
        let mut imports = FxHashMap::default();
        for (function, body) in &module.bodies {
            let Body::Import { module: from, name } = body else { continue };
            let signature = module.interface.signature_of(function);
            match Service::of(body) {
                Some(service) if service.fits(signature) => {}
                Some(_) => return Err(Error::ImportSignature { name: name.clone() }),
                None => _ = imports.insert(function, wasi::link(from, name, signature)?),
            }
        }
        let open =
            Descriptors::new(host.stdin, [host.stdout, host.stderr], host.folders, host.file_bytes);
        let wasi = Wasi::new(host.arguments, host.environment, open);
        Ok(HostFunctions {
            wasi,
            clock: host.clock,
            probe: host.probe,
            lists: Default::default(),
            has_read_clock: false,
            imports,
            opaque_calls: 0,
        })
    }

    /// Whether an import of this name needs [`HostFunctions::read_clock`] first.
    pub fn is_timed(name: &str) -> bool {
        wasi::TIMED.contains(&name)
    }

    /// In nanoseconds, without time slept.
    pub fn read_clock(&mut self, now: Probed, simulated: u64) -> Result<u64, Cause> {
        self.wasi.time.running = match &mut self.clock {
            Clock::Simulated => simulated,
            Clock::Given(read) => read(now).ok_or(Cause::WindowEnded)?,
        };
        self.has_read_clock = true;
        Ok(self.wasi.time.running)
    }

    pub fn take_written(&mut self) -> io::Result<Vec<Written>> {
        let unreadable = |_| io::Error::other("cannot read a file that the program moved");
        self.wasi.open.files.take_written().map_err(unreadable)
    }

    pub fn missed_paths(&self) -> &[(String, String)] {
        &self.wasi.open.missed
    }

    pub fn call_import(
        &mut self,
        import: FunctionId,
        memory: &mut Memory,
        values: &mut Vec<Bits>,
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
        values: &mut Vec<Bits>,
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
        self.wasi.open.flush()
    }
}

/// Comes short only at the end of the input, so that the pieces in which a pipe delivers it cannot
/// change the counts.
fn fill(source: &mut impl Read, buffer: &mut [u8]) -> io::Result<usize> {
    let mut filled = 0;
    while filled < buffer.len() {
        match source.read(&mut buffer[filled..]) {
            Ok(0) => break,
            Ok(count) => filled += count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(filled)
}

/// A step of SplitMix64. It is written out because stored results depend on it.
fn scramble(seed: u64) -> u64 {
    let x = seed.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let x = (x ^ x >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let x = (x ^ x >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ x >> 31
}
