//! From a program's image to verified conAsm. The steps that no machine affects are made once.

use super::{Format, Program};
use crate::work::{Readings, Window};
use crate::{RunOptions, Target, oracle};
use anyhow::{Context, Result, anyhow, bail};
use beltsim_machine::conasm::{self, SourceMap, Verified};
use beltsim_machine::module::{Body, FunctionId, Interface};
use beltsim_machine::text::Diagnostic;
use beltsim_specializer::wasm::{Counters, Probes};
use beltsim_specializer::{self as specializer, Options, Pass, guidance, ssa};
use cranelift_entity::PrimaryMap;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

/// A profile needs no more than this much of a run.
const TRAINING_CYCLES: u64 = 5_000_000_000;

/// A mistake in a genAsm or conAsm file.
#[derive(Debug, thiserror::Error)]
#[error("{file}:{}:{}: {}", diagnostic.line, diagnostic.column, diagnostic.message)]
pub struct SourceError {
    pub file: String,
    pub diagnostic: Diagnostic,
    text: String,
}

impl SourceError {
    /// As a compiler would show it, with the line.
    pub fn render(&self, colour: bool) -> String {
        self.diagnostic.render(&self.file, &self.text, colour)
    }
}

#[derive(Default)]
pub struct Cache {
    parsed: OnceLock<Parsed>,
    window: Mutex<Option<Option<Arc<Window>>>>,
    readings: Readings,
    oracles: oracle::Known,
    optimized: Mutex<HashMap<Options, Arc<OnceLock<Arc<ssa::Program>>>>>,
    guided: Mutex<HashMap<Options, Arc<ssa::Program>>>,
}

enum Parsed {
    Ssa(ssa::Program),
    Scheduled(conasm::Module, SourceMap),
}

impl Program {
    /// The functions, exports and memory that the program declares.
    pub fn interface(&self) -> Result<&Interface> {
        Ok(match self.parsed()? {
            Parsed::Ssa(program) => &program.interface,
            Parsed::Scheduled(module, _) => &module.interface,
        })
    }

    /// The names of the functions that are opaque, or could be.
    pub(crate) fn undefined_functions(&self) -> Result<Vec<&str>> {
        Ok(match self.parsed()? {
            Parsed::Ssa(program) => undefined(&program.interface, &program.bodies),
            Parsed::Scheduled(module, _) => undefined(&module.interface, &module.bodies),
        })
    }

    /// Each as its module and its name there.
    pub(crate) fn imports(&self) -> Result<impl Iterator<Item = (&str, &str)>> {
        fn of<Code>(bodies: &PrimaryMap<FunctionId, Body<Code>>) -> Vec<(&str, &str)> {
            let imports = bodies.values().filter_map(|body| match body {
                Body::Import { module, name } => Some((&**module, &**name)),
                _ => None,
            });
            imports.collect()
        }
        Ok(match self.parsed()? {
            Parsed::Ssa(program) => of(&program.bodies).into_iter(),
            Parsed::Scheduled(module, _) => of(&module.bodies).into_iter(),
        })
    }

    pub(crate) fn unoptimized(&self) -> Result<&ssa::Program> {
        match self.parsed()? {
            Parsed::Ssa(program) => Ok(program),
            Parsed::Scheduled(..) => {
                bail!("{} is conAsm, which has no SSA form", self.image.path.display())
            }
        }
    }

    /// The part of the run that `skip` and `count` leave. Finding it takes a run, the first time.
    pub(crate) fn window(&self) -> Result<Option<Arc<Window>>> {
        if self.spec.skip.is_none() && self.spec.count.is_none() {
            return Ok(None);
        }
        let mut known = self.code.window.lock().unwrap_or_else(PoisonError::into_inner);
        let window = known.take().map_or_else(
            || anyhow::Ok(Window::of(&self.rerun(None)?, &self.spec)?.map(Arc::new)),
            Ok,
        )?;
        Ok(known.insert(window).clone())
    }

    pub(crate) fn readings(&self) -> &Readings {
        &self.code.readings
    }

    pub(crate) fn oracles(&self) -> &oracle::Known {
        &self.code.oracles
    }

    /// The SSA that the scheduler starts from.
    pub fn optimized(&self, options: &Options) -> Result<Arc<ssa::Program>> {
        let program = self.unoptimized()?;
        let cell = self
            .code
            .optimized
            .lock()
            .expect("no holder panics")
            .entry(options.clone())
            .or_default()
            .clone();
        Ok(cell.get_or_init(|| Arc::new(specializer::opt::optimize(program, options))).clone())
    }

    /// The same SSA, with the likelihoods that a run of it shows. However that run ends, what it
    /// counted until then is used.
    fn guided(&self, options: &Options) -> Result<Arc<ssa::Program>> {
        let mut guided = self.code.guided.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(program) = guided.get(options) {
            return Ok(program.clone());
        }
        let mut program = ssa::Program::clone(&*self.optimized(options)?);
        let trainer = Target::default();
        let code = self.verify(guidance::instrument(&program, &trainer.machine), &trainer)?;
        let run = RunOptions { ideal: true, max_cycles: TRAINING_CYCLES, ..RunOptions::default() };
        let profile = {
            let trainee = self.rerun(self.spec.train.as_ref())?;
            trainee.run(&code, &run, trainee.quiet_streams())?.profile
        };
        guidance::learn(&mut program, profile.exits_by_origin(code.module()));
        Ok(guided.entry(options.clone()).or_insert(Arc::new(program)).clone())
    }

    /// The program's conAsm for the target. A conAsm program stays as it is.
    pub(crate) fn schedule(&self, target: &Target) -> Result<conasm::Module> {
        target.machine.validate()?;
        if let Parsed::Scheduled(module, _) = self.parsed()? {
            return Ok(module.clone());
        }
        Ok(specializer::specialize(&*self.ssa(target)?, &target.machine, &target.options))
    }

    /// Each function as a pass of the specializer leaves it.
    pub fn dump_after(&self, pass: Pass, target: &Target) -> Result<String> {
        target.machine.validate()?;
        let optimized = pass.depends_on_machine().then(|| self.ssa(target)).transpose()?;
        let program = optimized.as_deref().map_or_else(|| self.unoptimized(), Ok)?;
        Ok(specializer::dump_after(pass, program, &target.machine, &target.options))
    }

    /// What is scheduled for the target.
    pub(crate) fn ssa(&self, target: &Target) -> Result<Arc<ssa::Program>> {
        match target.profile_guided {
            true => self.guided(&target.options),
            false => self.optimized(&target.options),
        }
    }

    pub(crate) fn verify(&self, module: conasm::Module, target: &Target) -> Result<Verified> {
        let parsed = self.parsed()?;
        conasm::verify(module, &target.machine).map_err(|error| match parsed {
            Parsed::Scheduled(_, source_map) => self.located(source_map.locate(&error)),
            Parsed::Ssa(_) => anyhow!("a bug in the specializer: its code is not legal {error}"),
        })
    }

    fn parsed(&self) -> Result<&Parsed> {
        if let Some(parsed) = self.code.parsed.get() {
            return Ok(parsed);
        }
        let parsed = self.parse()?;
        Ok(self.code.parsed.get_or_init(|| parsed))
    }

    fn parse(&self) -> Result<Parsed> {
        let image = &self.image;
        let sites = self.window()?.map(|window| window.sites.clone());
        match image.format {
            Format::Wasm | Format::Wat => {
                Ok(Parsed::Ssa(self.translate(&sites.map_or(Probes::None, Probes::Mark))?.0))
            }
            Format::GenAsm => {
                let parsed = beltsim_specializer::genasm::parse(image.text()?);
                let mut program = parsed.map_err(|error| self.located(error))?;
                self.make_opaque(&mut program.bodies);
                Ok(Parsed::Ssa(program))
            }
            Format::ConAsm => {
                let mut parsed =
                    conasm::parse(image.text()?).map_err(|error| self.located(error))?;
                self.make_opaque(&mut parsed.0.bodies);
                Ok(Parsed::Scheduled(parsed.0, parsed.1))
            }
        }
    }

    /// Of a program that is WebAssembly.
    pub(crate) fn translate(&self, probes: &Probes) -> Result<(ssa::Program, Counters)> {
        let bytes = self.wasm().map_or_else(|| self.image.text().map(str::as_bytes), Ok)?;
        specializer::wasm::read_with(bytes, &self.spec.opaque, probes)
            .with_context(|| self.image.path.display().to_string())
    }

    fn make_opaque<Code>(&self, bodies: &mut PrimaryMap<FunctionId, Body<Code>>) {
        for body in bodies.values_mut() {
            if matches!(body, Body::Import { name, .. } if self.spec.opaque.contains(name)) {
                *body = Body::Opaque;
            }
        }
    }

    fn located(&self, diagnostic: Diagnostic) -> anyhow::Error {
        let (file, text) = (self.image.path.display().to_string(), self.text().unwrap_or_default());
        SourceError { file, diagnostic, text: text.into() }.into()
    }
}

fn undefined<'a, Code>(
    interface: &'a Interface,
    bodies: &'a PrimaryMap<FunctionId, Body<Code>>,
) -> Vec<&'a str> {
    let names = bodies.iter().filter_map(|(id, body)| match body {
        Body::Import { name, .. } => Some(&**name),
        Body::Opaque => Some(&*interface.functions[id].name),
        Body::Code(_) | Body::MemoryGrow => None,
    });
    names.collect()
}
