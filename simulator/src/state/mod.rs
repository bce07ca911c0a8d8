//! All that a run changes apart from its frames, and the rules that the engines share.

mod calls;
pub mod dataflow;
mod focus;
mod frame;
mod ledger;
mod memory;
mod pacer;
mod pause;
mod recorder;
mod tag;
mod unwind;

pub use frame::{FrameLayout, MAX_CALL_DEPTH, MAX_STACK_BYTES, Stack};
pub use memory::{MAX_MEMORY_BYTES, Memory};
pub use pacer::Pacer;
pub use pause::Watcher;
pub use tag::Tag;
pub use unwind::{Halt, Progress};

use crate::host::{Host, HostFunctions};
use crate::{Error, Location, Options};
use beltsim_machine::conasm::{Code, Verified};
use beltsim_machine::module::{FunctionId, GlobalId, Signature};
use beltsim_machine::ops::{Bits, Callee};
use cranelift_entity::PrimaryMap;
use focus::Focus;
use ledger::Ledger;
use recorder::Recorder;
use std::ops::Range;

pub struct State<'a> {
    pub program: &'a Verified,
    pub memory: Memory,
    pub globals: PrimaryMap<GlobalId, Bits>,
    pub recorder: Recorder<'a>,
    pub focus: Focus,
    pub host: HostFunctions<'a>,
    /// Where each frame was when the run stopped, the innermost first.
    pub stopped_in: Vec<Location>,
    /// How many frames the last exception that was caught had left.
    unwound: u64,
    /// Each with the cycle at which it is next due.
    pub watchers: Vec<(Watcher<'a>, u64)>,
    window: Range<u64>,
    cycle_limit: u64,
}

impl<'a> State<'a> {
    pub fn new(program: &'a Verified, options: &Options, host: Host<'a>) -> Result<Self, Error> {
        let module = program.module();
        let host = HostFunctions::link(module, host)?;
        let memory = Memory::new(module)?;
        Ok(State {
            program,
            recorder: Recorder::new(program, options, &memory)?,
            memory,
            globals: module.interface.globals.values().map(|global| global.bits).collect(),
            focus: Focus::new(module, options),
            host,
            stopped_in: Vec::new(),
            unwound: 0,
            watchers: Vec::new(),
            window: options.window.clone().unwrap_or(0..u64::MAX),
            cycle_limit: 0,
        })
    }

    pub fn begin_invocation(&mut self, max_cycles: u64, stack: Stack) {
        self.cycle_limit = self.recorder.slowest().saturating_add(max_cycles);
        self.stopped_in.clear();
        self.recorder.timings.iter_mut().for_each(|timing| timing.begin(stack.top()));
        self.plan();
    }

    pub fn code(&self, function: FunctionId) -> Option<&'a Code> {
        self.program.module().bodies[function].code()
    }

    pub fn signature(&self, callee: Callee) -> &'a Signature {
        self.program.module().interface.callee_signature(callee).expect("the callee is verified")
    }
}
