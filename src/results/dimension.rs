//! The grid of a study's variants.

use super::Results;
use crate::Machine;
use crate::study::OPERANDS_KEY;
use beltsim_machine::config::Direction;
use serde::Serialize;

/// An axis, or the list of machines.
#[derive(Serialize)]
pub struct Dimension {
    pub key: String,
    pub values: Vec<String>,
    /// How far apart the variants of two neighbouring values are.
    pub stride: usize,
    /// Indices into `values`, sorted by size if all are numbers.
    pub order: Vec<usize>,
    /// Which way lies more hardware, if the values are amounts of it.
    #[serde(skip)]
    pub direction: Option<Direction>,
}

impl Dimension {
    pub fn new(key: String, values: Vec<String>, stride: usize) -> Dimension {
        let numbers: Option<Vec<i64>> = values.iter().map(|value| value.parse().ok()).collect();
        let mut order: Vec<_> = (0..values.len()).collect();
        order.sort_by_key(|&index| numbers.as_ref().map(|numbers| numbers[index]));
        let field = if key == OPERANDS_KEY { "belt" } else { &key };
        let direction = numbers.and(Machine::more_hardware(field));
        Dimension { key, values, stride, order, direction }
    }
}

impl Results {
    /// The machines, and then each axis.
    pub(crate) fn dimensions(&self) -> Vec<Dimension> {
        let per_machine = self.axes.iter().map(|axis| axis.values.len()).product();
        let machines = self.variants.iter().step_by(per_machine).map(|v| v.machine.clone());
        let axes = self.axes.iter().map(|axis| (axis.key.clone(), axis.values.clone()));
        let mut stride = self.variants.len();
        let dimension = |(key, values): (String, Vec<String>)| {
            stride /= values.len();
            Dimension::new(key, values, stride)
        };
        [("machine".into(), machines.collect())].into_iter().chain(axes).map(dimension).collect()
    }
}
