//! What is fuzzed, and how each kind of input is made, changed and checked.

use crate::check::{self, Verdict};
use crate::generate::{self, machines};
use crate::mutate;
use beltsim_machine::conasm;
use beltsim_machine::config::Machine;
use beltsim_specializer::{Options, genasm, opt, specialize};
use fastrand::Rng;
use std::fs;
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Target {
    /// From genAsm text to results.
    Genasm,
    /// Parsing and printing conAsm.
    Conasm,
    /// From conAsm that parses to results.
    Verifier,
    /// From WebAssembly to results.
    Wasm,
}

impl Target {
    /// How much of a campaign is generated and not mutated. Few mutants of a binary are valid.
    pub fn share_of_fresh_inputs(self) -> f32 {
        match self {
            Target::Conasm => 0.001,
            Target::Genasm | Target::Verifier => 0.01,
            Target::Wasm => 0.3,
        }
    }
}

/// A program, with the seeds of all else that its check needs.
#[derive(Clone)]
pub struct Input {
    target: Target,
    machine_seed: u32,
    /// For the options, the arguments and the limits.
    run_seed: u32,
    pub program: Vec<u8>,
}

impl Input {
    /// A valid program.
    pub fn generate(target: Target, rng: &mut Rng) -> Input {
        let (machine_seed, run_seed) = (rng.u32(..), rng.u32(..));
        let input = Input { target, machine_seed, run_seed, program: Vec::new() };
        let program = match target {
            Target::Genasm => genasm_text(rng).into(),
            Target::Conasm | Target::Verifier => input.conasm_text(rng).into(),
            Target::Wasm => match rng.u8(..8) {
                0 => generate::kernels::module(rng).into(),
                1..5 => wat::parse_str(generate::kernels::module(rng)).unwrap(),
                _ => generate::smith::module(rng),
            },
        };
        Input { program, ..input }
    }

    pub fn mutate(&self, rng: &mut Rng) -> Input {
        let mut mutant = self.clone();
        match (rng.u8(..20), str::from_utf8(&self.program)) {
            (0, _) => mutant.run_seed = rng.u32(..),
            (1, _) => mutant.machine_seed = rng.u32(..),
            (_, Ok(text)) if !text.starts_with('\0') => {
                mutant.program = mutate::text(text, rng).into();
            }
            _ => mutate::binary(&mut mutant.program, rng),
        }
        mutant
    }

    /// Panics at a finding.
    pub fn check(&self) -> Verdict {
        let rng = &mut Rng::with_seed(!u64::from(self.run_seed));
        match (self.target, str::from_utf8(&self.program)) {
            (Target::Wasm, _) => check::wasm(&self.program, &self.machine(), &self.options(), rng),
            (_, Err(_)) => Verdict::Irrelevant,
            (Target::Genasm, Ok(text)) => {
                check::genasm(text, &self.machine(), &self.options(), rng)
            }
            (Target::Conasm, Ok(text)) => check::conasm(text),
            (Target::Verifier, Ok(text)) => check::verifier(text, &self.machine(), rng),
        }
    }

    pub fn options(&self) -> Options {
        generate::options(&mut Rng::with_seed(self.run_seed.into()))
    }

    fn machine(&self) -> Machine {
        let rng = &mut Rng::with_seed(self.machine_seed.into());
        if self.has_roomy_machine() { machines::roomy(rng) } else { machines::any(rng) }
    }

    fn has_roomy_machine(&self) -> bool {
        matches!(self.target, Target::Conasm | Target::Verifier)
            && !self.machine_seed.is_multiple_of(3)
    }

    fn conasm_text(&self, rng: &mut Rng) -> String {
        let (machine, options) = (self.machine(), self.options());
        if self.target == Target::Conasm && rng.bool() {
            return sample("machine/tests/all/sample.conasm");
        }
        if self.has_roomy_machine() {
            return conasm::print(&generate::conasm::module(rng, &machine));
        }
        let program = opt::optimize(&generate::ssa::program(rng), &options);
        let mut module = specialize(&program, &machine, &options);
        if self.target == Target::Verifier {
            mutate::strip_names(&mut module);
        }
        conasm::print(&module)
    }

    pub fn encode(&self) -> Vec<u8> {
        [&self.machine_seed.to_le_bytes()[..], &self.run_seed.to_le_bytes(), &self.program].concat()
    }

    pub fn decode(target: Target, bytes: &[u8]) -> Option<Input> {
        let (machine_seed, rest) = bytes.split_first_chunk()?;
        let (run_seed, program) = rest.split_first_chunk()?;
        let [machine_seed, run_seed] = [*machine_seed, *run_seed].map(u32::from_le_bytes);
        Some(Input { target, machine_seed, run_seed, program: program.into() })
    }

    /// Writes the input for `fuzz/run`, and its program and machine for `beltsim`.
    pub fn save(&self, stem: &Path) {
        let extension = match self.target {
            Target::Genasm => "genasm",
            Target::Conasm | Target::Verifier => "conasm",
            Target::Wasm if self.program.starts_with(b"\0") => "wasm",
            Target::Wasm => "wat",
        };
        fs::write(stem.with_extension("input"), self.encode()).unwrap();
        fs::write(stem.with_extension(extension), &self.program).unwrap();
        fs::write(stem.with_extension("ron"), self.machine().to_ron()).unwrap();
    }
}

fn genasm_text(rng: &mut Rng) -> String {
    let program = generate::ssa::program(rng);
    match rng.u8(..4) {
        0 | 1 => genasm::print(&program),
        2 => genasm::print(&opt::optimize(&program, &Options::default())),
        _ => sample("tests/all/text/sample.genasm"),
    }
}

/// A file of the repository, with the forms that people write and the printers don't.
fn sample(path: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)).unwrap()
}
