//! Results for people: the tables that `compare` prints.

use super::{Figure, Means, Results, Unit};
use crate::table::{Table, grouped, markdown_text};
use crate::{Counts, Machine, Totals};
use beltsim_machine::ops::Slot;
use strum::IntoEnumIterator;

#[derive(Clone, Copy)]
pub enum Style {
    Text,
    Markdown,
}

/// A share of something, for one run.
pub struct Rate {
    pub name: String,
    pub part: u64,
    pub whole: u64,
    /// Whether such a run on such a machine can have any.
    pub applies: bool,
}

/// How a run used its machine, under headings. Every run has the same rows.
pub fn machine_rows(
    counts: &Counts,
    machine: &Machine,
    ideal: bool,
) -> Vec<(&'static str, Vec<Rate>)> {
    let is_dynamic = machine.is_dynamic();
    let rate_if =
        |applies, name: &str, part, whole| Rate { name: name.into(), part, whole, applies };
    let slots = Slot::iter().map(|slot| {
        // A dynamic core's units work on while nothing commits.
        let offered = u64::from(machine.slots.count(slot))
            * if is_dynamic { counts.cycles } else { counts.instructions };
        rate_if(
            !machine.ignores(&format!("slots.{slot}")),
            &slot.to_string(),
            counts.slots.of(slot),
            offered,
        )
    });
    let stalls = counts.stalls.by_cause().map(|(cause, cycles)| {
        let applies = match cause {
            "operands" | "units" => is_dynamic,
            "spiller" => !ideal && !is_dynamic,
            _ => !ideal,
        };
        rate_if(applies, cause, cycles, counts.cycles)
    });
    let rate = |name, part, whole| rate_if(!ideal, name, part, whole);
    let Counts { caches, predictor, .. } = counts;
    let misses = vec![
        rate("data", caches.data_misses, caches.data_accesses),
        rate("code", caches.code_misses, caches.code_accesses),
        rate("L2", caches.l2_misses, caches.l2_accesses),
        rate("predictor", predictor.mispredictions, predictor.predictions),
    ];
    vec![("slot use", slots.collect()), ("stalled", stalls.into()), ("misses", misses)]
}

impl Results {
    pub(crate) fn tables(&self, style: Style) -> String {
        let means = self.means();
        let cycles = if self.ideal { "ideal cycles" } else { "cycles" };
        let mut tables = vec![
            self.by_program(cycles, |totals| Some(totals.counts.cycles)),
            self.by_program("spills", |totals| Some(totals.counts.spills)),
            self.by_program("rescues", |totals| Some(totals.counts.rescues)),
        ];
        if self
            .points
            .iter()
            .any(|point| point.outcome.totals.is_some_and(|totals| totals.oracle.is_some()))
        {
            tables.insert(1, self.by_program("oracle", |totals| totals.oracle));
        }
        if self.has_registers() {
            tables.push(self.by_program("moves", |totals| Some(totals.counts.moves)));
        }
        if !means.variants.is_empty() {
            tables.push(self.summary(&means));
        }
        let notes = self.conclusions().lines();
        let parts: Vec<_> = match style {
            Style::Text => {
                let notes = (!notes.is_empty()).then(|| notes.join("\n") + "\n");
                tables.iter().map(Table::text).chain(notes).collect()
            }
            Style::Markdown => {
                let notes = notes.iter().map(|note| markdown_text(note) + "\n");
                tables.iter().map(Table::markdown).chain(notes).collect()
            }
        };
        parts.join("\n")
    }

    pub(crate) fn has_registers(&self) -> bool {
        self.variants.iter().any(|variant| variant.target.machine.registers.is_some())
    }

    fn table(&self, title: &str) -> Table {
        let labels = (0..self.variants.len()).map(|variant| self.label(variant));
        Table::new([title.to_owned()].into_iter().chain(labels), 1)
    }

    fn by_program(&self, title: &str, count: impl Fn(&Totals) -> Option<u64>) -> Table {
        let mut table = self.table(title);
        for (index, program) in self.programs.iter().enumerate() {
            let cells = self.row(index).iter().map(|point| match point.outcome.succeeded() {
                Some(totals) => count(totals).map_or("-".into(), grouped),
                None => "failed".into(),
            });
            table.row([program.name.clone()].into_iter().chain(cells));
        }
        table
    }

    fn summary(&self, means: &Means) -> Table {
        let columns: Vec<_> = means.variants.iter().map(|&v| self.summary_of(means, v)).collect();
        let mut table = self.table("means");
        for (row, (name, _)) in columns[0].iter().enumerate() {
            let cell = |variant| match means.variants.binary_search(&variant) {
                Ok(column) => columns[column][row].1.clone(),
                Err(_) => "-".into(),
            };
            if columns.iter().any(|column| column[row].1 != "-") {
                table.row([name.clone()].into_iter().chain((0..self.variants.len()).map(cell)));
            }
        }
        table
    }

    fn summary_of(&self, means: &Means, variant: usize) -> Vec<(String, String)> {
        let first = means.variants[0];
        let (own, base) = (means.figures(variant), means.figures(first));
        let relative = |title: &str, name: &str| {
            let index = own.iter().position(|figure| figure.name == name).expect("it is a figure");
            let name = format!("{title} / {} (geomean)", self.label(first));
            Figure { name, unit: Unit::Ratio, value: own[index].value / base[index].value }
        };
        let relatives = [relative("cycles", "cycles"), relative("code size", "code bytes")];
        let shown = own.iter().filter(|Figure { name, unit, .. }| {
            let unwanted =
                name.starts_with("fills") || name.starts_with("moves") && !self.has_registers();
            !matches!(unit, Unit::Count | Unit::Events) && !unwanted
        });
        let cell = |&Figure { unit, value, .. }: &Figure| match unit {
            _ if !value.is_finite() => "-".into(),
            Unit::Share => format!("{:.1}%", 100.0 * value),
            _ => format!("{value:.3}"),
        };
        relatives.iter().chain(shown).map(|figure| (figure.name.clone(), cell(figure))).collect()
    }
}
