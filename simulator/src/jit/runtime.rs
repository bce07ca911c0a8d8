//! The tables that compiled code reads, and what Rust does when that code asks for help.

use super::marks::{Depot, Retreat};
use super::{Entry, STOPPED};
use crate::Cause;
use crate::state::{Halt, State, Tag};
use beltsim_machine::module::{FunctionId, SignatureId};
use beltsim_machine::ops::{Bits, Trap};

pub struct Runtime {
    /// By function.
    pub entries: Vec<Entry>,
    /// For indirect calls: the function in the high half, and its signature in the low half.
    pub table: Vec<u64>,
    /// The arguments of a call, or its results. The receiver copies them at once.
    pub passed: Vec<Bits>,
    /// These two follow the memory as it grows.
    pub memory_base: *mut u8,
    pub memory_len: u64,
    /// The position after a pause, or [`STOPPED`].
    pub resumed: u64,
    pub stop: Option<Cause>,
    /// Code that calls [`Runtime::attend`] and restores every register.
    pub shield: usize,
    requests: Vec<Request>,
    pub retreats: Vec<Retreat>,
    pub depots: Vec<Depot>,
    host_values: Vec<u64>,
    state_address: usize,
}

/// The callee in the low half, and in the high half the caller's [`Need::Unwind`].
#[derive(Clone, Copy)]
pub struct Call(pub u64);

/// One place at which compiled code may ask for help.
#[derive(Clone, Copy)]
pub struct Request {
    pub halt: Halt,
    /// How many words the open record has after its first.
    pub reported: u32,
    pub need: Need,
}

/// Why the code cannot simply go on.
#[derive(Clone, Copy)]
pub enum Need {
    Trap(Trap),
    /// The operand is the tag of a value whose bits were needed.
    Tagged,
    /// The operand is an index that leads to no function of this signature.
    BadCall(SignatureId),
    Pause,
    /// Before the frame's first instruction.
    PauseAtEntry,
    /// The frame cannot be entered, so the caller stops.
    NoRoom,
    /// The callee has stopped.
    Unwind,
}

impl Call {
    pub fn callee(self) -> FunctionId {
        FunctionId::from_u32(self.0 as u32)
    }
}

impl Runtime {
    pub fn new(state: &State, first_entry: Entry) -> Runtime {
        let interface = &state.program.module().interface;
        let table = interface.table.iter().map(|entry| {
            entry.map_or(u64::MAX, |function| {
                u64::from(function.as_u32()) << 32
                    | u64::from(interface.functions[function].signature.as_u32())
            })
        });
        let lists = interface
            .signatures
            .values()
            .flat_map(|signature| [&signature.params, &signature.results]);
        Runtime {
            entries: vec![first_entry; interface.functions.len()],
            table: table.collect(),
            passed: vec![0; lists.map(Vec::len).max().unwrap_or(0)],
            memory_base: std::ptr::null_mut(),
            memory_len: 0,
            resumed: STOPPED,
            stop: None,
            shield: 0,
            requests: Vec::new(),
            retreats: Vec::new(),
            depots: Vec::new(),
            host_values: Vec::new(),
            state_address: std::ptr::from_ref(state).addr(),
        }
    }

    pub fn belongs_to(&self, state: &State) -> bool {
        self.state_address == std::ptr::from_ref(state).addr()
    }

    pub fn register(&mut self, request: Request) -> u32 {
        self.requests.push(request);
        self.requests.len() as u32 - 1
    }

    pub fn pass(&mut self, values: &[Bits]) {
        self.passed[..values.len()].copy_from_slice(values);
    }

    pub fn mirror(&mut self, state: &mut State) {
        (self.memory_base, self.memory_len) = (state.memory.base(), state.memory.len());
    }

    /// What an entry returns, once Rust has done its work.
    pub fn conclude(&mut self, state: &mut State, outcome: Result<(), Cause>) -> u64 {
        self.mirror(state);
        self.stop = outcome.err();
        if outcome.is_ok() { state.recorder.position } else { STOPPED }
    }

    fn caller(&self, call: Call) -> Halt {
        self.requests[(call.0 >> 32) as usize].halt
    }

    pub fn call_host(&mut self, state: &mut State, call: Call) -> u64 {
        let signature = state.program.module().interface.signature_of(call.callee());
        let Halt { location, calls, .. } = self.caller(call);
        let stretch =
            state.recorder.catalog.outline(location.function).up_to_call(location.label, calls - 1);
        self.host_values.clear();
        self.host_values.extend(&self.passed[..signature.params.len()]);
        let outcome = state.call_host(call.callee(), Some(stretch), &mut self.host_values);
        self.passed.iter_mut().zip(&self.host_values).for_each(|(passed, &value)| *passed = value);
        self.conclude(state, outcome)
    }

    /// After a call that has stopped: what its entry returns, given that the caller may catch.
    pub fn catch(&mut self, state: &mut State, call: Call) -> u64 {
        let (cause, outline) = (
            self.stop.expect("it has stopped"),
            state.recorder.outline(self.caller(call).location.function),
        );
        let is_caught = state.catch(&outline, cause);
        self.passed.fill(0);
        self.conclude(state, if is_caught { Ok(()) } else { Err(cause) })
    }

    pub fn attend(&mut self, state: &mut State, request: u32, position: u64, operand: u64) {
        let Request { halt, reported, need } = self.requests[request as usize];
        if !matches!(need, Need::Unwind) {
            (state.recorder.position, state.recorder.reported) = (position, reported);
        }
        let outcome = match need {
            Need::Trap(trap) => Err(trap.into()),
            Need::Tagged => Tag(operand as u8).require_plain().map_err(Cause::Trap),
            Need::BadCall(signature) => {
                state.table_entry(operand as u32, signature).map(drop).map_err(Cause::Trap)
            }
            Need::Pause | Need::PauseAtEntry => state.pause(),
            Need::NoRoom => Err(Trap::StackExhausted.into()),
            Need::Unwind => Err(self.stop.expect("only a stop unwinds")),
        };
        if let (Err(cause), false) = (outcome, matches!(need, Need::NoRoom | Need::PauseAtEntry)) {
            let outline = state.recorder.outline(halt.location.function);
            state.halt(&outline, halt, cause);
        }
        self.resumed = self.conclude(state, outcome);
    }
}
