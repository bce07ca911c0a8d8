//! Static single assignment form, with typed values and block parameters.

mod edit;
mod function;
mod replace;
mod variables;

pub use edit::EdgeId;
pub use function::*;
pub use replace::Replacements;
pub use variables::{Variable, Variables};
