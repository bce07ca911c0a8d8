//! Where each value is defined, and how often it is used.

use crate::ssa::{BlockId, Function, Inst, Value};
use beltsim_machine::ops::{Action, Constant};
use cranelift_entity::SecondaryMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Definition {
    Param { block: BlockId, index: u32 },
    Inst { block: BlockId, index: u32 },
}

impl Definition {
    pub fn block(self) -> BlockId {
        match self {
            Definition::Param { block, .. } | Definition::Inst { block, .. } => block,
        }
    }
}

pub struct Definitions(SecondaryMap<Value, Option<Definition>>);

impl Definitions {
    pub fn of(function: &Function) -> Definitions {
        let mut places = function.value_table();
        for (block, contents) in function.blocks.iter() {
            for (&param, index) in contents.params.iter().zip(0..) {
                places[param] = Some(Definition::Param { block, index });
            }
            for (inst, index) in contents.insts.iter().zip(0..) {
                for &result in &inst.results {
                    places[result] = Some(Definition::Inst { block, index });
                }
            }
        }
        Definitions(places)
    }

    /// `None` for a value that nothing defines.
    pub fn get(&self, value: Value) -> Option<Definition> {
        self.0[value]
    }

    /// The instruction that defines the value, unless it is a parameter.
    pub fn inst<'f>(&self, function: &'f Function, value: Value) -> Option<&'f Inst> {
        match self.0[value]? {
            Definition::Inst { block, index } => {
                Some(&function.blocks[block].insts[index as usize])
            }
            Definition::Param { .. } => None,
        }
    }

    pub fn constant(&self, function: &Function, value: Value) -> Option<Constant> {
        match self.inst(function, value)?.action {
            Action::Constant(constant) => Some(constant),
            _ => None,
        }
    }
}

/// How many operands and edge arguments name each value, in all blocks.
pub fn use_counts(function: &Function) -> SecondaryMap<Value, u32> {
    let mut counts = function.value_table();
    for block in function.blocks.values() {
        block.uses().for_each(|value| counts[value] += 1);
    }
    counts
}
