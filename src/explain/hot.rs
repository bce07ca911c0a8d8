//! The functions, loops, lines and blocks that take the cycles, within a budget for the page.

use super::Context;
use super::attribution::by_line;
use super::breakdown::{Cause, causes};
use super::grid::Grid;
use super::loops::{Loop, loops};
use super::operands::OperandUse;
use super::source::Line;
use crate::oracle::OracleCycles;
use crate::{Counts, page};
use beltsim_machine::conasm::{Code, Label, size};
use beltsim_machine::module::FunctionId;
use beltsim_simulator::{FunctionProfile, Profile};
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;

const MAX_FUNCTIONS: usize = 200;
/// Only these have their loops, lines and blocks shown.
const MAX_DETAILED: usize = 40;
const MAX_LOOPS: usize = 40;
const MAX_LINES: usize = 40;
const HOTTEST_LINES: usize = 5;
/// Of JSON, for all the grids of one machine.
const GRID_BYTES: usize = 1_000_000;

type Lines<'a> = BTreeMap<Option<Line<'a>>, Counts>;

#[derive(Serialize)]
pub struct Hot {
    /// The hottest first, in these four lists.
    pub functions: Vec<Function>,
    pub loops: Vec<Loop>,
    /// Of the whole program. The last stands for all the cycles that the others leave.
    pub lines: Vec<SourceLine>,
    pub reasons: Vec<Cause>,
    /// The functions that ran but are not listed.
    pub unlisted: usize,
    pub operands: OperandUse,
}

#[derive(Serialize)]
pub struct Function {
    pub id: u32,
    pub name: String,
    pub entries: u64,
    #[serde(flatten)]
    pub counts: Counts,
    pub bound: u64,
    pub oracle: Option<u64>,
    pub code_bytes: u64,
    /// Its hottest lines in the order of the source, and then the rest of its cycles.
    pub lines: Vec<SourceLine>,
    /// Its hottest blocks, the hottest first.
    blocks: Vec<Grid>,
}

#[derive(Serialize)]
pub struct SourceLine {
    pub place: String,
    pub text: Option<String>,
    pub cycles: u64,
    stalls: u64,
}

impl Context<'_> {
    pub fn body(&self, function: FunctionId) -> &Code {
        self.code.module().bodies[function].code().expect("only code runs")
    }

    pub fn hot(&self, profile: &Profile, oracle: Option<&OracleCycles>) -> Hot {
        let mut ranked: Vec<_> = profile.functions.iter().collect();
        ranked.sort_by_key(|function| Reverse(function.counts.cycles));
        let mut functions: Vec<_> = ranked
            .iter()
            .take(MAX_FUNCTIONS)
            .map(|function| self.summary(function, oracle))
            .collect();
        let detailed = &ranked[..ranked.len().min(MAX_DETAILED)];
        let mut all_lines = Lines::new();
        for (rank, profile) in ranked.iter().enumerate() {
            let own =
                by_line(self.body(profile.function), profile, self.code.machine(), &self.sources);
            own.iter().for_each(|(&line, &counts)| *all_lines.entry(line).or_default() += counts);
            if rank < MAX_DETAILED {
                functions[rank].lines =
                    self.lines(own, MAX_LINES, |lines| lines.sort_by_key(|&(line, _)| line));
            }
        }
        let lines = self.lines(all_lines, HOTTEST_LINES, |_| {});
        self.add_grids(&mut functions, detailed);

        let of = |profile: &&FunctionProfile| {
            loops(self.body(profile.function), profile, self.code.machine(), &self.sources)
        };
        let mut loops: Vec<_> = detailed.iter().flat_map(of).collect();
        loops.sort_by_key(|found| Reverse(found.cycles));
        loops.truncate(MAX_LOOPS);
        let (unlisted, operands) = (ranked.len() - functions.len(), self.operand_use(profile));
        Hot { functions, loops, lines, reasons: causes(self.code, profile), unlisted, operands }
    }

    fn summary(&self, profile: &FunctionProfile, oracle: Option<&OracleCycles>) -> Function {
        Function {
            id: profile.function.as_u32(),
            name: self.names.functions[profile.function].name.clone(),
            entries: profile.entries(),
            counts: profile.counts,
            oracle: oracle.map(|oracle| oracle.of(profile.function)),
            bound: match profile.bound() {
                0 => 0,
                bound => bound + profile.unfinished(),
            },
            code_bytes: size::function_bytes(self.body(profile.function), self.code.machine()),
            lines: Vec::new(),
            blocks: Vec::new(),
        }
    }

    /// The hottest lines, and rows for what they leave, so that the shares add up.
    fn lines(
        &self,
        mut all: Lines,
        most: usize,
        arrange: impl Fn(&mut [(Line, Counts)]),
    ) -> Vec<SourceLine> {
        let least = all.values().map(|counts| counts.cycles).sum::<u64>().div_ceil(1000);
        let unplaced = all.remove(&None).unwrap_or_default();
        let mut lines: Vec<_> =
            all.into_iter().filter_map(|(line, counts)| Some((line?, counts))).collect();
        if lines.is_empty() {
            return Vec::new();
        }
        lines.sort_by_key(|(_, counts)| Reverse(counts.cycles));
        let shown = lines.iter().take(most).filter(|(_, counts)| counts.cycles >= least).count();
        let colder: Counts = lines.drain(shown..).map(|(_, counts)| counts).sum();
        arrange(&mut lines);
        let row = |place, text, counts: Counts| SourceLine {
            place,
            text,
            cycles: counts.cycles,
            stalls: counts.stalls.total(),
        };
        let rest = [("other lines", colder), ("no line", unplaced)]
            .into_iter()
            .filter(|(_, counts)| counts.cycles > 0);
        let lines = lines
            .into_iter()
            .map(|(line, counts)| row(line.short(), self.sources.text(line), counts));
        lines.chain(rest.map(|(place, counts)| row(place.into(), None, counts))).collect()
    }

    /// The hottest blocks of all these functions, until the budget is spent.
    fn add_grids(&self, functions: &mut [Function], profiles: &[&FunctionProfile]) {
        let mut blocks = Vec::<(u64, usize, Label)>::new();
        for (rank, profile) in profiles.iter().enumerate() {
            let ran = profile.blocks.iter().filter(|(_, block)| block.has_run());
            blocks.extend(ran.map(|(label, block)| (block.total().cycles, rank, label)));
        }
        blocks.sort_by_key(|&(cycles, ..)| Reverse(cycles));
        let (mut resolved, mut spent) = (BTreeMap::new(), 0);
        for (_, rank, label) in blocks {
            let (profile, id) = (profiles[rank], profiles[rank].function);
            let resolved = resolved.entry(id).or_insert_with(|| self.code.resolve(id));
            let block = &self.body(id).blocks[label];
            let grid = self.grid(label, block, &resolved.blocks[label], &profile.blocks[label]);
            spent += page::bytes(&grid);
            if spent > GRID_BYTES {
                break;
            }
            functions[rank].blocks.push(grid);
        }
    }

    fn operand_use(&self, profile: &Profile) -> OperandUse {
        let mut operands = OperandUse::default();
        for function in &profile.functions {
            let (code, resolved) =
                (self.body(function.function), self.code.resolve(function.function));
            for (label, block) in function.blocks.iter().filter(|(_, block)| block.has_run()) {
                operands.add(&code.blocks[label], &resolved.blocks[label], block);
            }
        }
        operands
    }
}
