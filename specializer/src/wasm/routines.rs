//! The functions that translation adds to a program: routines of its own, and the host's services.

use super::body::Translator;
use crate::ssa::Function;
use beltsim_machine::module::{Body, FunctionId, SERVICES, Signature};
use beltsim_machine::ops::Type::{self, I32, I64};

#[derive(Clone, Copy, PartialEq)]
pub enum Routine {
    Grow,
    Copy,
    Fill,
    /// Spends the instructions that leaving so many frames takes.
    Unwind,
    // `docs/programs.md` says what the services do.
    Init,
    Caught,
    Keep,
    Kept,
    Probe,
}

/// Those that the module needs, in the order of their declarations.
#[derive(Default)]
pub struct Routines(Vec<(Routine, FunctionId)>);

impl Routine {
    fn declaration(self) -> (&'static str, &'static [Type], &'static [Type]) {
        match self {
            Routine::Grow => ("memory.grow", &[I32], &[I32]),
            Routine::Copy => ("memory.copy", &[I32; 3], &[]),
            Routine::Fill => ("memory.fill", &[I32; 3], &[]),
            Routine::Unwind => ("exception.unwind", &[I32], &[I32]),
            Routine::Init => ("beltsim.init", &[I32; 4], &[]),
            Routine::Caught => ("beltsim.caught", &[], &[I32]),
            Routine::Keep => ("beltsim.keep", &[I64, I32], &[I32]),
            Routine::Kept => ("beltsim.kept", &[I32], &[I64, I32]),
            Routine::Probe => ("beltsim.probe", &[I32], &[I64]),
        }
    }
}

impl Routines {
    pub fn bodies(&self) -> impl Iterator<Item = Body<Function>> {
        self.0.iter().map(|(routine, _)| match routine {
            Routine::Grow => Body::MemoryGrow,
            Routine::Copy => written_in_text(include_str!("copy.wat")),
            Routine::Fill => written_in_text(include_str!("fill.wat")),
            Routine::Unwind => written_in_text(include_str!("unwind.wat")),
            service => {
                let name = service.declaration().0.trim_start_matches("beltsim.").into();
                Body::Import { module: SERVICES.into(), name }
            }
        })
    }
}

/// The only function of a module. It has no place in the program's source, so it loses its origins.
fn written_in_text(text: &str) -> Body<Function> {
    let program = super::read(text.as_bytes(), &[]).expect("the routines are valid");
    let mut function = program.code().next().expect("there is a function").1.clone();
    for block in function.blocks.values_mut() {
        block.exit_origin = None;
        block.insts.iter_mut().for_each(|inst| inst.origin = None);
    }
    Body::Code(function)
}

impl Translator<'_> {
    /// With its arguments on the stack.
    pub fn call_routine(&mut self, routine: Routine) {
        let known = self.module.routines.0.iter().find(|known| known.0 == routine);
        let id = known.map(|known| known.1).unwrap_or_else(|| {
            let (name, params, results) = routine.declaration();
            let id = self
                .module
                .declare(name, Signature { params: params.into(), results: results.into() });
            self.module.routines.0.push((routine, id));
            id
        });
        self.call(id);
    }
}
