//! The plots of the page.

use crate::Figures;
use crate::operands::{Step, Store, Width};
use crate::plot::{self, Bars, Lines};
use crate::presets::{Amounts, Preset};
use anyhow::{Context, Result, ensure};

/// Fewer operands cost so much that they would flatten the rest of a curve.
const CLOSE_UP: usize = 8;

/// Each part's key in the figures, and its name in a legend.
type Parts = &'static [(&'static str, &'static str)];

const CYCLES: Parts = &[
    ("dependences", "bound: dependences"),
    ("flow", "bound: flow slots"),
    ("exu", "bound: exu slots"),
    ("other", "bound: other slots"),
    ("excess", "above the bound"),
    ("mispredict", "stall: mispredict"),
    ("load", "stall: load"),
    ("fetch", "stall: fetch"),
    ("store", "stall: store"),
    ("spiller", "stall: spiller"),
];
const REASONS: Parts = &[
    ("join", "join"),
    ("saturated", "saturated"),
    ("long_lived", "long-lived"),
    ("convention", "convention"),
];

/// Each file's stem, and its SVG.
pub fn all(figures: &Figures) -> Result<Vec<(&'static str, String)>> {
    let Figures { widths, presets, .. } = figures;
    let silver = presets.iter().find(|preset| preset.name == "silver").context("no silver")?;
    Ok(vec![
        ("belt-length", belt_length(widths)?),
        ("registers", registers(widths)?),
        ("rule", rule(widths)?),
        ("spills", spills(presets)?),
        ("transformations", transformations(figures)?),
        ("cycles", cycles(presets)?),
        ("programs", programs(silver)?),
    ])
}

fn by_width(widths: &[Width], panels: &[Lines]) -> Result<String> {
    let names = widths.iter().map(|width| format!("{}, {} slots", width.name, width.slots));
    plot::lines(&names.collect::<Vec<_>>(), panels)
}

fn panel(
    title: &str,
    x: &'static str,
    widths: &[Width],
    line: impl Fn(&Width) -> Vec<(f64, f64)>,
) -> Lines {
    Lines { title: title.into(), x, lines: widths.iter().map(line).collect() }
}

fn extra(store: &Store, per: f64) -> Vec<(f64, f64)> {
    let steps = store.steps.range(CLOSE_UP..);
    steps.map(|(&size, step)| (size as f64 / per, 100.0 * step.extra)).collect()
}

fn belt_length(widths: &[Width]) -> Result<String> {
    let whole = panel("Cycles, in millions", "belt length", widths, |width| {
        width.belt.steps.iter().map(|(&size, step)| (size as f64, step.cycles / 1e6)).collect()
    });
    let title = "Cycles over the fewest of that width, in %";
    by_width(widths, &[whole, panel(title, "belt length", widths, |width| extra(&width.belt, 1.0))])
}

fn registers(widths: &[Width]) -> Result<String> {
    let gap = |title, figure: fn(&Step) -> f64| {
        panel(title, "belt positions, or registers", widths, |Width { belt, registers, .. }| {
            let pairs = belt.steps.iter().zip(registers.steps.values());
            let gap = |belt, registers| 100.0 * (figure(belt) / figure(registers) - 1.0);
            pairs.map(|((&size, belt), registers)| (size as f64, gap(belt, registers))).collect()
        })
    };
    let cycles = gap("The belt's cycles over the registers', in %", |step| step.cycles);
    let code = gap("The belt's code size over the registers', in %", |step| step.code_bytes);
    by_width(widths, &[cycles, code])
}

fn rule(widths: &[Width]) -> Result<String> {
    let title = "Cycles over the fewest of that width, in %";
    let per_slot =
        panel(title, "registers per slot", widths, |w| extra(&w.registers, w.slots.into()));
    let per_busy = panel("The same points", "registers per busy slot", widths, |w| {
        extra(&w.registers, w.busy)
    });
    by_width(widths, &[per_slot, per_busy])
}

fn legend(parts: Parts) -> Vec<&'static str> {
    parts.iter().map(|part| part.1).collect()
}

fn bar(parts: Parts, amounts: &Amounts, scale: f64) -> Result<Vec<f64>> {
    for key in amounts.keys() {
        ensure!(parts.iter().any(|part| part.0 == key), "the legend has no entry for `{key}`");
    }
    Ok(parts.iter().map(|part| scale * amounts.get(part.0).unwrap_or(&0.0)).collect())
}

fn names(presets: &[Preset]) -> Vec<&str> {
    presets.iter().map(|preset| &*preset.name).collect()
}

fn spills(presets: &[Preset]) -> Result<String> {
    let panel = |what: &str, amounts: fn(&Preset) -> &Amounts| {
        let bars = presets.iter().map(|preset| bar(REASONS, amounts(preset), 1.0));
        let title = format!("{what} per 1000 operations");
        anyhow::Ok(Bars { title, bars: bars.collect::<Result<_>>()? })
    };
    let panels = [panel("Spills", |p| &p.mean.spills)?, panel("Rescues", |p| &p.mean.rescues)?];
    plot::bars(&legend(REASONS), &names(presets), &panels)
}

fn transformations(Figures { transformations, .. }: &Figures) -> Result<String> {
    let each = &transformations.each;
    let panel = |(index, machine): (usize, &String)| Bars {
        title: format!("More cycles on {machine}, in %"),
        bars: each.iter().map(|removal| vec![100.0 * removal.losses[index].cycles]).collect(),
    };
    let panels: Vec<_> = transformations.machines.iter().enumerate().map(panel).collect();
    let rows: Vec<_> = each.iter().map(|removal| &removal.name).collect();
    plot::bars(&legend(&[]), &rows, &panels)
}

fn cycles(presets: &[Preset]) -> Result<String> {
    let bars = presets.iter().map(|preset| bar(CYCLES, &preset.mean.cycles, preset.cycles / 1e6));
    let panel = Bars { title: "Cycles, in millions".into(), bars: bars.collect::<Result<_>>()? };
    plot::bars(&legend(CYCLES), &names(presets), &[panel])
}

fn programs(preset: &Preset) -> Result<String> {
    let rows = preset.programs.iter().map(|(name, shares)| Ok((name, bar(CYCLES, shares, 100.0)?)));
    let mut rows = rows.collect::<Result<Vec<_>>>()?;
    rows.sort_by(|a, b| b.1[0].total_cmp(&a.1[0]));
    let (names, bars): (Vec<_>, _) = rows.into_iter().unzip();
    let title = format!("Share of the cycles on {}, in %", preset.name);
    plot::bars(&legend(CYCLES), &names, &[Bars { title, bars }])
}
