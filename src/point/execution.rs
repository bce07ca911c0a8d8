//! A program's code made ready to run, with its arguments and its host.

use super::{Call, Streams};
use crate::{Ending, Program};
use anyhow::{Result, anyhow};
use beltsim_machine::conasm::Verified;
use beltsim_simulator::{Error, Host, Instance, Options, Stop};
use std::io;

pub(crate) struct Execution<'a> {
    pub instance: Instance<'a>,
    pub call: Call,
}

impl Program {
    /// With the program's folders and environment, and the simulated clock.
    pub(crate) fn host<'a>(&'a self, streams: Streams<'a>) -> Result<Host<'a>> {
        let Streams { stdin, stdout, stderr } = streams;
        let (environment, folders) = (self.spec().environment()?, self.folders());
        Ok(Host { environment, stdin, stdout, stderr, folders, ..Host::default() })
    }
}

impl<'a> Execution<'a> {
    /// Adds what the program's spec says to the options and the host.
    pub fn new(
        program: &Program,
        code: &'a Verified,
        options: Options,
        host: Host<'a>,
    ) -> Result<Execution<'a>> {
        let call = Call::new(program, &code.module().interface)?;
        let options = Options {
            measure: call.measured.concat(),
            regions: program.spec().measure.clone(),
            ..options
        };
        let host = Host { arguments: call.command_line.clone(), ..host };
        Ok(Execution { instance: Instance::new(code, &options, host).map_err(with_advice)?, call })
    }

    pub fn invoke(&mut self) -> Result<Ending, Stop> {
        self.call.make(&mut self.instance)
    }
}

fn with_advice(error: Error) -> anyhow::Error {
    match &error {
        Error::UnknownImport { name, .. } => {
            anyhow!("{error}; link a definition of it, or add --opaque {name}")
        }
        Error::OutOfMemory => io::Error::new(io::ErrorKind::OutOfMemory, error).into(),
        _ => error.into(),
    }
}
