//! Values that stand for other values.

use super::{Function, Value};
use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;

/// Replacements that are decided first and made later. They may form chains, but no cycle.
#[derive(Default)]
pub struct Replacements {
    next: SecondaryMap<Value, PackedOption<Value>>,
    any: bool,
}

impl Replacements {
    pub fn insert(&mut self, old: Value, new: Value) {
        self.next[old] = new.into();
        self.any = true;
    }

    /// What stands for the value in the end.
    pub fn resolve(&mut self, mut value: Value) -> Value {
        while let Some(next) = self.next[value].expand() {
            let Some(after) = self.next[next].expand() else { return next };
            self.next[value] = after.into();
            value = after;
        }
        value
    }

    /// Rewrites every use in the function. Says whether there was anything to replace.
    pub fn apply(mut self, function: &mut Function) -> bool {
        if self.any {
            for block in function.blocks.values_mut() {
                block.replace_uses(|value| self.resolve(value));
            }
        }
        self.any
    }
}
