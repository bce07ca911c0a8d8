//! One module on several engines at once.

use beltsim_machine::conasm::Verified;
use beltsim_machine::module::FunctionId;
use beltsim_machine::ops::Constant;
use beltsim_simulator::{Cause, Engine, Error, Host, Instance, Options};

const NEVER: u32 = u32::MAX;

/// The engines must agree on every result and, in the end, on all their state and every count.
pub struct Engines<'a> {
    program: &'a Verified,
    pub jit: Instance<'a>,
    others: Vec<(&'static str, Instance<'a>)>,
}

impl<'a> Engines<'a> {
    /// For a program that ends.
    pub fn new(program: &'a Verified, ideal: bool) -> Engines<'a> {
        let (max_cycles, compile_after) = (200_000_000, NEVER);
        Engines::with(program, Options { ideal, max_cycles, compile_after, ..Options::default() })
            .unwrap()
    }

    /// `auto` runs both as the options say and as an interpreter alone.
    pub fn with(program: &'a Verified, options: Options) -> Result<Engines<'a>, Error> {
        let start = |engine, compile_after| {
            Instance::new(
                program,
                &Options { engine, compile_after, ..options.clone() },
                Host::default(),
            )
        };
        let mut others = vec![
            ("step", start(Engine::Step, NEVER)?),
            ("interpreter", start(Engine::Auto, NEVER)?),
        ];
        if options.compile_after != NEVER {
            others.push(("auto", start(Engine::Auto, options.compile_after)?));
        }
        Ok(Engines { program, jit: start(Engine::Jit, NEVER)?, others })
    }

    pub fn invoke(&mut self, name: &str, arguments: &[Constant]) -> Result<Vec<Constant>, Cause> {
        self.call(self.program.module().interface.find(name).unwrap(), arguments)
    }

    pub fn call(&mut self, id: FunctionId, arguments: &[Constant]) -> Result<Vec<Constant>, Cause> {
        let outcome = self.jit.invoke(id, arguments);
        for (engine, other) in &mut self.others {
            let found = other.invoke(id, arguments);
            assert!(
                found == outcome,
                "{engine} and jit differ: {found:?} and {outcome:?} from {id} of {arguments:?}"
            );
        }
        outcome.map_err(|stop| stop.cause)
    }

    pub fn assert_same_state(&self) {
        let (jit, counts) = (&self.jit, self.jit.counts());
        assert_eq!(counts.cycles, counts.instructions + counts.stalls.total());
        for (engine, other) in &self.others {
            let mut globals = self.program.module().interface.globals.keys();
            assert!(
                globals.all(|id| other.global(id) == jit.global(id)),
                "globals of {engine} and jit"
            );
            assert!(other.memory() == jit.memory(), "memories of {engine} and jit");
            assert_eq!(other.counts(), counts, "counts of {engine} and jit");
            assert!(other.profile() == jit.profile(), "profiles of {engine} and jit");
        }
    }
}

impl Drop for Engines<'_> {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.assert_same_state();
        }
    }
}
