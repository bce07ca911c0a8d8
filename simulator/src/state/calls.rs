//! The calls that lead through the table, or out of the machine.

use super::State;
use crate::Cause;
use crate::events::{Outline, StretchId};
use crate::host::{HostFunctions, Probed, Service};
use beltsim_machine::module::{Body, FunctionId, SignatureId};
use beltsim_machine::ops::{Bits, Callee, Trap};
use std::io::ErrorKind;

/// A longer name of a region is cut short.
const MAX_NAME_BYTES: usize = 256;

impl State<'_> {
    /// Ends the caller's stretch, and gives the function that the call reaches. An indirect call has
    /// an index. Compiled code does the same inline.
    #[inline(always)]
    pub fn begin_call(
        &mut self,
        caller: &Outline,
        stretch: StretchId,
        callee: Callee,
        index: Option<Bits>,
    ) -> Result<FunctionId, Trap> {
        let function = match callee {
            Callee::Direct(function) => function,
            Callee::Indirect(signature) => {
                let function =
                    self.table_entry(index.expect("it has an index") as u32, signature)?;
                self.recorder.report(function.as_u32());
                function
            }
        };
        self.recorder.close(caller, stretch);
        Ok(function)
    }

    /// The function that an indirect call reaches.
    pub fn table_entry(&self, index: u32, signature: SignatureId) -> Result<FunctionId, Trap> {
        let interface = &self.program.module().interface;
        let entry = interface.table.get(index as usize).ok_or(Trap::BadTableIndex)?;
        let function = entry.ok_or(Trap::EmptyTableEntry)?;
        let fits = interface.functions[function].signature == signature;
        fits.then_some(function).ok_or(Trap::BadSignature)
    }

    /// Calls a function that has no code, at the end of a stretch that has been closed. Its results
    /// replace its arguments in `values`.
    pub fn call_host(
        &mut self,
        callee: FunctionId,
        caller: Option<StretchId>,
        values: &mut Vec<Bits>,
    ) -> Result<(), Cause> {
        let module = self.program.module();
        let body = &module.bodies[callee];
        if let Some(caller) = caller.filter(|_| self.recorder.weight != 0) {
            self.recorder.ledger.count_outside_call(caller, body);
        }
        match (body, Service::of(body)) {
            (_, Some(service)) => return self.serve(service, values),
            (Body::Opaque, _) => self.host.call_opaque(&module.interface, callee, values),
            (Body::MemoryGrow, _) => values[0] = self.grow_memory(values[0] as u32)?.into(),
            _ => {
                if matches!(body, Body::Import { name, .. } if HostFunctions::is_timed(name)) {
                    let megahertz = self.program.machine().clock.mhz;
                    self.read_clock(|cycles| {
                        (u128::from(cycles) * 1000 / u128::from(megahertz)) as u64
                    })?;
                }
                self.host.call_import(callee, &mut self.memory, values)?;
            }
        }
        Ok(())
    }

    /// `unit` converts simulated cycles.
    fn read_clock(&mut self, unit: impl FnOnce(u64) -> u64) -> Result<u64, Cause> {
        self.recorder.flush();
        let (instructions, globals) =
            (self.recorder.instructions(), self.globals.values().as_slice());
        self.host.read_clock(
            Probed { argument: 0, instructions, globals },
            unit(self.recorder.elapsed()),
        )
    }

    fn serve(&mut self, service: Service, values: &mut Vec<Bits>) -> Result<(), Cause> {
        let argument = values.pop().unwrap_or(0);
        match service {
            Service::Begin | Service::End => {
                let text = self.memory.bytes().get(argument as usize..).ok_or(Trap::BadAddress)?;
                let name = text[..text.len().min(MAX_NAME_BYTES)].split(|&byte| byte == 0).next();
                let name = String::from_utf8_lossy(name.unwrap_or_default()).into_owned();
                self.mark_region(name, service == Service::Begin);
            }
            Service::Cycles => values.push(self.read_clock(|cycles| cycles)?),
            Service::Caught => values.push(self.unwound),
            Service::Keep => {
                let list = self.host.lists.keep((values[0], argument as u32));
                values[0] = list.ok_or(Cause::Host(ErrorKind::OutOfMemory))?.into();
            }
            Service::Kept => {
                let (first, rest) = self.host.lists.kept(argument as u32);
                values.extend([first, rest.into()]);
            }
            Service::Init => {
                let passive = &self.program.module().interface.memory.passive;
                let segment =
                    passive.get((argument as usize).wrapping_sub(1)).map_or(&[][..], |bytes| bytes);
                let (to, from, length) = (values[0], values[1] as usize, values[2] as usize);
                self.memory.write(to, segment.get(from..from + length).ok_or(Trap::BadAddress)?)?;
                values.clear();
            }
            Service::Probe => {
                self.recorder.flush();
                let (instructions, globals) =
                    (self.recorder.instructions(), self.globals.values().as_slice());
                let answer =
                    (self.host.probe)(Probed { argument: argument as u32, instructions, globals });
                values.push(answer.ok_or(Cause::WindowEnded)?);
            }
        }
        Ok(())
    }

    fn grow_memory(&mut self, pages: u32) -> Result<u32, Cause> {
        self.recorder.flush();
        let former = self.memory.grow(pages).ok_or(Cause::Host(ErrorKind::OutOfMemory))?;
        self.recorder.timings.iter_mut().for_each(|timing| timing.cover_memory(self.memory.len()));
        Ok(former)
    }
}
