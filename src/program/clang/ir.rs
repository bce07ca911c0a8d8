//! The little that beltsim reads of LLVM IR itself.

use anyhow::{Result, bail, ensure};

/// IR has the sizes and calling conventions of its target built in, and clang would compile it for
/// another without a word. IR that names no target is taken as written for WebAssembly.
pub fn require_for_wasm32(ir: &str) -> Result<()> {
    for (number, line) in (1..).zip(ir.lines()) {
        let mut words =
            line.split(|c: char| c.is_whitespace() || c == '=').filter(|w| !w.is_empty());
        let value = line.split('"').nth(1).unwrap_or_default();
        let is_foreign = match (words.next(), words.next()) {
            (Some("target"), Some("triple")) => !value.starts_with("wasm32"),
            (Some("target"), Some("datalayout")) => {
                !value.contains("-p:32:32") && !ir.contains("target triple")
            }
            _ => false,
        };
        if is_foreign && !value.is_empty() {
            bail!(
                "line {number}: the IR is for the target {value}, whose types have other sizes \
                 and conventions than those of wasm32\nhelp: name the C file instead, or make the \
                 IR with `clang --target=wasm32-wasip1 -S -emit-llvm`"
            );
        }
    }
    ensure!(
        !ir.contains("@llvm.readcyclecounter"),
        "the cycle counter would read 0; name the C file instead, or use beltsim_cycles of beltsim.h"
    );
    Ok(())
}

/// WebAssembly has no common symbols, and weak ones do as well if all have the same size.
pub fn with_weak_for_common(ir: &str) -> String {
    let weak = |line: &str| {
        if line.starts_with('@') { line.replacen(" = common ", " = weak ", 1) } else { line.into() }
    };
    ir.lines().map(|line| weak(line) + "\n").collect()
}

pub fn defined_functions(ir: &str) -> Vec<String> {
    let definitions = ir.lines().filter(|line| line.starts_with("define "));
    let symbols = definitions.filter_map(|line| line.split_once('@')?.1.split('(').next());
    symbols.map(|symbol| symbol.trim_matches('"').into()).collect()
}
