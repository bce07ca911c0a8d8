//! The tables that compiled code reads, and what Rust does when that code asks for help.

use super::marks::{Depot, Retreat};
use super::{Entry, STOPPED};
use crate::state::{Site, State, Tag};
use crate::timing::{Choice, Layout, Line, Tick, Timing};
use crate::{Cause, Stop};
use beltsim_machine::module::{FunctionId, SignatureId};
use beltsim_machine::ops::{Trap, Width};
use strum::{EnumCount, FromRepr};

pub struct Runtime {
    /// By function.
    pub entries: Vec<Entry>,
    /// For indirect calls: the function in the high half, and its signature in the low half.
    pub table: Vec<u64>,
    /// The arguments of a call, or its results. The receiver copies them at once.
    pub passed: Vec<u64>,
    /// These two follow the memory as it grows.
    pub memory_base: *mut u8,
    pub memory_len: u64,
    /// The answer to [`Event::Load`].
    pub ready: u64,
    pub stop: Option<Stop>,
    /// By event: code that calls [`Runtime::report`] and restores every register.
    pub shields: [usize; Event::COUNT],
    requests: Vec<Request<Need>>,
    reports: Vec<Request<Option<Width>>>,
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
pub struct Request<T> {
    pub site: Site,
    /// The instructions that have issued since the code last advanced its clock.
    pub lag: u32,
    pub need: T,
}

/// Why the run stops.
#[derive(Clone, Copy)]
pub enum Need {
    Trap(Trap),
    /// The operand is the tag of a value whose bits were needed.
    Tagged,
    /// The operand is an index that leads to no function of this signature.
    BadCall(SignatureId),
    CycleLimit,
    /// The frame cannot be entered, so the caller stops.
    NoRoom,
    /// The callee has stopped.
    Unwind,
}

/// An event that is no plain hit. An address is one of the [`Layout`].
#[derive(Clone, Copy, EnumCount, FromRepr)]
pub enum Event {
    /// The operand is the line.
    Fetch,
    /// The operand is the address. Only a load from the program's memory has a width, and may be
    /// out of bounds.
    Load,
    /// The operand is the answer to the load.
    Retire,
    /// The operand is the address.
    Store,
    /// The operand has the key in its high half, and the outcome in the low.
    Choose,
    /// For these two, the operand is the bytes that the spiller saves.
    Call,
    Resume,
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
            ready: 0,
            stop: None,
            shields: [0; Event::COUNT],
            requests: Vec::new(),
            reports: Vec::new(),
            retreats: Vec::new(),
            depots: Vec::new(),
            host_values: Vec::new(),
            state_address: std::ptr::from_ref(state).addr(),
        }
    }

    pub fn belongs_to(&self, state: &State) -> bool {
        self.state_address == std::ptr::from_ref(state).addr()
    }

    pub fn register(&mut self, request: Request<Need>) -> u32 {
        self.requests.push(request);
        self.requests.len() as u32 - 1
    }

    pub fn register_report(&mut self, report: Request<Option<Width>>) -> u32 {
        self.reports.push(report);
        self.reports.len() as u32 - 1
    }

    pub fn pass(&mut self, values: &[u64]) {
        self.passed[..values.len()].copy_from_slice(values);
    }

    pub fn mirror(&mut self, state: &mut State) {
        (self.memory_base, self.memory_len) = (state.memory.base(), state.memory.len());
    }

    /// Returns the clock, or [`STOPPED`].
    pub fn call_host(&mut self, state: &mut State, call: Call, clock: u64) -> u64 {
        let signature = state.program.module().interface.signature_of(call.callee());
        let (caller, values) = (self.requests[(call.0 >> 32) as usize].site, &mut self.host_values);
        values.clear();
        values.extend(&self.passed[..signature.params.len()]);
        let outcome = state.call_host(call.callee(), Some(caller), values);
        self.mirror(state);
        if let Err(cause) = outcome {
            return self.stop_outside(state, cause, clock);
        }
        self.passed[..self.host_values.len()].copy_from_slice(&self.host_values);
        clock
    }

    /// Stops in a callee that has issued nothing. The caller's location is added as it unwinds.
    pub fn stop_outside(&mut self, state: &mut State, cause: Cause, clock: u64) -> u64 {
        (self.stop, state.clock) = (Some(Stop::from(cause)), clock);
        STOPPED
    }

    pub fn attend(&mut self, state: &mut State, request: u32, clock: u64, operand: u64) {
        let Request { site, lag, need } = self.requests[request as usize];
        let clock = clock + u64::from(lag);
        let cause = match need {
            Need::Trap(trap) => Some(trap.into()),
            Need::Tagged => Tag(operand as u8).require_plain().err().map(Cause::Trap),
            Need::BadCall(signature) => {
                state.table_entry(operand as u32, signature).err().map(Cause::Trap)
            }
            Need::CycleLimit => Some(Cause::CycleLimit),
            Need::NoRoom => {
                self.stop_outside(state, Trap::StackExhausted.into(), clock);
                return;
            }
            Need::Unwind => None,
        };
        if let Some(cause) = cause {
            self.stop_outside(state, cause, clock);
        }
        let stop = self.stop.as_mut().expect("only a stop unwinds");
        stop.location.get_or_insert(state.ledger.stop_at(site));
    }

    #[inline(always)]
    pub fn report(
        &mut self,
        state: &mut State,
        event: Event,
        report: u32,
        clock: u64,
        operand: u64,
    ) {
        let Request { site, lag, need: width } = self.reports[report as usize];
        let State { timing: Some(timing), ledger, memory, .. } = state else { return };
        let tick = &mut Tick { site, clock: clock + u64::from(lag), ledger };
        match event {
            Event::Fetch => timing.fetch(tick, operand as Line),
            Event::Load
                if width.is_some_and(|width| !memory.holds(operand - Layout::MEMORY, width)) =>
            {
                self.ready = Timing::NO_ACCESS
            }
            Event::Load => self.ready = timing.load(tick, operand),
            Event::Retire => timing.retire(tick, operand),
            Event::Store => timing.store(tick, operand),
            Event::Choose => {
                timing.choose(tick, Choice { key: (operand >> 32) as u32, outcome: operand as u32 })
            }
            Event::Call => timing.call(tick, operand),
            Event::Resume => timing.resume(tick, operand),
        }
    }
}
