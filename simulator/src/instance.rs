//! A program on a machine, ready to be called.

use crate::interpreter::{Accelerator, Interpreter, Start};
use crate::jit::Jit;
use crate::state::{Stack, State};
use crate::step::{Step, Tracer};
use crate::timing::{Guesses, PipelineWatcher};
use crate::trace::{Observer, Window};
use crate::{
    Counts, Engine, Error, Host, Location, Options, Predictor, Prefetcher, Profile, Stop, Watcher,
    Written,
};
use beltsim_machine::conasm::Verified;
use beltsim_machine::module::{FunctionId, GlobalId, Interface};
use beltsim_machine::ops::{Bits, Constant};

/// Memory, globals, caches and counts last from one invocation to the next, also after a stop.
pub struct Instance<'a> {
    /// Boxed, since compiled code holds addresses within it.
    state: Box<State<'a>>,
    jit: Option<Box<Jit<'a>>>,
    interpreter: Interpreter,
    step: Step<'a>,
    options: Options,
    initialized: Option<Result<(), Stop>>,
}

impl<'a> Instance<'a> {
    pub fn new(program: &'a Verified, options: &Options, host: Host<'a>) -> Result<Self, Error> {
        let state = Box::new(State::new(program, options, host)?);
        let compile_after =
            (options.engine == Engine::Auto).then_some(options.compile_after.into());
        let (interpreter, step) = (Interpreter::new(compile_after), Step::default());
        Ok(Instance {
            state,
            jit: None,
            interpreter,
            step,
            options: options.clone(),
            initialized: None,
        })
    }

    /// Traces later invocations, which then run on the `step` engine.
    pub fn observe(&mut self, window: Window, observer: Observer<'a>) {
        self.step.tracer = Some(Tracer::new(window, observer));
    }

    /// Shows later invocations to a watcher.
    pub fn watch(&mut self, watcher: Watcher<'a>) {
        let due = self.elapsed().saturating_add(watcher.every);
        self.state.watchers.push((watcher, due));
    }

    /// Replaces the machine's predictor of exits and indirect calls, unless the run is ideal.
    pub fn use_predictor(&mut self, predictor: Box<dyn Predictor + 'a>) {
        if let Some(guesses) = self.guesses() {
            guesses.predictor = predictor;
        }
    }

    /// Gives the first-level data cache a prefetcher, unless the run is ideal.
    pub fn use_prefetcher(&mut self, prefetcher: Box<dyn Prefetcher + 'a>) {
        if let Some(guesses) = self.guesses() {
            guesses.prefetcher = Some(prefetcher);
        }
    }

    fn guesses(&mut self) -> Option<&mut Guesses<'a>> {
        self.state.recorder.timings.first_mut()?.guesses()
    }

    /// Shows later invocations to the watcher, if the machine is a dynamic core.
    pub fn watch_pipeline(&mut self, watcher: PipelineWatcher<'a>) {
        if let Some(timing) = self.state.recorder.timings.first_mut() {
            timing.watch_pipeline(watcher);
        }
    }

    /// Writes the data segments and runs the module's start function, the first time only.
    pub fn initialize(&mut self) -> Result<(), Stop> {
        let outcome = self.initialized.unwrap_or_else(|| {
            let interface = self.interface();
            for segment in &interface.memory.data {
                self.state.memory.write(segment.address.into(), &segment.bytes)?;
            }
            interface.start.map_or(Ok(()), |start| self.run(start, &mut Vec::new()))
        });
        *self.initialized.insert(outcome)
    }

    /// Calls a function, after [`Instance::initialize`].
    ///
    /// # Panics
    /// If the arguments do not fit the function's signature.
    pub fn invoke(
        &mut self,
        function: FunctionId,
        arguments: &[Constant],
    ) -> Result<Vec<Constant>, Stop> {
        let signature = self.interface().signature_of(function);
        let types = arguments.iter().map(|argument| &argument.ty);
        assert!(types.eq(&signature.params), "{arguments:?} do not fit {signature:?}");
        self.initialize()?;
        let mut values =
            arguments.iter().map(|argument| argument.ty.truncate(argument.bits)).collect();
        self.run(function, &mut values)?;
        Ok(signature
            .results
            .iter()
            .zip(values)
            .map(|(&ty, bits)| Constant::new(ty, bits))
            .collect())
    }

    /// Lets a function without parameters tidy up after a stop, briefly and unobserved, however
    /// it may end.
    pub fn wind_up(&mut self, function: FunctionId) {
        const CYCLES: u64 = 10_000_000;
        (self.step.tracer, self.options.max_cycles) = (None, CYCLES);
        self.state.watchers.clear();
        if self.interface().signature_of(function).params.is_empty() {
            let _ = self.invoke(function, &[]);
        }
    }

    /// The function's results replace its arguments in `values`.
    fn run(&mut self, function: FunctionId, values: &mut Vec<Bits>) -> Result<(), Stop> {
        let stack = Stack::empty(
            self.interface().signature_of(function),
            self.state.program.machine().convention(),
        );
        let state = &mut self.state;
        state.begin_invocation(self.options.max_cycles, stack);
        let outcome = if state.code(function).is_none() {
            state.call_host(function, None, values)
        } else if self.options.engine == Engine::Step || self.step.tracer.is_some() {
            self.step.run(state, function, stack, values)
        } else {
            let jit = self.jit.get_or_insert_with(|| Jit::new(state));
            jit.run(
                &mut self.interpreter,
                state,
                Start { function, label: None, callers: stack },
                values,
            )
        };
        state.recorder.flush();
        let outcome =
            outcome.map_err(|cause| Stop { cause, location: state.stopped_in.first().copied() });
        // Lost output matters more than how the program ended.
        state.host.flush().map_err(Stop::from).and(outcome)
    }

    fn interface(&self) -> &'a Interface {
        &self.state.program.module().interface
    }

    pub fn memory(&self) -> &[u8] {
        self.state.memory.bytes()
    }

    pub fn global(&self, global: GlobalId) -> Constant {
        Constant::new(self.interface().globals[global].ty, self.state.globals[global])
    }

    /// Where each active call was when the last invocation stopped, the innermost first.
    pub fn call_stack(&self) -> &[Location] {
        &self.state.stopped_in
    }

    /// What the program has changed of its files, which it then no longer has.
    pub fn take_written(&mut self) -> std::io::Result<Vec<Written>> {
        self.state.host.take_written()
    }

    /// The first paths that it failed to find, each after the granted or built-in folder that it
    /// was looked for in.
    pub fn missed_paths(&self) -> &[(String, String)] {
        self.state.host.missed_paths()
    }

    /// The cycles of all invocations so far, counted or not.
    pub fn elapsed(&self) -> u64 {
        self.state.recorder.elapsed()
    }

    /// The instructions of conAsm that they have issued.
    pub fn issued(&self) -> u64 {
        self.state.recorder.instructions()
    }

    /// Of all invocations so far.
    pub fn profile(&self) -> Profile {
        self.state.recorder.profile(0)
    }

    /// The same for the machine with this index in [`Options::also_timed`].
    pub fn also_timed(&self, index: usize) -> Profile {
        self.state.recorder.profile(index + 1)
    }

    pub fn has_read_clock(&self) -> bool {
        self.state.host.has_read_clock
    }

    /// The names of the counted regions that the program has begun.
    pub fn regions(&self) -> impl Iterator<Item = &str> {
        self.state.focus.begun.keys().map(String::as_str)
    }

    /// The profile's total.
    pub fn counts(&self) -> Counts {
        self.profile().total()
    }
}
