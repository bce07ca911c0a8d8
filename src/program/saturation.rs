//! Generates the belt saturation test: N calls of `foo`, then the sum of `bar` of each result.

use anyhow::{Context, Result};
use std::fmt::Write;

pub const NAME: &str = "saturation";
pub const ABOUT: &str =
    "Mill Computing's test of a saturated belt; its argument is the number of live values";

/// As published: one value more than a belt of 8 holds.
const DEFAULT_CALLS: u32 = 9;
const MAX_CALLS: u32 = 10_000;

/// The genAsm for the workload's arguments.
pub fn generate(args: &[String]) -> Result<String> {
    let calls = match args {
        [] => Some(DEFAULT_CALLS),
        [calls] => calls.parse().ok().filter(|calls| (1..=MAX_CALLS).contains(calls)),
        _ => None,
    };
    let calls = calls.with_context(|| {
        format!("{NAME} takes one argument, a number of calls from 1 to {MAX_CALLS}")
    })?;
    let mut text = String::from("define external function @_start w () {\nlabel $0:\n");
    for value in 0..calls {
        writeln!(text, "    %{value} = call w(@foo);")?;
    }
    writeln!(text, "    %{calls} = call w(@bar, in w %0);")?;
    let mut sum = calls;
    for value in 1..calls {
        let (term, next) = (sum + 1, sum + 2);
        writeln!(text, "    %{term} = call w(@bar, in w %{value});")?;
        writeln!(text, "    %{next} = add(%{sum}, %{term});")?;
        sum = next;
    }
    writeln!(text, "    retn(%{sum});\n}}")?;
    Ok(text)
}
