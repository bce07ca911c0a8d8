//! The functions that `--measure` names. Every execution of them is counted, or the run is refused.

use super::{Program, debug, names};
use anyhow::{Result, bail, ensure};
use beltsim_machine::module::{FunctionId, Interface};
use beltsim_machine::text::did_you_mean;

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
