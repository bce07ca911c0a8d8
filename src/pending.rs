//! Stands in for the parts of the specializer that do not exist yet.
#![allow(unused_variables, dead_code)]
use beltsim_machine::text::Diagnostic;
use beltsim_specializer::{Options, ssa::Program};
pub fn parse(text: &str) -> Result<Program, Diagnostic> {
    todo!()
}
pub fn print(program: &Program) -> String {
    todo!()
}
