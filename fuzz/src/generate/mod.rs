//! Valid programs, machines, options and values, made from a seed.

pub mod conasm;
pub mod kernels;
pub mod machines;
mod nests;
pub mod smith;
pub mod ssa;

use beltsim_machine::module::{Declaration, FunctionId, Interface, Signature};
use beltsim_machine::ops::{Constant, Type};
use beltsim_specializer::{Options, Transform};
use fastrand::Rng;
use strum::IntoEnumIterator;

pub fn one_of<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    rng.choice(choices).unwrap().clone()
}

pub fn options(rng: &mut Rng) -> Options {
    let mut options = Options::default();
    let off_in_eight = *rng.choice(&[0, 0, 0, 0, 1, 4, 8]).unwrap();
    options.disabled.extend(Transform::iter().filter(|_| rng.u8(..8) < off_in_eight));
    options
}

/// Mostly small numbers and edge cases.
pub fn constant(ty: Type, rng: &mut Rng) -> Constant {
    let bits = match rng.u8(..6) {
        0 => rng.u64(..),
        1 => (1u64 << rng.u32(..ty.bits())).wrapping_sub(rng.u64(..2)),
        2 => rng.i64(-9..0) as u64,
        3 => rng.u64(..300),
        _ => rng.u64(..12),
    };
    Constant::new(ty, bits)
}

pub fn constants(types: &[Type], rng: &mut Rng) -> Vec<Constant> {
    types.iter().map(|&ty| constant(ty, rng)).collect()
}

/// Adds the next of the functions `f0`, `f1` and so on.
fn declare(interface: &mut Interface, signature: Signature) -> FunctionId {
    let Interface { signatures, functions, .. } = interface;
    let known = signatures.keys().find(|&id| signatures[id] == signature);
    let signature = known.unwrap_or_else(|| signatures.push(signature));
    functions.push(Declaration { name: format!("f{}", functions.len()), signature })
}
