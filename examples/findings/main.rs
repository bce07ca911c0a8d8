//! Runs the studies in `docs/findings/`, and rewrites `docs/findings.md` and its plots from them.
//!
//! `cargo run --release --example findings` does both. With `-- --redraw` it starts from the
//! figures of the last run, which is enough after an edit to the plots or to `page.md.jinja`.

mod charts;
mod operands;
mod page;
mod plot;
mod presets;
#[cfg(test)]
mod tests;
mod transformations;

use anyhow::{Result, bail, ensure};
use beltsim::{Results, Study};
use serde::{Deserialize, Serialize};
use std::fs;
use std::path::{Path, PathBuf};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const FIGURES: &str = "docs/findings/figures.json";
const PAGE: &str = "docs/findings.md";

/// All that the page and the plots know.
#[derive(Serialize, Deserialize)]
struct Figures {
    widths: Vec<operands::Width>,
    transformations: transformations::Worth,
    presets: Vec<presets::Preset>,
}

/// The program on which a change has its largest effect.
#[derive(Serialize, Deserialize)]
struct Extreme {
    program: String,
    /// As a share of its cycles before the change.
    extra: f64,
}

fn main() -> Result<()> {
    match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [] => {
            let figures = Figures::measure(|name| run(name, &study(name)?))?;
            fs::write(path(FIGURES), serde_json::to_string_pretty(&figures)? + "\n")?;
        }
        [option] if option == "--redraw" => {}
        _ => bail!("the only option is --redraw"),
    }
    let figures = Figures::saved()?;
    for (name, svg) in charts::all(&figures)? {
        fs::write(path(&format!("docs/findings/{name}.svg")), svg)?;
    }
    let page = page::render(&figures)?;
    fs::write(path(PAGE), &page)?;
    ensure!(
        !page.contains(page::REFUTED),
        "{PAGE} marks sentences with `{}`; reword them in {}, and run this again with --redraw",
        page::REFUTED,
        page::TEMPLATE
    );
    eprintln!("wrote {PAGE}");
    Ok(())
}

fn path(in_repository: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(in_repository)
}

fn study(name: &str) -> Result<Study> {
    Study::read(&path(&format!("docs/findings/{name}.ron")))
}

/// Every point must succeed, so that every mean covers the same programs.
fn run(name: &str, study: &Study) -> Result<Results> {
    eprintln!("running {name}.ron");
    let results = study.run()?;
    if let Some(point) = results.failures().next() {
        bail!("{}: {}", results.name_of(point), point.outcome.describe());
    }
    Ok(results)
}

/// For a study with one axis: the variants of each machine.
fn by_machine(results: &Results) -> Vec<Vec<usize>> {
    let variants: Vec<_> = (0..results.variants.len()).collect();
    variants.chunks(results.axes[0].values.len()).map(Vec::from).collect()
}

impl Figures {
    fn measure(results: impl Fn(&str) -> Result<Results>) -> Result<Figures> {
        Ok(Figures {
            widths: operands::widths(&results("operands")?)?,
            transformations: transformations::worth(&results("transformations")?)?,
            presets: presets::all(&results("presets")?)?,
        })
    }

    fn saved() -> Result<Figures> {
        Ok(serde_json::from_str(&fs::read_to_string(path(FIGURES))?)?)
    }
}

impl Extreme {
    /// The program that loses the most in going from one variant to another.
    fn between(results: &Results, from: usize, to: usize) -> Extreme {
        let means = results.means();
        let pairs = means.programs.iter().zip(means.totals(from).zip(means.totals(to)));
        let all = pairs.map(|(&program, (from, to))| Extreme {
            program: results.programs[program].name.clone(),
            extra: to.counts.cycles as f64 / from.counts.cycles as f64 - 1.0,
        });
        all.max_by(|a, b| a.extra.total_cmp(&b.extra)).expect("a study has programs")
    }
}
