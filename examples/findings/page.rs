//! Fills the page's template with the figures.

use crate::presets::Amounts;
use crate::{Figures, path};
use anyhow::{Result, anyhow};
use beltsim::results::NEGLIGIBLE;
use indicatif::HumanCount;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};

pub const TEMPLATE: &str = "examples/findings/page.md.jinja";
/// Follows a sentence that the figures no longer support.
pub const REFUTED: &str = "[NO LONGER TRUE]";

pub fn render(figures: &Figures) -> Result<String> {
    let mut templates = Environment::new();
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    templates.add_global("negligible", NEGLIGIBLE);
    templates.add_filter("claim", claim);
    templates.add_filter("percent", percent);
    templates.add_filter("signed", signed);
    templates.add_filter("grouped", |count: f64| HumanCount(count.round() as u64).to_string());
    templates.add_filter("total", |amounts: Serde<Amounts>| amounts.0.values().sum::<f64>());
    templates.add_filter("listed", listed);
    let template = std::fs::read_to_string(path(TEMPLATE))?;
    let page = templates.render_str(&template, Serde(figures));
    Ok(page.map_err(|error| anyhow!("{TEMPLATE}: {error:#}"))? + "\n")
}

/// A sentence that says more than its numbers stands under the condition that makes it true.
fn claim(sentence: &str, holds: bool) -> String {
    if holds { sentence.into() } else { format!("{sentence} {REFUTED}") }
}

fn percent(share: f64) -> String {
    let decimals = usize::from(share.abs() < 0.0995);
    // Adding zero turns a negative zero into a plain one.
    let scale = 10f64.powi(decimals as i32);
    format!("{:.decimals$}%", (100.0 * share * scale).round() / scale + 0.0)
}

fn signed(share: f64) -> String {
    match percent(share.abs()) {
        size if size == percent(0.0) => size,
        size => format!("{}{size}", if share < 0.0 { '−' } else { '+' }),
    }
}

fn listed(items: Vec<minijinja::Value>) -> String {
    let items: Vec<_> = items.iter().map(ToString::to_string).collect();
    match &items[..] {
        [most @ .., last] if !most.is_empty() => format!("{} and {last}", most.join(", ")),
        _ => items.concat(),
    }
}
