//! The `jit` engine: compiles functions with Cranelift, each when it is first needed.
//!
//! Compiled code calls every function through a table, whose entries start as [`dispatch`]. Its rare
//! paths lead to [`attend`] for a pause or a stop, and to [`retreat`].
//! A stop is an ordinary return of [`STOPPED`], which each caller passes on. No signal is used.
#![allow(unsafe_code)]

mod compiler;
mod marks;
mod runtime;
mod translate;

use crate::Cause;
use crate::interpreter::{Accelerator, Extent, Heat, Interpreter, Start};
use crate::state::{Stack, State};
use beltsim_machine::conasm::Label;
use beltsim_machine::module::FunctionId;
use beltsim_machine::ops::{Bits, Callee};
use compiler::{Compiled, Compiler};
use cranelift_entity::EntityRef;
use marks::{Reason, Style};
use runtime::{Call, Runtime};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::hash_map::Entry::{Occupied, Vacant};
use std::ptr::null_mut;

/// Every function has this form. It takes the recorder's position and returns it advanced, and its arguments and
/// results travel in [`Runtime::passed`]. The last word is a [`Call`], or, for code that starts at
/// a label, the address of the frame that it takes over.
type Entry = unsafe extern "C" fn(jit: *mut Jit, position: u64, callers: Stack, word: u64) -> u64;

type Attend = unsafe extern "C" fn(jit: *mut Jit, request: u32, position: u64, operand: u64);

/// In place of the position, which is never zero after an instruction.
const STOPPED: u64 = 0;

/// A function is called directly only if its host frame is at most this many times its charge. So
/// that many times the stack's unused limit is enough host stack until the next dispatch.
const HOST_BYTES_PER_CHARGED_BYTE: u64 = 2;
/// Host stack for Cranelift, the interpreter and the host's functions.
const RUST_STACK_BYTES: u64 = 4 << 20;
/// Host stack that is taken beyond the need, so that nested dispatches seldom take more.
const SPARE_STACK_BYTES: u64 = 32 << 20;

/// One compilation of a function: from its entry, or of what can be reached from a label.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Version {
    function: FunctionId,
    label: Option<Label>,
    style: Style,
    extent: Extent,
}

/// Compiled code holds addresses within this and within the [`State`], so neither may move.
pub struct Jit<'a> {
    runtime: Runtime,
    /// Made when it is first needed, which a short run spares itself.
    compiler: Option<Compiler>,
    compiled: FxHashMap<Version, Compiled>,
    /// The functions that have retreated from a bad address.
    careful: FxHashSet<FunctionId>,
    /// Lent for the innermost run.
    lent: (*mut Interpreter, *mut State<'a>),
}

impl<'a> Jit<'a> {
    pub fn new(state: &State<'a>) -> Box<Jit<'a>> {
        Box::new(Jit {
            runtime: Runtime::new(state, dispatch),
            compiler: None,
            compiled: FxHashMap::default(),
            careful: FxHashSet::default(),
            lent: (null_mut(), null_mut()),
        })
    }

    fn compile(
        &mut self,
        interpreter: &Interpreter,
        state: &mut State,
        Start { function, label, callers }: Start,
        frame: &[u64],
    ) -> Result<Compiled, Cause> {
        let has_retreated = self.careful.contains(&function);
        let style = if has_retreated { Style::Careful } else { Style::for_frame(frame) };
        // What a part leaves out must be able to run on the interpreter.
        let heat = interpreter.heat(function).filter(|_| interpreter.has_room());
        let extent = heat.and_then(Heat::extent).unwrap_or(Extent::Whole);
        let (version, anchor) =
            (Version { function, label, style, extent }, std::ptr::from_mut(self).addr());
        let compiled = match self.compiled.entry(version) {
            Occupied(known) => *known.get(),
            Vacant(new) => *new.insert(with_stack(callers, 0, || {
                let compiler = self.compiler.take().map_or_else(Compiler::new, Ok)?;
                self.compiler.insert(compiler).compile(
                    state,
                    &mut self.runtime,
                    anchor,
                    version,
                    heat,
                )
            })?),
        };
        if label.is_none() && compiled.is_direct {
            self.runtime.entries[function.index()] = compiled.entry;
        }
        Ok(compiled)
    }

    /// Runs a call, or the rest of one, on the interpreter. Returns what an entry does.
    fn interpret(
        &mut self,
        interpreter: &mut Interpreter,
        state: &mut State<'a>,
        start: Start,
        mut values: Vec<Bits>,
    ) -> u64 {
        let outcome =
            with_stack(start.callers, 0, || interpreter.run(state, self, start, &mut values));
        if outcome.is_ok() {
            self.runtime.pass(&values);
        }
        self.runtime.conclude(state, outcome)
    }
}

impl<'a> Accelerator<'a> for Jit<'a> {
    fn run(
        &mut self,
        interpreter: &mut Interpreter,
        state: &mut State<'a>,
        start: Start,
        values: &mut Vec<Bits>,
    ) -> Result<(), Cause> {
        assert!(self.runtime.belongs_to(state), "the state has moved");
        if start.label.is_none() {
            self.runtime.pass(values);
        }
        self.runtime.mirror(state);
        let outer = std::mem::replace(&mut self.lent, (interpreter, state));
        // SAFETY: all three are borrowed for the whole call, and are used only through pointers.
        // By this method's contract, the values are a whole frame if there is a label.
        unsafe { enter(self, start, if start.label.is_some() { values } else { &[] }) };
        self.lent = outer;
        self.runtime.stop.take().map_or(Ok(()), Err)?;
        let results = state.program.module().interface.signature_of(start.function).results.len();
        values.clear();
        values.extend(&self.runtime.passed[..results]);
        Ok(())
    }
}

/// # Safety
/// `jit` must be running, and the borrows must end before compiled code is called or returned to.
unsafe fn borrow<'j, 'a>(
    jit: *mut Jit<'a>,
) -> (&'j mut Jit<'a>, &'j mut Interpreter, &'j mut State<'a>) {
    // SAFETY: `run` lends all three, and the caller keeps to one borrow at a time.
    unsafe { (&mut *jit, &mut *(*jit).lent.0, &mut *(*jit).lent.1) }
}

/// The entry of a function that compiled code cannot call directly: one of the host's, one not yet
/// compiled, the measured one, and one with an unusually large host frame.
unsafe extern "C" fn dispatch(jit: *mut Jit, position: u64, callers: Stack, call: u64) -> u64 {
    // SAFETY: only compiled code gets here, and these borrows end before `enter`.
    let ((this, _, state), function) = (unsafe { borrow(jit) }, Call(call).callee());
    state.recorder.position = position;
    if state.code(function).is_none() {
        return this.runtime.call_host(state, Call(call));
    }
    // SAFETY: `jit` is running, and a call takes over no frame.
    unsafe { enter(jit, Start { function, label: None, callers }, &[]) }
}

/// Stands before the entry of every function that one which catches exceptions calls.
unsafe extern "C" fn catching(jit: *mut Jit, position: u64, callers: Stack, call: u64) -> u64 {
    // SAFETY: only compiled code gets here, and this borrow ends at once.
    let entry = unsafe { borrow(jit) }.0.runtime.entries[Call(call).callee().index()];
    // SAFETY: this is the call that the code would have made itself.
    match unsafe { entry(jit, position, callers, call) } {
        STOPPED => {
            // SAFETY: the callee has returned, and the borrows end before the caller goes on.
            let (this, _, state) = unsafe { borrow(jit) };
            this.runtime.catch(state, Call(call))
        }
        position => position,
    }
}

/// Finishes a call whose code has met a bad address, or a block that it has left out.
unsafe extern "C" fn retreat(jit: *mut Jit, position: u64, callers: Stack, index: u64) -> u64 {
    // SAFETY: only compiled code gets here, and these borrows end before `enter`.
    let (this, interpreter, state) = unsafe { borrow(jit) };
    state.recorder.position = position;
    let Runtime { retreats, depots, entries, .. } = &mut this.runtime;
    let retreat = &retreats[index as usize];
    let (function, frame) = (retreat.function, depots[retreat.depot].collect(retreat));
    if retreat.reason == Reason::BadAddress {
        this.careful.insert(function);
    }
    // Its next call may find that another version is due.
    entries[function.index()] = dispatch;
    let start = Start { function, label: Some(retreat.label), callers };
    if interpreter.has_room() {
        return this.interpret(interpreter, state, start, frame);
    }
    // SAFETY: `jit` is running, and a depot has room for the frame at any label of its function.
    unsafe { enter(jit, start, &frame) }
}

/// # Safety
/// `jit` must be running. If the start is a label, `frame` must be all of the frame's words.
unsafe fn enter(jit: *mut Jit, start: Start, frame: &[u64]) -> u64 {
    // SAFETY: it is running, and these borrows end before compiled code is called.
    let (this, interpreter, state) = unsafe { borrow(jit) };
    state.enter(start.function);
    let is_cold = start.label.is_none() && interpreter.takes(start.function);
    let compiled =
        (!is_cold && !interpreter.is_alone).then(|| this.compile(interpreter, state, start, frame));
    let returned = match compiled {
        Some(Ok(Compiled { entry, frame_bytes, .. })) => {
            let (position, frame) =
                (state.recorder.position, frame.as_ptr().expose_provenance() as u64);
            // SAFETY: the code was compiled for this `jit` and its state, and checks every access
            // that it makes for the program. The stack has room for its direct calls.
            with_stack(start.callers, frame_bytes, || unsafe {
                entry(jit, position, start.callers, frame)
            })
        }
        Some(Err(cause)) if !interpreter.go_on_alone() => this.runtime.conclude(state, Err(cause)),
        _ if start.label.is_some() => this.interpret(interpreter, state, start, frame.to_vec()),
        _ => {
            let params = state.signature(Callee::Direct(start.function)).params.len();
            this.interpret(interpreter, state, start, this.runtime.passed[..params].to_vec())
        }
    };
    // SAFETY: the function has returned, and this borrow ends here.
    let state = unsafe { borrow(jit) }.2;
    if returned != STOPPED {
        state.recorder.position = returned;
    }
    state.leave(start.function);
    if returned == STOPPED { STOPPED } else { state.recorder.position }
}

/// Makes sure of host stack for a frame of this size, and for all that it may call directly.
fn with_stack<T>(callers: Stack, frame_bytes: u64, work: impl FnOnce() -> T) -> T {
    let needed =
        frame_bytes + HOST_BYTES_PER_CHARGED_BYTE * callers.bytes_left() + RUST_STACK_BYTES;
    stacker::maybe_grow(needed as usize, (needed + SPARE_STACK_BYTES) as usize, work)
}

unsafe extern "C" fn attend(jit: *mut Jit, request: u32, position: u64, operand: u64) {
    // SAFETY: only compiled code gets here, and the borrows end before it goes on.
    let (this, _, state) = unsafe { borrow(jit) };
    this.runtime.attend(state, request, position, operand);
}
