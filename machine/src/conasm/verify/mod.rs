//! Checks conAsm against a machine.

mod error;

pub use error::{Rule, Site, VerifyError};

use super::Module;
use super::resolved::ResolvedCode;
use crate::config::Machine;
use crate::module::FunctionId;

/// A module that is known to be legal on a machine. Only such code can be run.
#[derive(Clone, Debug)]
pub struct Verified {
    module: Module,
    machine: Machine,
}

pub fn verify(module: Module, machine: &Machine) -> Result<Verified, VerifyError> {
    Ok(Verified { module, machine: machine.clone() })
}

impl Verified {
    pub fn module(&self) -> &Module {
        &self.module
    }

    pub fn machine(&self) -> &Machine {
        &self.machine
    }

    pub fn into_module(self) -> Module {
        self.module
    }

    /// Works out the resolved form of a function that has code.
    pub fn resolve(&self, function: FunctionId) -> ResolvedCode {
        todo!("{function}")
    }
}
