//! The summary of one run.

use crate::point::resource_name;
use crate::results::machine_rows;
use crate::table::{BOLD, grouped, percent};
use crate::{Ending, Program, Run, Target};
use std::fmt::Write;

pub fn of_run(program: &Program, machine: &str, target: &Target, run: &Run, ideal: bool) -> String {
    let mut text = format!("{BOLD}{} on {machine}{BOLD:#}", program.name());
    if target.profile_guided {
        text += if program.spec().train.is_some() {
            ", profile-guided by other input"
        } else {
            ", profile-guided"
        };
    }
    if let Some(part) = run.counted_part(program.spec()) {
        let _ = write!(text, ", {part} only");
    }
    let _ = match &run.ending {
        Ending::Finished { status: 0, .. } | Ending::WindowEnded => writeln!(text),
        Ending::Finished { .. } => writeln!(text, ": {}", run.ending),
        _ => writeln!(text, ": the counts so far"),
    };

    let rows = count_rows(run, target);
    let width = rows.iter().map(|(_, count, _)| grouped(*count).len()).max().unwrap_or(0);
    for (name, count, note) in rows {
        let line = format!("  {name:<14}{:>width$}  {note}", grouped(count));
        let _ = writeln!(text, "{}", line.trim_end());
    }
    for (heading, rates) in machine_rows(&run.totals.counts, &target.machine, ideal) {
        let rates = rates
            .iter()
            .filter(|rate| rate.applies)
            .map(|rate| format!("{} {}", rate.name, percent(rate.part, rate.whole)));
        let rates: Vec<_> = rates.collect();
        if !rates.is_empty() {
            let _ = writeln!(text, "  {heading:<14}{}", rates.join(", "));
        }
    }
    text
}

fn count_rows(run: &Run, target: &Target) -> Vec<(&'static str, u64, String)> {
    let (totals, counts) = (&run.totals, &run.totals.counts);
    let if_any = |count, what: &str| {
        if count > 0 { format!("{} {what}", grouped(count)) } else { String::new() }
    };
    // A bound covers only the blocks that were left, which after a stop may be few.
    let is_whole =
        run.profile.unfinished() * 100 <= counts.instructions || run.backtrace.frames.is_empty();
    let bound = totals.limited_by.filter(|_| is_whole).map(|resource| {
        format!(
            "bound for these regions {}, set mostly by {}",
            grouped(totals.bound),
            resource_name(resource)
        )
    });
    let per_cycle = counts.operations as f64 / counts.cycles.max(1) as f64;
    let (host, opaque) = (grouped(counts.host_calls), grouped(counts.opaque_calls));
    let (ideal, issued) = match target.machine.is_dynamic() {
        true => (String::new(), "cycles in which something commits".into()),
        false => (format!("ideal {}", grouped(counts.instructions)), bound.unwrap_or_default()),
    };
    let mut rows = vec![
        ("cycles", counts.cycles, ideal),
        ("instructions", counts.instructions, issued),
        ("operations", counts.operations, format!("{per_cycle:.2} per cycle")),
        ("spills", counts.spills, if_any(counts.frame_spills, "to frame memory")),
        ("fills", counts.fills, if_any(counts.frame_fills, "from frame memory")),
        match target.machine.registers {
            Some(_) => ("moves", counts.moves, String::new()),
            None => ("rescues", counts.rescues, if_any(counts.rescued_values, "values moved")),
        },
        ("branch values", counts.branch_values, "moved as arguments of taken branches".into()),
        ("calls", counts.calls, format!("{host} host and {opaque} opaque, which take no cycles")),
        ("code bytes", totals.code_bytes, String::new()),
    ];
    rows.retain(|row| row.0 != "branch values" || !target.machine.is_dynamic());
    if let Some(oracle) = totals.oracle {
        let factor = counts.cycles as f64 / oracle.max(1) as f64;
        rows.insert(1, ("oracle", oracle, format!("the run takes {factor:.2} times as many")));
    }
    rows
}
