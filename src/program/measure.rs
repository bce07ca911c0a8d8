//! The functions that `--measure` names. Every execution of them is counted, or the run is refused.

use super::{Program, debug, names};
use anyhow::{Result, bail, ensure};
use beltsim_machine::module::{FunctionId, Interface, SERVICES};
use beltsim_machine::text::did_you_mean;
use beltsim_specializer::module::MERGED_NAMES;

impl Program {
    /// All the functions of that name, as [`names::select`] finds them. There is at least one.
    pub(crate) fn functions_named(
        &self,
        interface: &Interface,
        name: &str,
    ) -> Result<Vec<FunctionId>> {
        let declared = interface.functions.iter().map(|(id, function)| (id, &*function.name));
        let exported = interface.exports.iter().map(|(name, id)| (*id, &**name));
        let all: Vec<_> = declared.chain(exported).collect();
        let mut found = names::select(name, all.iter().copied());
        let hint = || did_you_mean(name, all.iter().map(|(_, name)| name));
        ensure!(!found.is_empty(), "{} has no function `{name}`{}", self.name(), hint());
        found.sort_unstable();
        found.dedup();
        Ok(found)
    }

    /// The functions that a name to measure stands for. It may be that of a region alone.
    pub(crate) fn measured(&self, interface: &Interface, name: &str) -> Result<Vec<FunctionId>> {
        let found = match self.functions_named(interface, name) {
            Err(_) if self.marks_regions()? => Vec::new(),
            found => found?,
        };
        let merged =
            interface.functions.values().filter(|function| function.name.contains(MERGED_NAMES));
        let mut parts = merged.flat_map(|function| function.name.split(MERGED_NAMES));
        ensure!(
            !parts.any(|part| found
                .iter()
                .any(|&function| interface.functions[function].name == part)),
            "cannot measure `{name}`: it is in a cycle of tail calls, which have become jumps\n\
             help: measure a function that calls it"
        );
        Ok(found)
    }

    pub(crate) fn marks_regions(&self) -> Result<bool> {
        Ok(self.imports()?.any(|import| import == (SERVICES, "begin")))
    }

    /// A copy that the compiler inlined is no call, so it would go uncounted, unless it lies in
    /// a function that is measured itself.
    pub(super) fn require_not_inlined(&self) -> Result<()> {
        let wanted = &self.spec.measure;
        let Some(module) = self.wasm().filter(|_| !wanted.is_empty()) else { return Ok(()) };
        let is =
            |wanted: &str, name: &str| !names::select(wanted, [((), name)].into_iter()).is_empty();
        let mut copies: Vec<_> = debug::inlined_functions(module).into_iter().collect();
        copies.sort_unstable();
        for (copy, holder) in &copies {
            if let Some(name) = wanted.iter().find(|wanted| is(wanted, copy))
                && !wanted.iter().any(|wanted| is(wanted, holder))
            {
                bail!(
                    "cannot measure `{name}`: the compiler has inlined it into `{}`, where it \
                     would not be counted\nhelp: measure that function too, or keep the compiler \
                     from inlining, as `noinline` does",
                    names::demangle(holder)
                );
            }
        }
        Ok(())
    }
}
