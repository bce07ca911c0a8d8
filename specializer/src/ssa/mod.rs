//! Static single assignment form, with typed values and block parameters.

mod edit;
mod function;
mod replace;
mod validate;
mod variables;

pub use edit::EdgeId;
pub use function::*;
pub use replace::Replacements;
pub(crate) use validate::validate_function;
pub use validate::{SsaError, validate};
pub use variables::{Variable, Variables};
