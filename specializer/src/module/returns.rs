//! The functions that return one of their arguments, as `memset` does.
//!
//! Compilers for WebAssembly go on with such a result in place of the argument, to save a local. One
//! array then has two names, and no analysis can tell how far apart they are.

use crate::ssa::{Exit, Function, Program, Replacements};
use beltsim_machine::module::FunctionId;
use beltsim_machine::ops::{Action, Callee};
use rustc_hash::FxHashMap;

/// For each such function, the index of the argument.
pub struct ReturnedArguments(FxHashMap<FunctionId, usize>);

impl ReturnedArguments {
    pub fn of(program: &Program) -> ReturnedArguments {
        ReturnedArguments(
            program.code().filter_map(|(id, function)| Some((id, returned(function)?))).collect(),
        )
    }

    /// Uses the argument in place of each call's result.
    pub fn forward(&self, function: &mut Function) -> bool {
        let mut replacements = Replacements::default();
        for inst in function.blocks.values().flat_map(|block| &block.insts) {
            if let Action::Call(Callee::Direct(callee)) = inst.action
                && let Some(&index) = self.0.get(&callee)
            {
                replacements.insert(inst.results[0], inst.args[index]);
            }
        }
        replacements.apply(function)
    }
}

fn returned(function: &Function) -> Option<usize> {
    let mut lists = function.blocks.values().filter_map(|block| {
        if let Exit::Return(values) = &block.exit { Some(values) } else { None }
    });
    let first = lists.next().filter(|first| lists.all(|other| other == *first))?;
    function.blocks[function.entry()].params.iter().position(|&param| first[..] == [param])
}
