//! What the verifier reports.

use crate::conasm::Label;
use crate::module::FunctionId;
use std::fmt;

/// The invariants, as listed in the verifier's header.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumIter, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Rule {
    Machine,
    Module,
    Size,
    Form,
    Slots,
    Immediate,
    Delay,
    Stations,
    Position,
    Type,
    Name,
    List,
    Rescue,
    Exit,
    Join,
    Discard,
    Storage,
    Convention,
}

/// A place in a module, as exact as is known. Indexes count from 0, in written order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Site {
    pub function: Option<FunctionId>,
    pub block: Option<Label>,
    pub instruction: Option<u32>,
    pub operation: Option<u32>,
    pub operand: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct VerifyError {
    pub rule: Rule,
    pub message: String,
    pub site: Site,
    /// The name of the site's function.
    pub function: Option<String>,
}

/// Boxed, so that success is cheap to return.
pub(super) type Checked<T = ()> = Result<T, Box<VerifyError>>;

impl Site {
    #[cold]
    pub(super) fn fail<T>(self, rule: Rule, message: impl Into<String>) -> Checked<T> {
        Err(Box::new(VerifyError { rule, message: message.into(), site: self, function: None }))
    }

    pub(super) fn at_operand(self, index: usize) -> Site {
        Site { operand: Some(index as u32), ..self }
    }
}

impl fmt::Display for VerifyError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(function) = &self.function {
            write!(f, "in {function:?}")?;
            self.site.block.iter().try_for_each(|block| write!(f, ", block {block}"))?;
            self.site.instruction.iter().try_for_each(|at| write!(f, ", instruction {at}"))?;
            f.write_str(": ")?;
        }
        f.write_str(&self.message)
    }
}
