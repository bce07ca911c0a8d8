//! All that a run changes apart from its frames, and the rules that the engines share.

mod dataflow;
mod frame;
mod ledger;
mod memory;
mod outline;
mod tag;

pub use frame::{FrameLayout, MAX_CALL_DEPTH, MAX_STACK_BYTES, Stack};
pub use ledger::{Ledger, Site};
pub use memory::{MAX_MEMORY_BYTES, Memory};
pub use outline::{Exit, Outline};
pub use tag::Tag;

use crate::host::{Host, HostFunctions};
use crate::timing::{Tick, Timing};
use crate::{Cause, Error, Options};
use beltsim_machine::conasm::Code;
use beltsim_machine::conasm::Verified;
use beltsim_machine::conasm::resolved::ResolvedCode;
use beltsim_machine::module::{Body, FunctionId, GlobalId, Signature, SignatureId};
use beltsim_machine::ops::{Callee, Trap};
use cranelift_entity::PrimaryMap;
use std::io::ErrorKind;
use std::rc::Rc;

/// The engines keep the `clock`, which is the number of instructions issued so far, the running
/// one included. The ledger keeps the stalls.
pub struct State<'a> {
    pub program: &'a Verified,
    pub memory: Memory,
    pub globals: PrimaryMap<GlobalId, u64>,
    pub ledger: Ledger,
    /// `None` in an ideal run.
    pub timing: Option<Timing>,
    pub host: HostFunctions<'a>,
    pub measure: Vec<FunctionId>,
    /// As of the end of the last invocation.
    pub clock: u64,
}

impl<'a> State<'a> {
    pub fn new(program: &'a Verified, options: &Options, host: Host<'a>) -> Result<Self, Error> {
        let module = program.module();
        let host = HostFunctions::link(module, host)?;
        let memory = Memory::new(module)?;
        Ok(State {
            program,
            timing: (!options.ideal).then(|| Timing::new(program, memory.len())),
            memory,
            globals: module.interface.globals.values().map(|global| global.bits).collect(),
            ledger: Ledger::default(),
            host,
            measure: options.measure.clone(),
            clock: 0,
        })
    }

    pub fn begin_invocation(&mut self, max_cycles: u64) {
        self.ledger.deadline = self.clock.saturating_add(max_cycles);
        self.ledger.stopped_in.clear();
        self.ledger.set_counting(self.measure.is_empty());
        self.timing.iter_mut().for_each(Timing::forget_callers);
    }

    /// Works the outline out at the function's first call, and opens its account in the ledger.
    pub fn outline(&mut self, function: FunctionId) -> Rc<Outline> {
        self.ledger.open(function, || Outline::new(self.program, function, self.timing.as_ref()))
    }

    /// A function's code as written, and in the form that runs without a belt.
    pub fn resolve(&mut self, function: FunctionId) -> (&'a Code, ResolvedCode) {
        let code = self.program.module().bodies[function].code().expect("only code is run");
        let mut resolved = self.program.resolve(function);
        dataflow::simplify(&mut resolved, code, &self.outline(function).frame);
        (code, resolved)
    }

    pub fn has_code(&self, function: FunctionId) -> bool {
        self.program.module().bodies[function].code().is_some()
    }

    pub fn signature(&self, callee: Callee) -> &'a Signature {
        self.program.module().interface.callee_signature(callee).expect("the callee is verified")
    }

    /// Whether a call reaches the spiller and the return stack. A direct call of the host doesn't.
    pub fn is_timed(&self, callee: Callee) -> bool {
        self.timing.is_some()
            && !matches!(callee, Callee::Direct(function) if !self.has_code(function))
    }

    /// Tells the timing model of an event, unless the run is ideal.
    #[inline(always)]
    pub fn time<T: Default>(
        &mut self,
        site: Site,
        clock: u64,
        event: impl FnOnce(&mut Timing, &mut Tick) -> T,
    ) -> T {
        let Some(timing) = &mut self.timing else { return T::default() };
        event(timing, &mut Tick { site, clock, ledger: &mut self.ledger })
    }

    pub fn check_limit(&self, clock: u64) -> Result<(), Cause> {
        if clock > self.ledger.deadline { Err(Cause::CycleLimit) } else { Ok(()) }
    }

    /// The function that an indirect call reaches.
    pub fn table_entry(&self, index: u32, signature: SignatureId) -> Result<FunctionId, Trap> {
        let interface = &self.program.module().interface;
        let entry = interface.table.get(index as usize).ok_or(Trap::BadTableIndex)?;
        let function = entry.ok_or(Trap::EmptyTableEntry)?;
        let fits = interface.functions[function].signature == signature;
        fits.then_some(function).ok_or(Trap::BadSignature)
    }

    /// Calls a function that has no code. Its results replace its arguments in `values`.
    pub fn call_host(
        &mut self,
        callee: FunctionId,
        caller: Option<Site>,
        values: &mut Vec<u64>,
    ) -> Result<(), Cause> {
        let module = self.program.module();
        let body = &module.bodies[callee];
        if let Some(counts) = caller.map(|site| self.ledger.events(site)) {
            *if *body == Body::Opaque {
                &mut counts.opaque_calls
            } else {
                &mut counts.host_calls
            } += 1;
        }
        match body {
            Body::Opaque => self.host.call_opaque(&module.interface, callee, values),
            Body::MemoryGrow => values[0] = self.grow_memory(values[0] as u32)?.into(),
            _ => self.host.call_import(callee, &mut self.memory, values)?,
        }
        Ok(())
    }

    fn grow_memory(&mut self, pages: u32) -> Result<u32, Cause> {
        let former = self.memory.grow(pages).ok_or(Cause::Host(ErrorKind::OutOfMemory))?;
        self.timing.iter_mut().for_each(|timing| timing.cover_memory(self.memory.len()));
        Ok(former)
    }
}
