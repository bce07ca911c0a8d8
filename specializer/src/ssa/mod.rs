//! Static single assignment form, with typed values and block parameters.

mod edit;
mod function;

pub use edit::EdgeId;
pub use function::*;
