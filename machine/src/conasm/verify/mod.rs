//! Checks conAsm against a machine. Code that passes runs on every engine with no further check,
//! other than those that the program's own faults need. The invariants, by [`Rule`]:
//!
//! - **Machine**: the machine is possible.
//! - **Module**: names and signatures are distinct, references lead somewhere, data fits the memory.
//! - **Size**: a function is within the limits of the tools.
//! - **Form**: each action exists, has the right number of results, and suits a belt or registers.
//! - **Slots**: an instruction fits the slots of each kind, and the limits inside them.
//! - **Immediate**: an immediate is in the machine's range.
//! - **Delay**: a load waits the load latency at least, and a fill the spill latency.
//! - **Stations**: no more loads are in flight than there are retire stations.
//! - **Position**: an operand names a place that exists, and that holds a value in that phase.
//! - **Type**: an operation gets the operands that it takes.
//! - **Name**: an operand with a `%` name holds the value of that name.
//! - **List**: a branch has at most n-1 arguments, and a rescue at most n operands.
//! - **Rescue**: an instruction has one rescue at most.
//! - **Exit**: a block ends in an exit that is always taken, and nothing follows such an exit.
//! - **Join**: each edge supplies its label's parameters and arrivals, and none leads to the entry.
//! - **Discard**: a branch or return leaves no result in flight that can fault.
//! - **Storage**: accesses are aligned and reserved, and on every path a fill reads one whole spill
//!   of its type.
//! - **Convention**: the entry receives the function's parameters. At a call or return, `out` or
//!   `in` holds the values past those that ride the belt; a call leaves only its results in `out`.
//!   On a dynamic core, values pass in `r0` onward, and preserved registers are saved and restored.
//!
//! Each block is replayed once. The time is linear in the code, plus the spilled values' live ranges.

mod error;
mod exits;
mod limits;
mod operands;
mod replay;
mod sequential;
mod storage;
mod tags;

pub use error::{Rule, Site, VerifyError};

use super::resolved::ResolvedCode;
use super::{Code, Label, Module};
use crate::config::Machine;
use crate::module::{FunctionId, Interface, Signature};
use error::Checked;
use std::sync::Arc;

/// A module that is known to be legal on a machine. Only such code can be run.
#[derive(Clone, Debug)]
pub struct Verified {
    module: Arc<Module>,
    machine: Machine,
}

pub fn verify(module: Module, machine: &Machine) -> Result<Verified, VerifyError> {
    check_whole(&module, machine).map_err(|error| *error)?;
    for (id, code) in module.code() {
        let function = Function { module: &module, machine, id, code, resolves: false };
        function.check().map_err(|error| VerifyError {
            function: Some(module.interface.functions[id].name.clone()),
            ..*error
        })?;
    }
    Ok(Verified { module: Arc::new(module), machine: machine.clone() })
}

fn check_whole(module: &Module, machine: &Machine) -> Checked {
    let whole = Site::default();
    machine.validate().or_else(|error| whole.fail(Rule::Machine, error.to_string()))?;
    module.check_declarations().or_else(|flaw| whole.fail(Rule::Module, flaw.message))
}

impl Verified {
    pub fn module(&self) -> &Module {
        &self.module
    }

    pub fn machine(&self) -> &Machine {
        &self.machine
    }

    /// The same code on another machine. `None` unless that is possible, and differs only in what
    /// no rule looks at: its caches, memory, predictor and spiller.
    pub fn retimed(&self, machine: &Machine) -> Option<Verified> {
        let is_alike = machine.without_timing() == self.machine.without_timing();
        (is_alike && machine.validate().is_ok())
            .then(|| Verified { module: self.module.clone(), machine: machine.clone() })
    }

    /// Works out the resolved form of a function that has code. It is not kept, since most
    /// functions of a large module never run.
    pub fn resolve(&self, id: FunctionId) -> ResolvedCode {
        let code = self.module.bodies[id].code().expect("only code is resolved");
        let function =
            Function { module: &self.module, machine: &self.machine, id, code, resolves: true };
        let (mut resolved, links) = function.check().expect("the module is verified");
        tags::infer(code, &mut resolved, &links);
        resolved
    }
}

/// The function that is being checked.
#[derive(Clone, Copy)]
struct Function<'a> {
    module: &'a Module,
    machine: &'a Machine,
    id: FunctionId,
    code: &'a Code,
    /// Whether the whole resolved form is wanted, or only what the check of storage reads.
    resolves: bool,
}

impl<'a> Function<'a> {
    fn check(self) -> Checked<(ResolvedCode, Vec<storage::Link>)> {
        self.check_size()?;
        if self.machine.is_dynamic() {
            self.check_sequential()?;
        }
        let blocks = replay::replay(self)?;
        if self.machine.is_dynamic() {
            self.check_preserved()?;
        }
        let resolved = ResolvedCode { arguments: self.entry_arguments()?, blocks };
        let links = storage::check(self, &resolved)?;
        Ok((resolved, links))
    }

    fn interface(self) -> &'a Interface {
        &self.module.interface
    }

    fn signature(self) -> &'a Signature {
        self.interface().signature_of(self.id)
    }

    fn site(self, block: Option<Label>) -> Site {
        Site { function: Some(self.id), block, ..Site::default() }
    }

    fn has_registers(self) -> bool {
        self.machine.registers.is_some()
    }
}
