//! How a WASI call fails.

use crate::Cause;
use beltsim_machine::ops::Trap;
use std::io::{self, ErrorKind};

pub type Outcome<T = ()> = Result<T, Failure>;

/// The variants but the last are errors that the program is told of.
#[derive(Clone, Copy, Debug)]
pub enum Failure {
    Access,
    BadDescriptor,
    Busy,
    Exists,
    BadPointer,
    BadText,
    Invalid,
    Io,
    IsFolder,
    Loop,
    TooManyOpen,
    NameTooLong,
    NotFound,
    NoSpace,
    NotImplemented,
    NotFolder,
    NotEmpty,
    NotSocket,
    NotPermitted,
    NotSeekable,
    NotGranted,
    Stop(Cause),
}

/// The number that the call returns.
pub fn code(outcome: Outcome) -> Result<u16, Cause> {
    let Err(failure) = outcome else { return Ok(0) };
    Ok(match failure {
        Failure::Access => 2,
        Failure::BadDescriptor => 8,
        Failure::Busy => 10,
        Failure::Exists => 20,
        Failure::BadPointer => 21,
        Failure::BadText => 25,
        Failure::Invalid => 28,
        Failure::Io => 29,
        Failure::IsFolder => 31,
        Failure::Loop => 32,
        Failure::TooManyOpen => 33,
        Failure::NameTooLong => 37,
        Failure::NotFound => 44,
        Failure::NoSpace => 51,
        Failure::NotImplemented => 52,
        Failure::NotFolder => 54,
        Failure::NotEmpty => 55,
        Failure::NotSocket => 57,
        Failure::NotPermitted => 63,
        Failure::NotSeekable => 70,
        Failure::NotGranted => 76,
        Failure::Stop(cause) => return Err(cause),
    })
}

impl Failure {
    /// A standard stream has failed. The run stops, since its counts would depend on the host.
    pub fn of_stream(error: io::Error) -> Failure {
        Failure::Stop(error.into())
    }
}

impl From<Trap> for Failure {
    fn from(_: Trap) -> Failure {
        Failure::BadPointer
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Failure {
        match error.kind() {
            ErrorKind::NotFound => Failure::NotFound,
            ErrorKind::PermissionDenied => Failure::Access,
            ErrorKind::NotADirectory => Failure::NotFolder,
            ErrorKind::IsADirectory => Failure::IsFolder,
            ErrorKind::InvalidInput | ErrorKind::InvalidFilename => Failure::Invalid,
            _ => Failure::Io,
        }
    }
}
