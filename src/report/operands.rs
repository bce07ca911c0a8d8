//! Finds the variants that set a belt against registers on equal terms.

use crate::study::OPERANDS_KEY;
use crate::{Machine, Results, Target};
use beltsim_machine::config::Allocator;
use serde::Serialize;
use std::collections::{BTreeMap, HashMap};

/// Variants that differ only in where their operands live.
#[derive(Serialize)]
pub struct Family {
    name: String,
    variants: Vec<usize>,
    /// For the belt and for each allocator, the variant with each number of operands.
    kinds: BTreeMap<String, BTreeMap<usize, usize>>,
}

/// The families that have registers, and something to compare them with.
pub fn families(results: &Results) -> Vec<Family> {
    let mut families = Vec::new();
    if !results.has_registers() {
        return families;
    }
    let mut known = HashMap::new();
    for (index, variant) in results
        .variants
        .iter()
        .enumerate()
        .filter(|(_, variant)| !variant.target.machine.is_dynamic())
    {
        let machine = &variant.target.machine;
        let allocator = Allocator::default();
        let rest = Machine { belt: None, registers: None, allocator, ..machine.clone() };
        let rest = Target { machine: rest, ..variant.target.clone() };
        let family = *known.entry(rest).or_insert_with(|| {
            families.push(Family {
                name: name(results, index),
                variants: Vec::new(),
                kinds: BTreeMap::new(),
            });
            families.len() - 1
        });
        let kind = match machine.registers {
            Some(_) => format!("registers, {}", machine.allocator),
            None => BELT.into(),
        };
        families[family].variants.push(index);
        families[family].kinds.entry(kind).or_default().entry(machine.operands()).or_insert(index);
    }
    families.retain(|Family { kinds, .. }| {
        kinds.keys().any(|kind| kind != BELT)
            && kinds.values().map(BTreeMap::len).sum::<usize>() > 1
    });
    families
}

const BELT: &str = "belt";

/// The variant's label without the axes that the family spans.
fn name(results: &Results, variant: usize) -> String {
    let variant = &results.variants[variant];
    let spanned = ["belt", "registers", "allocator", OPERANDS_KEY];
    let axes = results.axes.iter().zip(&variant.values);
    let others = axes.filter(|(axis, _)| !spanned.contains(&&*axis.key));
    others
        .fold(variant.machine.clone(), |name, (axis, value)| format!("{name} {}={value}", axis.key))
}
