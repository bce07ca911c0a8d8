//! Which function a run starts, and what becomes of the user's arguments.

use super::Ending;
use crate::program::names::{self, NAMES_OF_MAIN};
use crate::{Program, ProgramSpec};
use anyhow::{Context, Result, anyhow, bail, ensure};
use beltsim_machine::module::{FunctionId, Interface};
use beltsim_machine::ops::{Constant, Type};
use beltsim_machine::text::parse_constant;
use beltsim_simulator::{Instance, Profile, Stop};

const STARTS: [&str; 2] = ["_start", "main"];
/// WASI's name for what a library module must run before any other export.
const INITIALIZER: &str = "_initialize";

pub struct Call {
    initializer: Option<FunctionId>,
    function: FunctionId,
    parameters: Vec<Constant>,
    returns_status: bool,
    is_marked: bool,
    pub command_line: Vec<String>,
    /// The functions of each name that is to be measured.
    pub measured: Vec<Vec<FunctionId>>,
}

impl Call {
    pub fn new(program: &Program, interface: &Interface) -> Result<Call> {
        let spec = program.spec();
        let find = |name: &str| {
            let aliases = NAMES_OF_MAIN.into_iter().filter(|_| name == "main");
            if let Some(exact) = [name].into_iter().chain(aliases).find_map(|n| interface.find(n)) {
                return Ok(exact);
            }
            let found = program.functions_named(interface, name)?;
            let names = found.iter().map(|&function| &*interface.functions[function].name);
            ensure!(found.len() == 1, names::ambiguity(name, names));
            Ok(found[0])
        };
        let measured = spec.measure.iter().map(|name| program.measured(interface, name));
        let start = || STARTS.into_iter().find(|name| interface.find(name).is_some());
        let Some(name) = spec.entry.as_deref().or_else(start) else {
            bail!(
                "{} has neither _start nor main; name the function to run with --entry",
                spec.name
            );
        };
        let function = find(name)?;
        let types = &interface.signature_of(function).params;
        // A WASI program asks the host for its command line, and has no parameters.
        let as_parameters = spec.entry.is_some() || !types.is_empty();
        let (given, command_line) =
            if as_parameters { (&spec.args[..], &[][..]) } else { (&[][..], &spec.args[..]) };
        let may_omit = program.text().is_some() || STARTS.contains(&name);
        ensure!(
            given.len() == types.len() || (may_omit && given.len() < types.len()),
            "`{name}` has {} parameters, and {} were given after `--`",
            types.len(),
            given.len()
        );
        Ok(Call {
            initializer: interface.find(INITIALIZER).filter(|&initializer| {
                initializer != function && interface.signature_of(initializer).params.is_empty()
            }),
            function,
            parameters: parameters(types, given)
                .with_context(|| format!("cannot call `{name}`"))?,
            returns_status: spec.entry.is_none() && name == "main",
            is_marked: program.marks_regions()?,
            command_line: command_line.to_vec(),
            measured: measured.collect::<Result<_>>()?,
        })
    }

    /// Refuses an entry or a function to measure that the program lacks.
    pub fn require_named(program: &Program) -> Result<()> {
        let (interface, spec) = (program.interface()?, program.spec());
        spec.entry
            .iter()
            .try_for_each(|name| program.functions_named(interface, name).map(drop))?;
        spec.measure.iter().try_for_each(|name| program.measured(interface, name).map(drop))
    }

    pub fn make(&self, instance: &mut Instance) -> Result<Ending, Stop> {
        if let Some(initializer) = self.initializer {
            instance.invoke(initializer, &[])?;
        }
        let values = instance.invoke(self.function, &self.parameters)?;
        Ok(match values[..] {
            [status] if self.returns_status && !status.ty.is_float() => {
                Ending::Finished { status: status.signed() as i32, values: Vec::new() }
            }
            _ => Ending::Finished { status: 0, values },
        })
    }

    /// Counts of zero would pass for a measurement.
    pub fn require_measured(
        &self,
        spec: &ProgramSpec,
        profile: &Profile,
        regions: &[String],
    ) -> Result<()> {
        for (name, functions) in spec.measure.iter().zip(&self.measured) {
            let was_called = functions.iter().any(|&function| profile.function(function).is_some());
            let kind = if functions.is_empty() { "function or region" } else { "function" };
            ensure!(
                was_called || regions.contains(name),
                "the {kind} to measure, `{name}`, was never entered"
            );
        }
        let has_counts = !profile.functions.is_empty() || !self.is_marked;
        ensure!(has_counts, "{} marks regions to count, and never entered one", spec.name);
        Ok(())
    }
}

fn parameters(types: &[Type], given: &[String]) -> Result<Vec<Constant>> {
    let texts = given.iter().map(|text| text.trim()).chain(std::iter::repeat("0"));
    let parse = |(&ty, text)| parse_constant(text, ty).map_err(|message| anyhow!(message));
    types.iter().zip(texts).map(parse).collect()
}
