//! What must hold of any input. Each check panics at a finding.

mod conasm;
mod engines;
mod interpret;
mod ssa;
mod wasm;

pub use conasm::{conasm, run_alike, verifier};
pub use engines::Engines;
pub use ssa::{compile, genasm, ssa};
pub use wasm::wasm;

use beltsim_machine::module::Memory;
use beltsim_machine::text::Diagnostic;

/// The most memory that a checked program gets, since all of it is compared.
const MAX_PAGES: u32 = 16;

/// How far an input got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// It did not reach the code under test.
    Irrelevant,
    Refused,
    Accepted,
    /// It was accepted, and a call of it returned and was compared.
    Judged,
}

/// A refusal can be shown, and names its line.
fn refused(error: &Diagnostic, text: &str) -> Verdict {
    let shown = error.render("input", text, false);
    assert!(shown.contains(&format!("input:{}:", error.line)), "the place is not shown: {shown}");
    Verdict::Refused
}

/// Keeps a memory from growing past the limit, and says whether it starts within it.
fn confine(memory: &mut Memory) -> bool {
    let fits = memory.pages <= MAX_PAGES;
    if fits {
        memory.max_pages = Some(memory.max_pages.unwrap_or(MAX_PAGES).min(MAX_PAGES));
    }
    fits
}

#[track_caller]
fn assert_same_text(first: &str, second: &str, what: &str) {
    let difference = first.lines().zip(second.lines()).find(|(a, b)| a != b);
    assert!(first == second, "{what}: {difference:?}");
}
