//! Which bits of each value can ever be set. That also bounds the value from above.

use crate::ssa::{BlockId, Function, Inst, Value};
use crate::table::filled;
use beltsim_machine::module::{Memory, PAGE_BYTES};
use beltsim_machine::ops::{Action, Address, Alu, Base, Opcode::*, Type};
use cranelift_entity::SecondaryMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KnownBits {
    /// Every bit outside it is zero.
    pub mask: u64,
    /// Whether the value is a constant, and so is the mask.
    pub exact: bool,
}

impl KnownBits {
    const ANY: KnownBits = KnownBits { mask: u64::MAX, exact: false };

    pub fn exactly(mask: u64) -> KnownBits {
        KnownBits { mask, exact: true }
    }

    pub fn constant(self) -> Option<u64> {
        self.exact.then_some(self.mask)
    }

    /// The bits of a result, from those of the operands.
    pub fn of_alu(alu: Alu, a: KnownBits, b: KnownBits) -> KnownBits {
        let (x, y) = (alu.ty.truncate(a.mask), alu.ty.truncate(b.mask));
        let up_to = |limit: u64| u64::MAX.checked_shr(limit.leading_zeros()).unwrap_or(0);
        let mask = match alu.opcode {
            And => x & y,
            Or | Xor => x | y,
            Add => up_to(x.saturating_add(y)) & low_zeros((x | y).trailing_zeros()),
            Mul => up_to(x.saturating_mul(y)) & low_zeros(x.trailing_zeros() + y.trailing_zeros()),
            Shl | ShrU | ShrS | Rotl | Rotr if b.exact => alu.apply(x, y).unwrap_or(u64::MAX),
            Extend8 | Extend16 | Extend32 | Narrow | WidenS | WidenU => {
                alu.apply(x, 0).unwrap_or(u64::MAX)
            }
            DivU if b.exact => up_to(x / y.max(1)),
            ShrU | DivU => up_to(x),
            RemU => up_to(x.min(y.saturating_sub(1))),
            Clz | Ctz | Popcnt => 127,
            Eq | Ne | LtS | LtU | LeS | LeU | GtS | GtU | GeS | GeU => 1,
            FEq | FNe | FLt | FLe | FGt | FGe => 1,
            _ => u64::MAX,
        };
        KnownBits { mask: alu.result().truncate(mask), exact: false }
    }

    /// The bits of a value that is one or the other.
    pub fn either(self, other: KnownBits) -> KnownBits {
        KnownBits { mask: self.mask | other.mask, exact: false }
    }
}

fn low_zeros(count: u32) -> u64 {
    u64::MAX.checked_shl(count).unwrap_or(0)
}

const MAX_ROUNDS: usize = 10;

pub struct PossibleBits(SecondaryMap<Value, KnownBits>);

impl PossibleBits {
    /// `order` lists the reachable blocks in reverse postorder. The first sweep knows nothing of
    /// parameters; the second gives them what the first found for their arguments.
    pub fn of(function: &Function, order: &[BlockId]) -> PossibleBits {
        let mut bits = PossibleBits(filled(function.types.len(), KnownBits::ANY));
        let blocks = || order.iter().map(|&block| &function.blocks[block]);
        blocks().flat_map(|block| &block.insts).for_each(|inst| bits.learn(inst));
        let passed = bits.passed_to_params(function, order);
        let mut any_narrow = false;
        for block in blocks().skip(1) {
            for &param in &block.params {
                bits.0[param].mask = passed[param].unwrap_or(u64::MAX);
                any_narrow |= function.types[param].truncate(!bits.0[param].mask) != 0;
            }
            block.insts.iter().filter(|_| any_narrow).for_each(|inst| bits.learn(inst));
        }
        bits
    }

    /// Follows values that one parameter hands to another until nothing changes. If that takes
    /// too long, the result is empty.
    fn passed_to_params(
        &self,
        function: &Function,
        order: &[BlockId],
    ) -> SecondaryMap<Value, Option<u64>> {
        let mut passed = function.value_table::<Option<u64>>();
        let edges = order.iter().flat_map(|&block| function.blocks[block].exit.edges());
        let pairs =
            edges.flat_map(|edge| function.blocks[edge.target].params.iter().zip(&edge.args));
        let pairs: Vec<_> = pairs.collect();
        for _ in 0..MAX_ROUNDS {
            let mut changed = false;
            for &(&param, &arg) in &pairs {
                let mask = passed[param].unwrap_or(0) | passed[arg].unwrap_or(self.get(arg).mask);
                changed |= passed[param].replace(mask) != Some(mask);
            }
            if !changed {
                return passed;
            }
        }
        SecondaryMap::new()
    }

    pub fn get(&self, value: Value) -> KnownBits {
        self.0[value]
    }

    /// Works out the bits of an instruction's result from what is known of its operands.
    pub fn learn(&mut self, inst: &Inst) {
        let operand =
            |index: usize| inst.args.get(index).map_or(KnownBits::ANY, |&arg| self.get(arg));
        let [result] = inst.results[..] else { return };
        self.0[result] = match inst.action {
            Action::Constant(constant) => KnownBits::exactly(constant.bits),
            Action::Alu { alu, immediate, .. } => {
                let second =
                    immediate.map(|value| KnownBits::exactly(alu.ty.truncate(value as u64)));
                KnownBits::of_alu(alu, operand(0), second.unwrap_or(operand(1)))
            }
            Action::Load { access, .. } if !access.signed => {
                KnownBits { mask: u64::MAX >> (64 - 8 * access.width.bytes()), exact: false }
            }
            Action::Pick => operand(1).either(operand(2)),
            _ => KnownBits::ANY,
        };
    }

    /// The lowest and the highest address that these operands can give.
    pub fn address_range(&self, address: Address, operands: &[Value]) -> (u64, u64) {
        let base = match address.base {
            Base::Operand => self.get(operands[0]),
            Base::Constant(base) => KnownBits::exactly(base.into()),
        };
        let index = address.shift.map_or(0, |shift| {
            Type::I32.truncate(self.get(operands[address.operands() - 1]).mask << shift)
        });
        let highest = Type::I32.truncate(base.mask) + index;
        let may_wrap = highest > u32::MAX.into();
        let lowest = base.constant().filter(|_| !may_wrap).unwrap_or(0);
        (lowest + u64::from(address.offset), highest + u64::from(address.offset))
    }

    /// Whether a load or an arithmetic operation might fail. Memory never shrinks, so an address
    /// that is always inside its initial size is safe.
    pub fn may_fail(&self, inst: &Inst, memory: &Memory) -> bool {
        match inst.action {
            Action::Load { access, address, .. } => {
                let end = self.address_range(address, &inst.args).1 + access.width as u64;
                end > u64::from(memory.pages) * PAGE_BYTES
            }
            Action::Alu { alu, immediate, .. } if alu.opcode.can_fail() => {
                let divisor = inst.args.get(1).and_then(|&arg| self.get(arg).constant());
                let divisor = divisor.map(|bits| alu.ty.signed(bits)).or(immediate.map(i64::from));
                matches!(divisor, None | Some(0 | -1))
            }
            _ => false,
        }
    }
}
