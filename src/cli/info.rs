//! The commands that run nothing: `machine`, `list` and `completions`.

use super::args::require_standing;
use super::guard::{self, Outputs};
use super::terminal::{emit_text, print};
use super::{Cli, Exit};
use crate::study::{DISABLE_KEY, OPERANDS_KEY, PROFILE_KEY};
use crate::table::{BOLD, Table};
use crate::{Machine, MachineSpec, Setting, Target, all_workloads};
use anyhow::{Result, ensure};
use beltsim_specializer::Transform;
use clap::CommandFactory;
use std::path::PathBuf;
use strum::IntoEnumIterator;

/// Print a machine as a file that you can edit and name with -m
#[derive(clap::Args)]
#[command(after_help = "Example:\n  beltsim machine gold --set belt=24 -o mine.ron")]
pub struct MachineCommand {
    /// A preset or a RON file
    #[arg(default_value = "silver")]
    machine: MachineSpec,
    /// Change a field
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<Setting>,
    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

/// Print a script that completes beltsim's commands and options in a shell
#[derive(clap::Args)]
#[command(after_help = "Example:\n  source <(beltsim completions bash)")]
pub struct Completions {
    shell: clap_complete::Shell,
}

impl MachineCommand {
    pub fn run(self) -> Result<Exit> {
        let machines = std::slice::from_ref(&self.machine);
        Outputs::of_kind(&self.output, guard::MACHINE)?.spare_machines(machines)?;
        require_standing(&self.set, machines, &[])?;
        let Target { machine, options, profile_guided } = self.machine.target(&self.set)?;
        ensure!(
            options == Default::default() && !profile_guided,
            "a machine file holds no options of the specializer"
        );
        machine.validate()?;
        emit_text(self.output.as_deref(), &machine.to_ron())?;
        Ok(Exit::Success)
    }
}

impl Completions {
    pub fn run(self) -> Result<Exit> {
        // Into memory first, since the generator panics if it cannot write.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "beltsim", &mut script);
        emit_text(None, &String::from_utf8(script)?)?;
        Ok(Exit::Success)
    }
}

pub fn list() -> Result<Exit> {
    let mut programs = Table::new(["workload", "groups", "what it is"], 3);
    for workload in all_workloads() {
        programs.row([workload.name.clone(), workload.groups()[..2].join(", "), workload.about]);
    }

    let mut presets = Table::new(
        ["preset", "operands", "reader", "exu", "flow", "pick", "writer", "width", "window"],
        2,
    );
    for (name, machine) in Machine::preset_names().filter_map(|n| Some((n, Machine::preset(n)?))) {
        let store = if machine.belt.is_some() { "belt positions" } else { "registers" };
        let slots = beltsim_machine::ops::Slot::iter().map(|slot| {
            (!machine.ignores(&format!("slots.{slot}"))).then(|| machine.slots.count(slot))
        });
        let slots = slots
            .chain([machine.width, machine.window])
            .map(|count| count.map_or("-".into(), |count| count.to_string()));
        presets
            .row([name.into(), format!("{} {store}", machine.operands())].into_iter().chain(slots));
    }

    let lines = |names: Vec<String>| {
        names.chunks(4).map(|names| format!("  {}\n", names.join(", "))).collect::<String>()
    };
    print(format!(
        "{}\n{}\n{BOLD}Fields of a machine{BOLD:#}\n{}  {OPERANDS_KEY} (belt or registers, \
         whichever it has)\n\n{BOLD}Transformations{BOLD:#}, each on or off\n{}  {PROFILE_KEY}\n  \
         {DISABLE_KEY} (none, all, or one of the transformations)\n",
        programs.text(),
        presets.text(),
        lines(Machine::keys()),
        lines(Transform::iter().map(|transform| transform.to_string()).collect()),
    ))?;
    Ok(Exit::Success)
}
