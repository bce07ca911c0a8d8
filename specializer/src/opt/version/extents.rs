//! Code that bounds, in front of a nest of loops, the values that an address can take within it.
//!
//! # Method
//! A value's [`Extent`] is a base and a span: it is the base plus something from 0 to the span,
//! modulo 2^32. Sums add both, and a counter adds its step times its loop's trips to the span. Spans
//! have 64 bits, and never wrap. Whatever this relies on becomes a condition of the test, so a loop
//! that counts past its bound or has a negative variable stride fails that.
//!
//! # Example
//! In `for (j = 0; j != n; j++) p[j]`, with elements of 8 bytes, the address has the base `p` and the
//! span `8 * (n - 1)`, on the condition that `n - 1` is small.

use crate::analysis::{Aliases, Cfg, Definition, LoopId, Loops, Sum};
use crate::opt::counted::CountedLoop;
use crate::opt::emit::Emitter;
use crate::ssa::{BlockId, Exit, Function, Value};
use beltsim_machine::ops::{Opcode::*, Type};
use rustc_hash::FxHashMap;

/// Trips, variable strides and the values of bounded bits have at most so many bits.
const FACTOR_BITS: u32 = 24;
/// A chain of definitions is followed this far.
const MAX_DEPTH: u32 = 12;

#[derive(Clone, Copy)]
pub struct Nest<'a> {
    pub function: &'a Function,
    pub aliases: &'a Aliases<'a>,
    pub cfg: &'a Cfg,
    pub loops: &'a Loops,
    /// Its outermost loop.
    pub id: LoopId,
}

/// A value that the nest does not change, and that decides whether some of its blocks run at all. A
/// compiler that unrolls a loop leaves the last iterations behind one, and if those never run, their
/// addresses may lie past the array.
#[derive(Clone, Copy, PartialEq)]
pub struct Guard {
    condition: Value,
    runs_if_set: bool,
}

impl Guard {
    /// The value if the blocks run, and else zero.
    pub fn or_zero(self, code: &mut Emitter, value: Value) -> Value {
        let zero = code.constant(code.types[value], 0);
        code.pick(self.condition, if self.runs_if_set { [value, zero] } else { [zero, value] })
    }
}

#[derive(Clone, Copy)]
pub struct Extent {
    /// Of values that the test has.
    pub base: Sum,
    /// `None` is zero.
    pub span: Option<Value>,
    /// The span is less than two to this power.
    bits: u32,
}

pub struct Extents<'a, 'e> {
    nest: Nest<'a>,
    pub code: Emitter<'e>,
    /// What must hold, apart from `factors`.
    conditions: Vec<Value>,
    /// What must have at most [`FACTOR_BITS`].
    factors: Vec<Value>,
    known: FxHashMap<Value, Option<Extent>>,
    trips: FxHashMap<LoopId, Option<Value>>,
    depth: u32,
}

impl<'a> Nest<'a> {
    pub fn is_invariant(&self, value: Value) -> bool {
        self.aliases
            .definitions
            .get(value)
            .is_some_and(|definition| !self.loops.contains(self.id, definition.block()))
    }

    /// The nearest, if the block has any.
    pub fn guard(&self, block: BlockId) -> Option<Guard> {
        let (cfg, header) = (self.cfg, self.loops[self.id].header);
        let mut above = std::iter::successors(Some(block), |&block| cfg.idom(block))
            .take_while(|&block| block != header);
        above.find_map(|block| {
            let mut entries =
                cfg.incoming(block).iter().filter(|edge| !cfg.dominates(block, edge.from));
            let edge = entries.next().filter(|_| entries.next().is_none())?;
            let Exit::Branch { condition, .. } = self.function.blocks[edge.from].exit else {
                return None;
            };
            self.is_invariant(condition)
                .then_some(Guard { condition, runs_if_set: edge.index == 0 })
        })
    }

    fn counted(&self, id: LoopId) -> Option<CountedLoop<'a>> {
        let Nest { function, aliases, loops, cfg, .. } = *self;
        Some(CountedLoop {
            function,
            aliases,
            blocks: loops.blocks(id),
            back: loops.only_latch(id, cfg)?,
        })
    }
}

impl Extent {
    fn exactly(base: Sum) -> Extent {
        Extent { base, span: None, bits: 0 }
    }
}

impl<'a, 'e> Extents<'a, 'e> {
    pub fn new(nest: Nest<'a>, code: Emitter<'e>) -> Self {
        let (known, trips) = Default::default();
        Extents { nest, code, conditions: Vec::new(), factors: Vec::new(), known, trips, depth: 0 }
    }

    /// All that the extents so far rely on.
    pub fn conditions(&mut self) -> Vec<Value> {
        let all =
            std::mem::take(&mut self.factors).into_iter().reduce(|a, b| self.code.alu(Or, &[a, b]));
        let are_small = all.map(|all| self.code.with_constant(LtU, all, 1 << FACTOR_BITS));
        self.conditions.drain(..).chain(are_small).collect()
    }

    pub fn of_sum(&mut self, sum: &Sum) -> Option<Extent> {
        sum.terms().try_fold(
            Extent::exactly(Sum::of_constant(sum.constant)),
            |total, (value, factor)| {
                let term = self.of_value(value)?;
                let term = self.scaled(term, factor.cast_signed())?;
                self.added(total, term)
            },
        )
    }

    fn of_value(&mut self, value: Value) -> Option<Extent> {
        if self.nest.is_invariant(value) {
            return Some(Extent::exactly(Sum::of_value(value)));
        }
        if let Some(&known) = self.known.get(&value) {
            return known;
        }
        // A value that depends on itself is no counter.
        self.known.insert(value, None);
        self.depth += 1;
        let found = (self.depth <= MAX_DEPTH)
            .then(|| self.of_definition(value).or_else(|| self.of_bits(value)))
            .flatten();
        self.depth -= 1;
        self.known.insert(value, found);
        found
    }

    fn of_operand(&mut self, value: Value) -> Option<Extent> {
        self.of_sum(&self.nest.aliases.sums.get(value))
    }

    fn of_definition(&mut self, value: Value) -> Option<Extent> {
        let Nest { function, aliases, loops, .. } = self.nest;
        if let Definition::Param { block, index } = aliases.definitions.get(value)? {
            return match loops.headed_by(block) {
                Some(id) => self.of_counter(id, index as usize),
                None => self.of_join(block, index as usize),
            };
        }
        let (opcode @ (Add | Mul), a, b) = aliases.definitions.inst(function, value)?.binary()?
        else {
            return None;
        };
        let (a, b) = (self.of_operand(a)?, self.of_operand(b)?);
        match opcode {
            Add => self.added(a, b),
            _ if a.span.is_none() => self.multiplied(b, a.base),
            _ => self.multiplied(a, Some(b).filter(|b| b.span.is_none())?.base),
        }
    }

    fn of_bits(&mut self, value: Value) -> Option<Extent> {
        let most = Some(self.nest.aliases.bits.get(value).mask).filter(|&most| most < 1 << 16)?;
        Some(Extent {
            base: Sum::default(),
            span: Some(self.code.constant(Type::I64, most)),
            bits: FACTOR_BITS,
        })
    }

    fn start(&mut self, id: LoopId, index: usize) -> Option<Extent> {
        let Nest { function, loops, cfg, .. } = self.nest;
        if id == self.nest.id {
            return Some(Extent::exactly(Sum::of_value(
                function.blocks[loops[id].header].params[index],
            )));
        }
        let [entry] = loops.entries(id, cfg)[..] else { return None };
        self.of_operand(function[entry].args[index])
    }

    fn of_counter(&mut self, id: LoopId, index: usize) -> Option<Extent> {
        let step = self.nest.counted(id)?.step(index)?;
        let (step, start) =
            (self.of_sum(&step).filter(|step| step.span.is_none())?.base, self.start(id, index)?);
        let passes =
            Extent { base: Sum::default(), span: Some(self.trips(id)?), bits: FACTOR_BITS };
        let steps = self.multiplied(passes, step)?;
        self.added(start, steps)
    }

    /// How often the loop's edge back is taken at most, in 64 bits.
    fn trips(&mut self, id: LoopId) -> Option<Value> {
        if let Some(&known) = self.trips.get(&id) {
            return known;
        }
        let count = self
            .nest
            .counted(id)?
            .count()
            .filter(|count| count.bound.is_none_or(|bound| self.nest.is_invariant(bound)))?;
        let start = self.start(id, count.index).filter(|start| start.span.is_none())?;
        let (start, step) = (self.code.sum(&start.base), u64::from(count.step.unsigned_abs()));
        let left = count.emit_left(&mut self.code, start);
        let left = self
            .nest
            .guard(self.nest.loops[id].header)
            .map_or(left, |guard| guard.or_zero(&mut self.code, left));
        // A counter that does not meet its bound would wrap around. A rotation makes any rest huge.
        let trips = if step.is_power_of_two() && step.ilog2() <= u32::BITS - FACTOR_BITS {
            self.code.with_constant(Rotr, left, step.ilog2().into())
        } else {
            let trips = self.code.with_constant(DivU, left, step);
            let whole = self.code.times(trips, step);
            self.conditions.push(self.code.alu(Eq, &[whole, left]));
            trips
        };
        let trips = self.factor(trips);
        *self.trips.entry(id).or_insert(Some(trips))
    }

    /// The values that meet must have bases a constant apart.
    fn of_join(&mut self, block: BlockId, index: usize) -> Option<Extent> {
        let Nest { function, cfg, .. } = self.nest;
        let [a, b] = cfg.incoming(block)[..] else { return None };
        let (a, b) =
            (self.of_operand(function[a].args[index])?, self.of_operand(function[b].args[index])?);
        let distance = b.base.distance_from(&a.base)?.cast_signed();
        let (low, high) = if distance < 0 { (b, a) } else { (a, b) };
        let gap = Some(self.code.constant(Type::I64, distance.unsigned_abs().into()));
        let high = self.added(
            Extent { span: gap, bits: u32::BITS, ..low },
            Extent { base: Sum::default(), ..high },
        )?;
        let (Some(near), Some(far)) = (low.span, high.span) else { return Some(high) };
        let is_near_longer = self.code.alu(GtU, &[near, far]);
        Some(Extent {
            span: Some(self.code.pick(is_near_longer, [near, far])),
            bits: low.bits.max(high.bits),
            ..high
        })
    }

    fn factor(&mut self, value: Value) -> Value {
        self.factors.push(value);
        self.code.alu(WidenU, &[value])
    }

    fn added(&mut self, a: Extent, b: Extent) -> Option<Extent> {
        let base = a.base.plus(&b.base, 1).unwrap_or_else(|| {
            let parts = [a.base, b.base].map(|base| self.code.sum(&base));
            Sum::of_value(self.code.alu(Add, &parts))
        });
        let span = a.span.into_iter().chain(b.span).reduce(|a, b| self.code.alu(Add, &[a, b]));
        let bits = a.bits.max(b.bits) + u32::from(a.span.and(b.span).is_some());
        (bits < u64::BITS - 1).then_some(Extent { base, span, bits })
    }

    fn scaled(&mut self, extent: Extent, factor: i32) -> Option<Extent> {
        let base = Sum::default().plus(&extent.base, factor.cast_unsigned())?;
        let Some(span) = extent.span else { return Some(Extent::exactly(base)) };
        let size = u64::from(factor.unsigned_abs());
        let span = self.code.times(span, size);
        let scaled =
            Extent { base, span: Some(span), bits: extent.bits + size.next_power_of_two().ilog2() };
        // Going down, it starts at the far end.
        let shift = if factor < 0 {
            Sum::default().plus(&Sum::of_value(self.code.alu(Narrow, &[span])), u32::MAX)?
        } else {
            Sum::default()
        };
        self.added(scaled, Extent::exactly(shift))
    }

    fn multiplied(&mut self, extent: Extent, factor: Sum) -> Option<Extent> {
        if let Some(constant) = factor.distance_from(&Sum::default()) {
            return self.scaled(extent, constant.cast_signed());
        }
        let value = self.code.sum(&factor);
        let base = match extent.base.distance_from(&Sum::default()) {
            Some(constant) => Sum::default().plus(&factor, constant)?,
            None => {
                let base = self.code.sum(&extent.base);
                Sum::of_value(self.code.alu(Mul, &[base, value]))
            }
        };
        let span = extent.span.map(|span| {
            let factor = self.factor(value);
            self.code.alu(Mul, &[span, factor])
        });
        Some(Extent { base, span, bits: extent.bits + FACTOR_BITS })
            .filter(|extent| extent.bits < u64::BITS - 1)
    }
}
