//! A program on a machine, ready to be called.

use crate::trace::{Observer, Window};
use crate::{Counts, Error, Host, Options, Profile, Stop};
use beltsim_machine::conasm::Verified;
use beltsim_machine::module::{FunctionId, GlobalId};
use beltsim_machine::ops::Constant;

/// Memory, globals, caches and counts last from one invocation to the next, also after a stop.
pub struct Instance<'a>(std::marker::PhantomData<Host<'a>>);

#[allow(unused_variables)]
impl<'a> Instance<'a> {
    pub fn new(program: &'a Verified, options: &Options, host: Host<'a>) -> Result<Self, Error> {
        todo!()
    }

    /// Traces later invocations, which then run on the `step` engine.
    pub fn observe(&mut self, window: Window, observer: Observer<'a>) {
        todo!()
    }

    /// Writes the data segments and runs the module's start function, the first time only.
    pub fn initialize(&mut self) -> Result<(), Stop> {
        todo!()
    }

    /// Calls a function, after [`Instance::initialize`]. The arguments must fit its signature.
    pub fn invoke(
        &mut self,
        function: FunctionId,
        arguments: &[Constant],
    ) -> Result<Vec<Constant>, Stop> {
        todo!()
    }

    pub fn memory(&self) -> &[u8] {
        todo!()
    }

    pub fn global(&self, global: GlobalId) -> Constant {
        todo!()
    }

    /// Of all invocations so far.
    pub fn profile(&self) -> Profile {
        todo!()
    }

    /// The profile's total.
    pub fn counts(&self) -> Counts {
        self.profile().total()
    }
}
