//! A program's progress in units that no machine, schedule or release changes, for the `work` clock
//! and for windows.
//!
//! The unit is the WebAssembly operator, the statement of genAsm or the instruction of conAsm. The
//! code that is measured counts nothing. A *counting copy* of the program runs beside it, once for
//! all points, with the same input and without stalls.

mod clock;
mod survey;
mod window;

pub use clock::{Clock, Readings};
pub use window::Window;

use crate::point::Execution;
use crate::program::Format;
use crate::{Machine, Program, Target};
use anyhow::Result;
use beltsim_machine::conasm::Verified;
use beltsim_machine::module::{Body, GlobalId};
use beltsim_machine::ops::{Action, Constant, Opcode, Type};
use beltsim_simulator::{Host, Options, Probed};
use beltsim_specializer::wasm::{Counters, Probes};
use beltsim_specializer::{opt, specialize, ssa};
use cranelift_entity::EntityRef;

/// A program that can say how far it has got.
struct CountingCopy {
    code: Verified,
    counters: Counters,
}

impl CountingCopy {
    /// `own` is the program's code for some machine, which conAsm needs.
    fn new(program: &Program, probes: &Probes, own: Option<&Verified>) -> Result<CountingCopy> {
        let (counting, counters) = match (program.format(), own) {
            (Format::ConAsm, Some(own)) => {
                return Ok(CountingCopy { code: own.clone(), counters: Counters::default() });
            }
            (Format::GenAsm, _) => count_statements(program.unoptimized()?.clone()),
            _ => program.translate(probes)?,
        };
        // With many registers little is spilled, and so the copy runs fast.
        let target = Target {
            machine: Machine::preset("vliw").expect("it is a preset"),
            ..Target::default()
        };
        let module = specialize(
            &opt::optimize(&counting, &target.options),
            &target.machine,
            &target.options,
        );
        Ok(CountingCopy { code: program.verify(module, &target)?, counters })
    }

    fn work(&self, now: &Probed) -> u64 {
        self.counters.operators.map_or(now.instructions, |counter| now.globals[counter.index()])
    }

    /// It has no cycle limit, so the caller must see to it that it stops.
    fn start<'a>(&'a self, program: &'a Program, host: Host<'a>) -> Result<Execution<'a>> {
        Execution::new(
            program,
            &self.code,
            Options { ideal: true, max_cycles: u64::MAX, ..Options::default() },
            host,
        )
    }
}

/// Each block adds its length to a global as it starts.
fn count_statements(mut program: ssa::Program) -> (ssa::Program, Counters) {
    let counter: GlobalId = program.interface.globals.push(Constant::new(Type::I64, 0));
    for body in program.bodies.values_mut() {
        let Body::Code(function) = body else { continue };
        for block in function.blocks.keys() {
            let own = std::mem::take(&mut function.blocks[block].insts);
            let mut append =
                |action, args: &[_]| function.append(block, action, args, Type::I64, None);
            let length = Constant::new(Type::I64, own.len() as u64 + 1);
            let terms = [Action::GetGlobal(counter), Action::Constant(length)]
                .map(|action| append(action, &[]));
            let sum = append(Action::alu(Opcode::Add.on(Type::I64)), &terms);
            let insts = &mut function.blocks[block].insts;
            insts.push(ssa::Inst::new(
                Action::SetGlobal(counter),
                &[sum],
                Default::default(),
                None,
            ));
            insts.extend(own);
        }
    }
    (program, Counters { operators: Some(counter), ..Counters::default() })
}
