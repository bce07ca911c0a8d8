//! The cheaper test of a tight loop, which needs no count of its iterations.
//!
//! Accesses that advance by the same stride keep their distance, so one compare for each pair of
//! arrays covers the whole loop, whatever its trip count.

use super::Test;
use crate::analysis::{Aliases, Sum};
use crate::opt::emit::Emitter;
use crate::opt::tuning::MAX_OVERLAP_TESTS;
use crate::ssa::{BlockId, Function, Stream};
use beltsim_machine::ops::{Opcode::*, Type};

/// The accesses of one array lie within this many bytes of each other, and so do its iterations.
const MAX_REACH: u32 = 1 << 20;

struct Array {
    first: Sum,
    reach: u32,
    is_written: bool,
}

/// `None` unless the tests would settle every pair with a store that is in doubt.
pub fn test(
    function: &Function,
    aliases: &Aliases,
    body: BlockId,
    mut code: Emitter,
) -> Option<Test> {
    let insts = &function.blocks[body].insts;
    let stores = || insts.iter().filter(|inst| inst.is_store());
    let stride = aliases.stride(&[body], &aliases.address(stores().next()?)?)?;
    let window = (stride as i32).unsigned_abs().checked_mul(Stream::WINDOW)?;
    let mut arrays: Vec<Array> = Vec::new();
    let mut groups = vec![None; insts.len()];
    for (inst, group) in insts.iter().zip(&mut groups).filter(|(inst, _)| inst.is_access()) {
        if stores().all(|store| aliases.are_always_apart(store, inst)) {
            continue;
        }
        let address = aliases.address(inst)?;
        if aliases.stride(&[body], &address)? != stride || window > MAX_REACH {
            return None;
        }
        let distance =
            |array: &Array| Some((address.distance_from(&array.first)? as i32).unsigned_abs());
        let index =
            arrays.iter().position(|array| distance(array).is_some()).unwrap_or_else(|| {
                arrays.push(Array { first: address, reach: 0, is_written: false });
                arrays.len() - 1
            });
        let distance = distance(&arrays[index]).filter(|&distance| distance < MAX_REACH)?;
        arrays[index].reach = arrays[index].reach.max(distance + Type::I64.bytes());
        arrays[index].is_written |= inst.is_store();
        *group = Some(index as u8);
    }
    let mut tests = Vec::new();
    for (index, a) in arrays.iter().enumerate() {
        for b in arrays[..index].iter().filter(|b| a.is_written || b.is_written) {
            tests.push((a.first.plus(&b.first, u32::MAX)?, a.reach + b.reach + window));
        }
    }
    if !(1..=MAX_OVERLAP_TESTS).contains(&tests.len()) {
        return None;
    }
    let mut condition = code.constant(Type::I32, 1);
    for (mut distance, least) in tests {
        distance.constant = distance.constant.wrapping_add(least);
        let shifted = code.sum(&distance);
        let is_far = code.with_constant(GtU, shifted, (2 * least).into());
        condition = code.alu(And, &[condition, is_far]);
    }
    Some(Test { insts: code.insts, condition, groups, is_whole: false })
}
