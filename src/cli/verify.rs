//! `beltsim verify`.

use super::Exit;
use super::args::PointArgs;
use super::guard::Outputs;
use super::terminal::{emit_text, print};
use crate::results::SCHEMA;
use crate::table::{Table, grouped};
use crate::{Counts, SourceError};
use anyhow::Result;
use beltsim_machine::conasm::{Code, Verified, size};
use serde::Serialize;
use serde_json::json;

/// Check conAsm against a machine without running it, and print its static counts
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  beltsim verify by-hand.conasm -m tin
  beltsim verify by-hand.conasm -m tin --set belt=13 --json")]
pub struct Verify {
    /// Print the counts, or the diagnostics, as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    point: PointArgs,
}

/// What the code holds, with every operation counted once.
#[derive(Serialize)]
struct Static {
    instructions: u64,
    operations: u64,
    spills: u64,
    fills: u64,
    rescues: u64,
    moves: u64,
    code_bytes: u64,
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    #[serde(flatten)]
    counts: Static,
}

#[derive(Serialize)]
struct Legal<'a> {
    schema: u32,
    legal: bool,
    diagnostics: [(); 0],
    #[serde(flatten)]
    total: Static,
    functions: Vec<Function<'a>>,
}

impl Verify {
    pub fn run(self) -> Result<Exit> {
        let (program, target) = self.point.load_without_run(&Outputs::new(None)?)?;
        let verified = match program.specialize(&target) {
            Ok(verified) => verified,
            Err(error) if self.json => {
                let SourceError { file, diagnostic, .. } = error.downcast()?;
                let mut diagnostic = json!(diagnostic);
                diagnostic["file"] = file.into();
                print_json(
                    &json!({"schema": SCHEMA, "legal": false, "diagnostics": [diagnostic]}),
                )?;
                return Ok(Exit::BadInput);
            }
            Err(error) => return Err(error),
        };
        let module = verified.module();
        let functions = module.code().map(|(id, code)| Function {
            name: &module.interface.functions[id].name,
            counts: Static::of(&verified, [code]),
        });
        let total = Static::of(&verified, module.code().map(|(_, code)| code));
        let legal = Legal {
            schema: SCHEMA,
            legal: true,
            diagnostics: [],
            total,
            functions: functions.collect(),
        };
        if self.json {
            print_json(&legal)?;
        } else {
            let (program, machine) = (program.name(), self.point.machine_name());
            print(format!("{program} is legal on {machine}\n\n{}", legal.table().text()))?;
        }
        Ok(Exit::Success)
    }
}

fn print_json(value: &impl Serialize) -> Result<()> {
    emit_text(None, &(serde_json::to_string_pretty(value)? + "\n"))
}

impl Static {
    fn of<'a>(verified: &Verified, functions: impl IntoIterator<Item = &'a Code>) -> Static {
        let (mut counts, mut code_bytes) = (Counts::default(), 0);
        for code in functions {
            code_bytes += size::function_bytes(code, verified.machine());
            for instruction in code.blocks.values().flat_map(|block| &block.instructions) {
                counts.instructions += 1;
                instruction
                    .operations
                    .iter()
                    .for_each(|operation| counts.add_operation(operation, 1));
            }
        }
        let Counts { instructions, operations, spills, fills, rescues, moves, .. } = counts;
        Static { instructions, operations, spills, fills, rescues, moves, code_bytes }
    }
}

impl Legal<'_> {
    fn table(&self) -> Table {
        let header = [
            "function",
            "instructions",
            "operations",
            "spills",
            "fills",
            "rescues",
            "moves",
            "bytes",
        ];
        let mut table = Table::new(header, 1);
        let functions = self.functions.iter().map(|function| (function.name, &function.counts));
        for (name, counts) in functions.chain([("total", &self.total)]) {
            let Static { instructions, operations, spills, fills, rescues, moves, code_bytes } =
                *counts;
            let counts = [instructions, operations, spills, fills, rescues, moves, code_bytes];
            table.row([name.to_owned()].into_iter().chain(counts.map(grouped)));
        }
        table
    }
}
