//! The short explanation for a terminal.

use super::losses::Loss;
use super::names::clipped;
use super::operands::OperandUse;
use super::{Explanation, Side};
use crate::table::{BOLD, Table, grouped, percent};

const ROWS: usize = 5;
const NAME_CHARACTERS: usize = 48;

impl Explanation {
    pub fn text(&self) -> String {
        let notes = self.comparison.iter().chain(&self.notes).map(|note| format!("{note}\n"));
        let sides = self.sides.iter().map(|side| side.text(&self.program));
        notes.chain(sides).collect::<Vec<_>>().join("\n")
    }
}

impl Side {
    fn text(&self, program: &str) -> String {
        let Side { machine, verdict, .. } = self;
        let heading = format!("{BOLD}{program} on {machine}. {}{BOLD:#}", verdict.headline);
        let tables = [
            self.parts_table(),
            self.loss_table(),
            self.what_if_table(),
            self.function_table(),
            self.loop_table(),
            self.line_table(),
            self.reason_table(),
        ];
        let mut parts = vec![format!("{heading}\n{}\n", verdict.sentences.join("\n"))];
        for (title, lines) in
            [("The calls at the stop", &self.backtrace), ("Its last output", &self.last_output)]
        {
            parts.extend(
                (!lines.is_empty()).then(|| format!("{title}:\n  {}\n", lines.join("\n  "))),
            );
        }
        parts.extend(tables.iter().filter(|table| !table.is_empty()).map(Table::text));
        parts.push(operand_text(&self.hot.operands));
        parts.join("\n")
    }

    fn share(&self, cycles: u64) -> String {
        percent(cycles, self.totals.counts.cycles)
    }

    fn copies(&self) -> &'static str {
        if self.has_belt { "rescues" } else { "moves" }
    }

    fn parts_table(&self) -> Table {
        let mut table = Table::new(["where the cycles go", "cycles", "share"], 1);
        for part in &self.parts {
            table.row([part.name.clone(), grouped(part.cycles), self.share(part.cycles)]);
        }
        table
    }

    fn loss_table(&self) -> Table {
        let mut table =
            Table::new(["lost against the oracle", "mostly to", "cycles", "oracle", "lost"], 2);
        for Loss { region, reason, .. } in self.losses.iter().take(ROWS) {
            let place = region.place.as_deref().unwrap_or("outside loops");
            let words = [
                format!("{}, {place}", clipped(&region.function, NAME_CHARACTERS)),
                reason.clone(),
            ];
            table.row(words.into_iter().chain([
                grouped(region.cycles),
                grouped(region.oracle),
                self.share(region.lost()),
            ]));
        }
        table
    }

    fn what_if_table(&self) -> Table {
        let mut table = Table::new(
            ["what if it had", "setting", "instructions", "stalls", "cycles", "saves"],
            2,
        );
        for what_if in &self.what_ifs {
            let counts = [what_if.instructions, what_if.stalls, what_if.cycles].map(grouped);
            let words = [what_if.change.clone(), what_if.setting.clone()];
            table.row(words.into_iter().chain(counts).chain([what_if.saving.clone()]));
        }
        table
    }

    fn function_table(&self) -> Table {
        let mut table =
            Table::new(["function", "share", "cycles", "stalls", "spills", self.copies()], 1);
        for function in self.hot.functions.iter().take(ROWS) {
            let counts = &function.counts;
            let numbers = [
                counts.cycles,
                counts.stalls.total(),
                counts.spills,
                counts.rescues + counts.moves,
            ];
            let text = [clipped(&function.name, NAME_CHARACTERS), self.share(counts.cycles)];
            table.row(text.into_iter().chain(numbers.map(grouped)));
        }
        table
    }

    fn loop_table(&self) -> Table {
        let mut table = Table::new(["loop", "share", "schedule"], 3);
        for found in self.hot.loops.iter().take(ROWS) {
            let function = self.hot.functions.iter().find(|function| function.id == found.function);
            let name = clipped(&function.expect("it is a hot one").name, NAME_CHARACTERS);
            let place = found.place.clone().unwrap_or(format!("${}", found.header));
            table.row([
                format!("{name}, {place}"),
                self.share(found.cycles),
                found.schedule.clone(),
            ]);
        }
        table
    }

    fn line_table(&self) -> Table {
        let mut table = Table::new(["line", "share", ""], 3);
        for line in &self.hot.lines {
            let text = clipped(line.text.as_deref().unwrap_or_default().trim(), 72);
            table.row([line.place.clone(), self.share(line.cycles), text]);
        }
        table
    }

    fn reason_table(&self) -> Table {
        let mut table = Table::new(["reason", "spills", self.copies()], 1);
        for cause in &self.hot.reasons {
            table.row([
                cause.reason.into(),
                grouped(cause.spills),
                grouped(cause.rescues + cause.moves),
            ]);
        }
        table
    }
}

fn operand_text(operands: &OperandUse) -> String {
    let values = operands.reads.iter().sum::<u64>() + operands.kept;
    let mut text = format!(
        "At most {} values are live at once, and {} are read just once.\n",
        operands.pressure.len().saturating_sub(1),
        percent(operands.reads[1], values),
    );
    if let Some(furthest) = operands.distances.len().checked_sub(1) {
        let near =
            percent(operands.distances.iter().take(4).sum(), operands.distances.iter().sum());
        text += &format!(
            "{near} of operands are read from b0 to b3, and the furthest from b{furthest}.\n"
        );
    }
    text
}
