//! Whether two accesses to memory can touch the same byte.
//!
//! Only what WebAssembly guarantees is used: any pointer may point anywhere.

use super::{Definition, Definitions, PossibleBits, Sum, Sums, reverse_postorder};
use crate::ssa::{BlockId, Function, Inst, Stream, Value};
use beltsim_machine::ops::{Access, Action, Address};

pub struct Aliases<'a> {
    function: &'a Function,
    pub definitions: Definitions,
    pub sums: Sums,
    pub bits: PossibleBits,
}

impl<'a> Aliases<'a> {
    pub fn of(function: &'a Function) -> Aliases<'a> {
        let order = reverse_postorder(function);
        let (sums, bits) = (Sums::of(function, &order), PossibleBits::of(function, &order));
        Aliases { function, definitions: Definitions::of(function), sums, bits }
    }

    /// For two loads or stores on a path that takes no backward edge.
    pub fn may_overlap(&self, a: &Inst, b: &Inst) -> bool {
        !self.are_always_apart(a, b)
            && !were_tested(a, b)
            && self.distance(a, b).is_none_or(|gap| touches(a, b, gap))
    }

    /// For two loads or stores of a loop whose blocks run in the order of `body`: the fewest iterations, from
    /// 1 up to `limit`, after which `later` may touch what `earlier` did.
    pub fn iterations_until_overlap(
        &self,
        body: &[BlockId],
        earlier: &Inst,
        later: &Inst,
        limit: u32,
    ) -> Option<u32> {
        if self.are_apart_throughout(earlier, later) {
            return None;
        } else if were_tested(earlier, later) {
            return Some(Stream::WINDOW).filter(|&window| window <= limit);
        }
        let stride = self.address(later).and_then(|address| self.stride(body, &address));
        let Some((gap, stride)) = self.distance(earlier, later).zip(stride) else { return Some(1) };
        (1..=limit).find(|&n| touches(earlier, later, gap.wrapping_add(stride.wrapping_mul(n))))
    }

    pub fn address(&self, inst: &Inst) -> Option<Sum> {
        self.sums.address(parts(inst).1, &inst.args)
    }

    /// Whether `b` starts where `a` does, and so is in bounds if `a` is and they are as wide.
    /// Being equal modulo 2^32 is not enough: a greater offset might carry `b` past that.
    pub fn is_same_address(&self, a: &Inst, b: &Inst) -> bool {
        self.distance(a, b) == Some(0)
            && (parts(b).1.offset <= parts(a).1.offset
                || self.bits.address_range(parts(b).1, &b.args).1 <= u32::MAX.into())
    }

    /// How far after `a` the access `b` starts, modulo 2^32, if that is a constant.
    pub fn distance(&self, a: &Inst, b: &Inst) -> Option<u32> {
        self.address(b)?.distance_from(&self.address(a)?)
    }

    /// What each iteration of such a loop adds to the sum.
    pub fn stride(&self, body: &[BlockId], sum: &Sum) -> Option<u32> {
        sum.terms().try_fold(0u32, |stride, (value, factor)| {
            Some(stride.wrapping_add(self.step(body, value)?.wrapping_mul(factor)))
        })
    }

    /// What each iteration adds to an invariant or to a parameter of its header.
    pub fn step(&self, body: &[BlockId], value: Value) -> Option<u32> {
        match self.definitions.get(value)? {
            outside if !body.contains(&outside.block()) => Some(0),
            Definition::Inst { .. } => None,
            Definition::Param { index, .. } => {
                let edges = self.function.blocks[*body.last()?].exit.edges().iter();
                let mut back = edges.filter(|edge| edge.target == body[0]);
                let next = self.sums.get(back.next()?.args[index as usize]);
                next.distance_from(&self.sums.get(value)).filter(|_| back.next().is_none())
            }
        }
    }

    /// For two accesses of one loop: whether they are apart in any two of its iterations.
    pub fn are_apart_throughout(&self, a: &Inst, b: &Inst) -> bool {
        self.are_always_apart(a, b) || were_tested(a, b) && a.is_in_bounds()
    }

    /// Whether they are apart whatever their operands are.
    pub fn are_always_apart(&self, a: &Inst, b: &Inst) -> bool {
        let [a, b] = [a, b].map(|inst| {
            let (access, address) = parts(inst);
            let (lowest, highest) = self.bits.address_range(address, &inst.args);
            lowest..highest + access.width as u64
        });
        a.end <= b.start || b.end <= a.start
    }
}

pub fn parts(inst: &Inst) -> (Access, Address) {
    match inst.action {
        Action::Load { access, address, .. } | Action::Store { access, address } => {
            (access, address)
        }
        _ => unreachable!("{:?} is no access", inst.action),
    }
}

fn were_tested(a: &Inst, b: &Inst) -> bool {
    a.stream.zip(b.stream).is_some_and(|(a, b)| a.test == b.test && a.group != b.group)
}

fn touches(a: &Inst, b: &Inst, gap: u32) -> bool {
    gap < parts(a).0.width.bytes() || gap.wrapping_neg() < parts(b).0.width.bytes()
}
