//! The passes by name, and what happens after each: a check in debug builds, and a dump on request.

use crate::module::ReturnedArguments;
use crate::ssa::{self, Function, Program};
use crate::{Options, Transform, backend, genasm, opt};
use beltsim_machine::config::Machine;
use beltsim_machine::module::{FunctionId, Interface};
use std::cell::Cell;
use strum::{Display, EnumIter, EnumString, VariantNames};

/// In the order in which they run.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, EnumIter, EnumString, VariantNames,
)]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum Pass {
    ForwardArguments,
    Simplify,
    ThreadJumps,
    RotateLoops,
    ForwardLoads,
    AbsorbExtensions,
    EstimateLikelihoods,
    DivideByConstants,
    VersionLoops,
    Promote,
    Jam,
    ReduceStrength,
    Unroll,
    Widen,
    Reassociate,
    HoistInvariants,
    IfConvert,
    DuplicateTails,
    Select,
    Pipeline,
    Schedule,
    Allocate,
}

impl Pass {
    /// Whether it comes after [`opt::optimize`], whose work serves every machine.
    pub fn depends_on_machine(self) -> bool {
        self > Pass::EstimateLikelihoods
    }
}

/// What the passes over one function share.
pub(crate) struct Passes<'a> {
    pub interface: &'a Interface,
    pub options: &'a Options,
    function: FunctionId,
    dump_after: Option<Pass>,
    dump: Cell<Option<String>>,
}

impl<'a> Passes<'a> {
    pub fn new(program: &'a Program, function: FunctionId, options: &'a Options) -> Passes<'a> {
        Passes {
            interface: &program.interface,
            options,
            function,
            dump_after: None,
            dump: Cell::default(),
        }
    }

    /// Runs a pass unless its switch is off. Like the pass, it says whether anything changed.
    pub fn run(
        &self,
        pass: Pass,
        switch: Transform,
        function: &mut Function,
        work: impl FnOnce(&mut Function) -> bool,
    ) -> bool {
        let changed = self.options.allows(switch) && work(function);
        if cfg!(debug_assertions)
            && changed
            && let Err(error) = ssa::validate_function(function, self.function, self.interface)
        {
            panic!("`{pass}` left invalid SSA: {error}");
        }
        self.show(pass, function);
        changed
    }

    pub fn show(&self, pass: Pass, function: &Function) {
        self.show_text(pass, || genasm::print_function(function, self.function, self.interface));
    }

    /// A pass that runs again replaces what it showed.
    pub fn show_text(&self, pass: Pass, text: impl FnOnce() -> String) {
        if self.dump_after == Some(pass) {
            self.dump.set(Some(text()));
        }
    }

    pub fn name(&self) -> &str {
        &self.interface.functions[self.function].name
    }
}

/// Every function as a pass leaves it. If the pass [depends on the machine](Pass::depends_on_machine),
/// the program must be optimised already.
pub fn dump_after(pass: Pass, program: &Program, machine: &Machine, options: &Options) -> String {
    let returned = ReturnedArguments::of(program);
    let dumps = program.code().map(|(id, function)| {
        let passes = Passes { dump_after: Some(pass), ..Passes::new(program, id, options) };
        passes.show(pass, function);
        if pass.depends_on_machine() {
            backend::specialize_function(function, machine, &passes);
        } else {
            opt::optimize_function(function, &returned, &passes);
        }
        passes.dump.take().unwrap_or_default()
    });
    dumps.collect::<Vec<_>>().join("\n")
}
