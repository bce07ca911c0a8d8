//! Holds the page to its figures, and the figures to the product.

use super::*;
use beltsim::ProgramSpec;
use beltsim::specializer::Transform;
use strum::IntoEnumIterator;

/// How far the presets' cycles may move before the page must be written again.
const DRIFT: f64 = 0.02;
const AGAIN: &str = "run `cargo run --release --example findings`";

#[test]
fn the_page_is_what_its_figures_give_and_they_refute_none_of_it() -> Result<()> {
    let page = page::render(&Figures::saved()?)?;
    assert!(!page.contains(page::REFUTED));
    assert!(page.lines().eq(fs::read_to_string(path(PAGE))?.lines()), "{AGAIN}");
    Ok(())
}

#[test]
fn a_sentence_that_the_figures_refute_is_marked() -> Result<()> {
    let mut figures = Figures::saved()?;
    figures.presets[3].cycles = figures.presets[2].cycles / 2.0;
    assert!(page::render(&figures)?.contains(&format!("buys little: {}", page::REFUTED)));
    Ok(())
}

#[test]
fn the_cycles_on_the_page_are_still_the_products() -> Result<()> {
    let Figures { mut presets, .. } = Figures::saved()?;
    presets.retain(|preset| ["tin", "gold"].contains(&&*preset.name));
    let machines = vec!["tin".parse()?, "gold".parse()?];
    let results = run("presets", &Study { machines, vary: Vec::new(), ..study("presets")? })?;
    for (variant, preset) in presets.iter().enumerate() {
        let drift = results.means().cycles(variant) / preset.cycles - 1.0;
        assert!(drift.abs() <= DRIFT, "{} has moved by {drift}; {AGAIN}", preset.name);
    }
    Ok(())
}

#[test]
fn every_transformation_is_studied() -> Result<()> {
    let studied = study("transformations")?.vary.remove(0).values;
    Transform::iter().for_each(|one| assert!(studied.contains(&one.to_string()), "{one}"));
    Ok(())
}

/// It has 18 calls and a return, and 9 values are live at its peak.
#[test]
fn the_saturation_test_gives_the_figures_that_follow_from_its_shape() -> Result<()> {
    let figures = Figures::measure(|name| {
        run(name, &Study { programs: vec![ProgramSpec::new("saturation")], ..study(name)? })
    })?;
    let near = |found: f64, expected: f64| assert!((found - expected).abs() < 1e-9, "{found}");

    // One flow slot takes 19 cycles, and a belt of 32 holds all of the 26 results.
    let tin = &figures.widths[0];
    assert_eq!((&*tin.name, tin.slots), ("tin", 2));
    near(tin.belt.steps[&32].cycles, 19.0);
    near(tin.belt.steps[&32].copies, 0.0);
    near(tin.registers.steps[&32].extra, 0.0);
    near(tin.busy, 27.0 / 19.0);

    // The published schedule for silver has 12 instructions, and reassociation leaves 9.
    let each = &figures.transformations.each;
    let reassociate = each.iter().find(|removal| removal.name == "reassociate").unwrap();
    near(reassociate.losses[1].instructions, 12.0 / 9.0 - 1.0);

    let tin = &figures.presets[0];
    near(tin.mean.cycles.values().sum(), 1.0);
    near(tin.mean.cycles["flow"] * tin.cycles, 19.0);
    assert!(tin.mean.spills["saturated"] > 0.0 && figures.presets[3].mean.spills.is_empty());
    assert!(charts::all(&figures)?.iter().all(|(_, svg)| svg.contains("</svg>")));
    Ok(())
}
