//! The `jit` engine: compiles each function with Cranelift at its first call.
//!
//! Compiled code reaches Rust in two ways. It calls every function through a table, whose entries
//! start as [`dispatch`]; and on its rare paths, such as a trap or a cache miss, it calls [`attend`].
//! A stop is an ordinary return of [`STOPPED`], which each caller passes on. No signal is used.
#![allow(unsafe_code)]

mod compiler;
mod runtime;
mod translate;

use crate::state::{Stack, State};
use crate::{Cause, Stop};
use beltsim_machine::module::FunctionId;
use compiler::{Compiled, Compiler};
use cranelift_entity::{EntityRef, SecondaryMap};
use runtime::{Call, Runtime};

/// Every function has this form. It takes the clock and returns it advanced, and its arguments and
/// results travel in [`Runtime::passed`].
type Entry = unsafe extern "C" fn(jit: *mut Jit, clock: u64, stack: Stack, call: Call) -> u64;

/// In place of the clock, which is never zero after an instruction.
const STOPPED: u64 = 0;

/// A function is called directly only if its host frame is at most this many times its charge. So
/// that many times the stack's unused limit is enough host stack until the next dispatch.
const HOST_BYTES_PER_CHARGED_BYTE: u64 = 2;
/// Host stack for Cranelift and the host's functions.
const RUST_STACK_BYTES: u64 = 4 << 20;
/// Host stack that is taken beyond the need, so that nested dispatches seldom take more.
const SPARE_STACK_BYTES: u64 = 32 << 20;

/// Compiled code holds addresses within this and within the [`State`], so neither may move.
pub struct Jit<'a> {
    runtime: Runtime,
    compiler: Compiler,
    compiled: SecondaryMap<FunctionId, Option<Compiled>>,
    /// Valid during a run.
    state: *mut State<'a>,
}

impl<'a> Jit<'a> {
    pub fn new(state: &State<'a>) -> Result<Box<Jit<'a>>, Cause> {
        let (runtime, compiler) = (Runtime::new(state, dispatch), Compiler::new(attend)?);
        Ok(Box::new(Jit {
            runtime,
            compiler,
            compiled: SecondaryMap::new(),
            state: std::ptr::null_mut(),
        }))
    }

    /// Runs a function that has code. Its results replace its arguments in `values`.
    ///
    /// # Panics
    /// If the state is not where it was in an earlier run.
    pub fn run(
        &mut self,
        state: &mut State<'a>,
        function: FunctionId,
        stack: Stack,
        values: &mut Vec<u64>,
    ) -> Result<(), Stop> {
        assert!(self.state.is_null() || std::ptr::eq(self.state, state), "the state has moved");
        self.runtime.pass(values);
        self.runtime.mirror(state);
        let clock = state.clock;
        self.state = state;
        // SAFETY: both are borrowed for the whole call, and are used only through these pointers.
        let clock = unsafe { dispatch(self, clock, stack, Call::from_outside(function)) };
        if let Some(stop) = self.runtime.stop.take() {
            return Err(stop);
        }
        state.clock = clock;
        let results = state.program.module().interface.signature_of(function).results.len();
        *values = self.runtime.passed[..results].to_vec();
        Ok(())
    }

    fn compile(&mut self, state: &mut State, function: FunctionId) -> Result<Compiled, Cause> {
        if let Some(compiled) = self.compiled[function] {
            return Ok(compiled);
        }
        let anchor = std::ptr::from_mut(self).addr();
        let compiled = self.compiler.compile(state, &mut self.runtime, anchor, function)?;
        let allowed = HOST_BYTES_PER_CHARGED_BYTE * state.outline(function).frame.charge;
        if compiled.frame_bytes <= allowed && state.measure != Some(function) {
            self.runtime.entries[function.index()] = compiled.entry;
        }
        Ok(*self.compiled[function].insert(compiled))
    }
}

/// # Safety
/// `jit` must be running, and the borrows must end before compiled code is called or returned to.
unsafe fn borrow<'j, 'a>(jit: *mut Jit<'a>) -> (&'j mut Jit<'a>, &'j mut State<'a>) {
    // SAFETY: `Jit::run` lends both for the run, and the caller keeps to one borrow at a time.
    unsafe { (&mut *jit, &mut *(*jit).state) }
}

/// The entry of a function that compiled code cannot call directly: one of the host's, one not yet
/// compiled, the measured one, and one with an unusually large host frame.
unsafe extern "C" fn dispatch(jit: *mut Jit, clock: u64, stack: Stack, call: Call) -> u64 {
    let (function, stack_needed) =
        (call.callee(), HOST_BYTES_PER_CHARGED_BYTE * stack.bytes_left());
    // SAFETY: only a running `jit` gets here, and these borrows end before the call below.
    let (this, state) = unsafe { borrow(jit) };
    if !state.has_code(function) {
        return this.runtime.call_host(state, call, clock);
    }
    let compiled = match with_stack(stack_needed, || this.compile(state, function)) {
        Ok(compiled) => compiled,
        Err(cause) => return this.runtime.stop_outside(state, cause, clock),
    };
    let was_counting = state.ledger.is_counting();
    state.ledger.set_counting(was_counting || state.measure == Some(function));
    // SAFETY: the code was compiled for this `jit` and this state, and checks every access that it
    // makes for the program. The stack has room for it and for all that it calls directly.
    let run = || unsafe { (compiled.entry)(jit, clock, stack, call) };
    let clock = with_stack(stack_needed + compiled.frame_bytes, run);
    // SAFETY: the compiled code has returned, and this borrow ends here.
    unsafe { borrow(jit) }.1.ledger.set_counting(was_counting);
    clock
}

fn with_stack<T>(bytes: u64, work: impl FnOnce() -> T) -> T {
    let needed = bytes + RUST_STACK_BYTES;
    stacker::maybe_grow(needed as usize, (needed + SPARE_STACK_BYTES) as usize, work)
}

type Attend = unsafe extern "C" fn(jit: *mut Jit, request: u32, clock: u64, operand: u64);

unsafe extern "C" fn attend(jit: *mut Jit, request: u32, clock: u64, operand: u64) {
    // SAFETY: only compiled code gets here, and the borrows end before it goes on.
    let (this, state) = unsafe { borrow(jit) };
    this.runtime.attend(state, request, clock, operand);
}
