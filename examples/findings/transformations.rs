//! What `transformations.ron` shows: what each machine loses without each transformation.

use crate::{Extreme, by_machine};
use anyhow::{Result, ensure};
use beltsim::{Results, Totals};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Worth {
    pub machines: Vec<String>,
    /// Without any of them.
    pub all: Removal,
    /// The one that is missed most comes first.
    pub each: Vec<Removal>,
}

#[derive(Serialize, Deserialize)]
pub struct Removal {
    pub name: String,
    /// One for each machine.
    pub losses: Vec<Loss>,
}

/// Each is what is added, as a share of the figure with every transformation.
#[derive(Serialize, Deserialize)]
pub struct Loss {
    pub cycles: f64,
    pub instructions: f64,
    pub code_bytes: f64,
    pub worst: Extreme,
}

pub fn worth(results: &Results) -> Result<Worth> {
    let (means, machines, names) = (results.means(), by_machine(results), &results.axes[0].values);
    ensure!(names.starts_with(&["none".into(), "all".into()]), "the axis starts with none and all");
    let loss = |with: usize, without: usize| {
        let added = |count: fn(&Totals) -> u64| {
            means.geometric(without, count) / means.geometric(with, count) - 1.0
        };
        Loss {
            cycles: added(|totals| totals.counts.cycles),
            instructions: added(|totals| totals.counts.instructions),
            code_bytes: added(|totals| totals.code_bytes),
            worst: Extreme::between(results, with, without),
        }
    };
    let removal = |index: usize| Removal {
        name: names[index].clone(),
        losses: machines.iter().map(|variants| loss(variants[0], variants[index])).collect(),
    };
    let mut each: Vec<_> = (2..names.len()).map(removal).collect();
    let total = |removal: &Removal| removal.losses.iter().map(|loss| loss.cycles).sum::<f64>();
    each.sort_by(|a, b| total(b).total_cmp(&total(a)));
    let name = |variants: &Vec<usize>| results.variants[variants[0]].machine.clone();
    Ok(Worth { machines: machines.iter().map(name).collect(), all: removal(1), each })
}
