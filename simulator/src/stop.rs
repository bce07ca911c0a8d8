//! Why a program cannot start, or ends without returning.

use beltsim_machine::conasm::Label;
use beltsim_machine::module::FunctionId;
use beltsim_machine::ops::Trap;
use std::io;

/// One instruction of a module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Location {
    pub function: FunctionId,
    pub label: Label,
    /// Its index in the block, from 0.
    pub instruction: u32,
}

/// The end of an invocation that did not return. The counts include the instruction that stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub struct Stop {
    pub cause: Cause,
    /// `None` if no instruction was running, as when a data segment lies outside the memory.
    pub location: Option<Location>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Cause {
    #[error("{0}")]
    Trap(#[from] Trap),
    /// The program called `proc_exit`.
    #[error("the program exited with status {0}")]
    Exit(u32),
    #[error("the cycle limit was reached")]
    CycleLimit,
    /// A standard stream failed, or the host had no memory left for the program.
    #[error("the host failed: {0}")]
    Host(io::ErrorKind),
    #[error("the trace is complete")]
    TraceEnded,
    /// The end of [`crate::Options::window`], or a probe, a clock or a watcher has had enough.
    #[error("the window is complete")]
    WindowEnded,
}

/// Why a module cannot be instantiated.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(
        "the program imports `{name}` from `{module}`, but the host provides only WASI preview 1"
    )]
    UnknownImport { module: String, name: String },
    #[error("the program imports `{name}` with a signature other than the host's")]
    ImportSignature { name: String },
    #[error("the program starts with {} MiB of memory, and the limit is {} MiB", bytes.div_ceil(1 << 20), crate::MAX_MEMORY_BYTES >> 20)]
    MemoryLimit { bytes: u64 },
    #[error("the host has too little memory for the program")]
    OutOfMemory,
}

impl From<io::Error> for Cause {
    fn from(error: io::Error) -> Cause {
        Cause::Host(error.kind())
    }
}

/// A stop that has no location yet.
impl<C: Into<Cause>> From<C> for Stop {
    fn from(cause: C) -> Stop {
        Stop { cause: cause.into(), location: None }
    }
}
