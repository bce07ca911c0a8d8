//! WebAssembly from end to end, judged by the specification, by wasmi and by native builds.

mod csmith;
pub mod judge;
mod kernels;
mod passes;
mod refusals;
mod scripts;
mod smith;

use beltsim_machine::conasm::{self, Verified};
use beltsim_machine::config::Machine;
use beltsim_machine::ops::Constant;
use beltsim_simulator::{Cause, Engine, Host, Instance};
use beltsim_specializer::{Options, opt, specialize, ssa, wasm};

/// Reads, optimises and specializes a module, with every check on the way.
fn compile(module: &[u8], machine: &Machine, options: &Options) -> Verified {
    let program = wasm::read(module, &[]).unwrap();
    ssa::validate(&program).unwrap();
    let program = opt::optimize(&program, options);
    ssa::validate(&program).unwrap();
    conasm::verify(specialize(&program, machine, options), machine).unwrap()
}

/// A module on both engines, which must agree on every result and, in the end, on every count.
pub struct Engines<'a> {
    program: &'a Verified,
    step: Instance<'a>,
    pub jit: Instance<'a>,
}

impl<'a> Engines<'a> {
    pub fn new(program: &'a Verified, ideal: bool) -> Engines<'a> {
        let [step, jit] = [Engine::Step, Engine::Jit].map(|engine| {
            let options = beltsim_simulator::Options {
                engine,
                ideal,
                max_cycles: 200_000_000,
                ..Default::default()
            };
            Instance::new(program, &options, Host::default()).unwrap()
        });
        Engines { program, step, jit }
    }

    pub fn invoke(&mut self, name: &str, arguments: &[Constant]) -> Result<Vec<Constant>, Cause> {
        let function = self.program.module().interface.find(name).unwrap();
        let outcome = self.step.invoke(function, arguments);
        assert_eq!(self.jit.invoke(function, arguments), outcome, "the engines differ on {name}");
        outcome.map_err(|stop| stop.cause)
    }
}

impl Drop for Engines<'_> {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(self.jit.counts(), self.step.counts());
        }
    }
}
