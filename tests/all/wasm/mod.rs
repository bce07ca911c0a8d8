//! WebAssembly from end to end, judged by the specification and by native builds.

mod csmith;
mod large;
mod passes;
mod refusals;
mod scripts;

pub use beltsim_fuzz::check::Engines;

use beltsim_machine::conasm::Verified;
use beltsim_machine::config::Machine;
use beltsim_specializer::{Options, wasm};

fn compile(module: &[u8], machine: &Machine, options: &Options) -> Verified {
    beltsim_fuzz::check::compile(
        &wasm::read(module, &["throw".into(), "print_i32_f32".into()]).unwrap(),
        machine,
        options,
    )
}
