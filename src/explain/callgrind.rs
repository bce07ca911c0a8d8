//! A run's profile in Callgrind's format, for `callgrind_annotate` and KCachegrind.

use super::attribution::by_line;
use super::names::{demangled, readable};
use super::source::Sources;
use crate::{Counts, Program};
use beltsim_machine::conasm::Verified;
use beltsim_simulator::Profile;
use std::collections::HashMap;
use std::io::{self, Write};

const UNKNOWN_FILE: &str = "???";

fn events(counts: &Counts) -> impl Iterator<Item = (String, u64)> {
    let own = [
        ("Cycles", counts.cycles),
        ("Instructions", counts.instructions),
        ("Operations", counts.operations),
        ("Spills", counts.spills),
        ("Fills", counts.fills),
        ("Rescues", counts.rescues),
        ("Moves", counts.moves),
    ];
    let stalls = counts.stalls.by_cause().map(|(cause, cycles)| (format!("Stall_{cause}"), cycles));
    own.map(|(name, count)| (name.to_owned(), count)).into_iter().chain(stalls)
}

fn costs(counts: &Counts) -> String {
    events(counts).map(|(_, count)| format!(" {count}")).collect()
}

/// Costs are those of each function without its callees; there is no call graph.
pub fn write_callgrind(
    out: &mut dyn Write,
    program: &Program,
    code: &Verified,
    profile: &Profile,
) -> io::Result<()> {
    let (sources, names) = (Sources::new(program), demangled(&code.module().interface));
    let total = profile.total();
    let event_names: Vec<_> = events(&total).map(|(name, _)| name).collect();
    writeln!(out, "# callgrind format\nversion: 1\ncreator: beltsim {}", crate::VERSION)?;
    writeln!(out, "cmd: {}\npositions: line", readable(program.name()))?;
    writeln!(out, "events: {}", event_names.join(" "))?;

    // With a number in front, no name can be mistaken for one.
    let mut files = HashMap::new();
    let mut numbered = |file: &str| {
        let next = files.len() + 1;
        let number = *files.entry(file.to_owned()).or_insert(next);
        let name = if number == next { file.replace(char::is_control, " ") } else { String::new() };
        format!("({number}) {name}").trim_end().to_owned()
    };
    for (number, function) in (1..).zip(&profile.functions) {
        let body = code.module().bodies[function.function].code().expect("it ran");
        let lines = by_line(body, function, code.machine(), &sources);
        let hottest =
            lines.iter().filter_map(|(line, counts)| Some((counts.cycles, (*line)?))).max();
        let home = hottest.map_or(UNKNOWN_FILE, |(_, line)| line.file);
        let name = &names.functions[function.function].name;
        writeln!(out, "\nfl={}\nfn=({number}) {name}", numbered(home))?;
        let mut current = home;
        for (line, counts) in
            lines.iter().filter(|(_, counts)| counts.cycles + counts.operations > 0)
        {
            let (file, line) = line.map_or((home, 0), |line| (line.file, line.number));
            if std::mem::replace(&mut current, file) != file {
                writeln!(out, "fi={}", numbered(file))?;
            }
            writeln!(out, "{line}{}", costs(counts))?;
        }
    }
    writeln!(out, "\ntotals:{}", costs(&total))
}
