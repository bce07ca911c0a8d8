//! Static single assignment form, with typed values and block parameters.

mod function;

pub use function::*;
