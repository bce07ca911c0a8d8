//! genAsm: SSA as text.

mod draft;
mod exit;
mod infer;
mod parse;
mod phi;
mod print;
mod statement;

pub use parse::parse;
pub use print::print;
pub(crate) use print::print_function;
