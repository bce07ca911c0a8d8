//! Folding sums and shifts into the addresses of loads and stores.

use crate::analysis::{Cfg, Definitions, Loops, use_counts};
use crate::backend::tuning::MOST_SHARERS;
use crate::ssa::{BlockId, Function, Inst, Value, Values};
use beltsim_machine::ops::{Action, Address, Base, Opcode};
use cranelift_entity::SecondaryMap;

pub fn fold(function: &mut Function) {
    let cfg = Cfg::of(function);
    let mut addressed = function.value_table::<u32>();
    let insts = function.blocks.values().flat_map(|block| &block.insts);
    insts.filter_map(plain_address).for_each(|(pointer, _)| addressed[pointer] += 1);
    let folder = Folder {
        function,
        definitions: Definitions::of(function),
        loops: Loops::of(&cfg),
        uses: use_counts(function),
        addressed,
    };
    let mut folded = Vec::new();
    for &id in cfg.order() {
        for (index, inst) in function.blocks[id].insts.iter().enumerate() {
            let parts = plain_address(inst).and_then(|(pointer, _)| folder.split(pointer, id));
            folded.extend(parts.map(|parts| (id, index, parts)));
        }
    }
    for (id, index, (base, shift, operands)) in folded {
        let inst = &mut function.blocks[id].insts[index];
        if let Action::Load { address, .. } | Action::Store { address, .. } = &mut inst.action {
            (address.base, address.shift) = (base, shift);
            inst.args = operands.into_iter().chain(inst.args[1..].iter().copied()).collect();
        }
    }
}

fn plain_address(inst: &Inst) -> Option<(Value, Address)> {
    match inst.action {
        Action::Load { address, .. } | Action::Store { address, .. } => {
            (address == Address::plain(address.offset)).then(|| (inst.args[0], address))
        }
        _ => None,
    }
}

struct Folder<'a> {
    function: &'a Function,
    definitions: Definitions,
    loops: Loops,
    uses: SecondaryMap<Value, u32>,
    /// How many of each value's uses are as an address.
    addressed: SecondaryMap<Value, u32>,
}

impl Folder<'_> {
    /// The base, the shift and the operands that give this pointer.
    fn split(&self, pointer: Value, at: BlockId) -> Option<(Base, Option<u8>, Values)> {
        if let Some(constant) = self.constant(pointer) {
            return Some((Base::Constant(constant), None, Values::new()));
        }
        let indexed = |base, (index, shift), operand: Option<Value>| {
            Some((base, Some(shift), operand.into_iter().chain([index]).collect()))
        };
        if let Some(scaled) = self.scaled(pointer, at) {
            return indexed(Base::Constant(0), scaled, None);
        }
        if let Some([a, b]) = self.operands(pointer, Opcode::Sub) {
            let base = Base::Constant(self.constant(b)?.wrapping_neg());
            return indexed(base, self.scaled(a, at).unwrap_or((a, 0)), None);
        }
        let [a, b] = self.operands(pointer, Opcode::Add)?;
        let only_addresses = self.uses[pointer] == self.addressed[pointer];
        let is_local = self.definitions.get(pointer)?.block() == at;
        for (constant, other) in [(a, b), (b, a)] {
            if let Some(constant) = self.constant(constant) {
                let scaled = self.scaled(other, at).unwrap_or((other, 0));
                return indexed(Base::Constant(constant), scaled, None)
                    .filter(|_| only_addresses || is_local);
            }
        }
        let is_cheaper = only_addresses && self.uses[pointer] <= MOST_SHARERS;
        if !(is_local || is_cheaper && self.is_in_same_loop(pointer, at)) {
            return None;
        }
        match (self.scaled(a, at), self.scaled(b, at)) {
            (Some(scaled), None) => indexed(Base::Operand, scaled, Some(b)),
            (_, scaled) => indexed(Base::Operand, scaled.unwrap_or((b, 0)), Some(a)),
        }
    }

    fn scaled(&self, value: Value, at: BlockId) -> Option<(Value, u8)> {
        let [index, count] = self.operands(value, Opcode::Shl)?;
        let shift = u8::try_from(self.constant(count)?).ok()?;
        (shift <= Address::MAX_SHIFT && self.is_in_same_loop(value, at)).then_some((index, shift))
    }

    fn is_in_same_loop(&self, value: Value, at: BlockId) -> bool {
        let defined = self.definitions.get(value).map(|definition| definition.block());
        defined.is_some_and(|block| self.loops.innermost(block) == self.loops.innermost(at))
    }

    fn operands(&self, value: Value, opcode: Opcode) -> Option<[Value; 2]> {
        let inst = self.definitions.inst(self.function, value)?;
        let matches = matches!(inst.action, Action::Alu { alu, .. } if alu.opcode == opcode);
        inst.args[..].try_into().ok().filter(|_| matches)
    }

    fn constant(&self, value: Value) -> Option<u32> {
        self.definitions.constant(self.function, value).map(|constant| constant.bits as u32)
    }
}
