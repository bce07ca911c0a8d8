//! The test that all that a loop or a nest can access is in bounds, and that its arrays are apart.

use super::Test;
use super::extents::{Extent, Extents, Guard, Nest};
use crate::analysis::{Sum, parts};
use crate::opt::emit::Emitter;
use crate::opt::tuning::{MAX_NEST_TESTS, MAX_OVERLAP_TESTS, NEIGHBOURING_BYTES};
use crate::ssa::{Inst, Value};
use beltsim_machine::module::PAGE_BYTES;
use beltsim_machine::ops::{Action, Opcode::*, Type};

/// Accesses that lie close together, and run under the same condition.
struct Piece {
    address: Sum,
    /// From `address`: the lowest that one is before its offset is added, the first byte, and the end.
    reach: [i64; 3],
    guard: Option<Guard>,
    is_written: bool,
    extent: Extent,
    group: u8,
}

/// `None` if some address cannot be bounded, or the tests would be too many.
pub fn test(nest: Nest, code: Emitter) -> Option<Test> {
    let (mut extents, mut pieces, mut groups) = (Extents::new(nest, code), Vec::new(), Vec::new());
    for &block in nest.loops.blocks(nest.id) {
        for inst in &nest.function.blocks[block].insts {
            if inst.is_call() {
                return None;
            }
            groups.push(if inst.is_access() {
                Some(add(&mut pieces, inst, nest.guard(block), nest, &mut extents)?)
            } else {
                None
            });
        }
    }
    let all = (0..pieces.len()).flat_map(|a| (0..a).map(move |b| (a, b)));
    let pairs: Vec<_> = all
        .filter(|&(a, b)| {
            pieces[a].group != pieces[b].group && (pieces[a].is_written || pieces[b].is_written)
        })
        .collect();
    let most = if nest.loops[nest.id].height > 0 { MAX_NEST_TESTS } else { MAX_OVERLAP_TESTS };
    if !(1..=most).contains(&pairs.len()) {
        return None;
    }

    let (mut conditions, mut code) = (extents.conditions(), extents.code);
    let pages = code.emit(Action::MemorySize, &[], Type::I32);
    let pages = code.alu(WidenU, &[pages]);
    let memory = code.times(pages, PAGE_BYTES);
    let ranges: Vec<_> = pieces.iter().map(|piece| piece.emit_range(&mut code)).collect();
    conditions.extend(ranges.iter().map(|&[_, end]| code.alu(LeU, &[end, memory])));
    for (a, b) in pairs {
        let orders = [(a, b), (b, a)]
            .map(|(first, second)| code.alu(LeU, &[ranges[first][1], ranges[second][0]]));
        conditions.push(code.alu(Or, &orders));
    }
    let condition = conditions.into_iter().reduce(|a, b| code.alu(And, &[a, b]))?;
    Some(Test { insts: code.insts, condition, groups, is_whole: true })
}

/// Gives the access's group.
fn add(
    pieces: &mut Vec<Piece>,
    inst: &Inst,
    guard: Option<Guard>,
    nest: Nest,
    extents: &mut Extents,
) -> Option<u8> {
    let (address, (access, written)) = (nest.aliases.address(inst)?, parts(inst));
    let is_near = |distance: Option<u32>| {
        distance.filter(|distance| distance.cast_signed().unsigned_abs() <= NEIGHBOURING_BYTES)
    };
    let reach = |first: i64| {
        [first - i64::from(written.offset), first, first + i64::from(access.width.bytes())]
    };
    if let Some((piece, distance)) =
        pieces.iter_mut().filter(|piece| piece.guard == guard).find_map(|piece| {
            is_near(address.distance_from(&piece.address)).map(|distance| (piece, distance))
        })
    {
        let ([lowest, first, end], own) = (piece.reach, reach(distance.cast_signed().into()));
        piece.reach = [lowest.min(own[0]), first.min(own[1]), end.max(own[2])];
        piece.is_written |= inst.is_store();
        return Some(piece.group);
    }
    let extent = extents.of_sum(&address)?;
    // No test can tell more than a constant distance does. And over a whole nest, what starts from
    // one pointer is one array, which only a test at each inner loop could split.
    let is_same_array = |piece: &&Piece| {
        let distance = extent
            .base
            .distance_from(&piece.extent.base)
            .filter(|_| nest.loops[nest.id].height > 0);
        let is_constant = extent.base.terms().next().is_none();
        let is_known =
            address.distance_from(&piece.address).is_some() && nest.loops[nest.id].height == 0;
        is_known || if is_constant { is_near(distance).is_some() } else { distance.is_some() }
    };
    let new = u8::try_from(pieces.len()).ok()?;
    let group = pieces.iter().find(is_same_array).map_or(new, |piece| piece.group);
    pieces.push(Piece {
        address,
        reach: reach(0),
        guard,
        is_written: inst.is_store(),
        extent,
        group,
    });
    Some(group)
}

impl Piece {
    /// Its first byte and its end, in 64 bits. If an address wraps around, the end is past 2^32.
    fn emit_range(&self, code: &mut Emitter) -> [Value; 2] {
        let ([lowest, first, end], Extent { mut base, span, .. }) = (self.reach, self.extent);
        base.constant = base.constant.wrapping_add(lowest as u32);
        let base = code.sum(&base);
        let base = code.alu(WidenU, &[base]);
        let [first, end] =
            [first, end].map(|reach| code.with_constant(Add, base, (reach - lowest) as u64));
        let end = span.map_or(end, |span| code.alu(Add, &[end, span]));
        [first, self.guard.map_or(end, |guard| guard.or_zero(code, end))]
    }
}
