//! What a run's parts and what-ifs mean, in a few sentences.

use super::Side;
use super::breakdown::Part;
use super::losses::Loss;
use super::what_if::WhatIf;
use crate::Run;
use crate::table::{grouped, percent};
use serde::Serialize;

/// A change that saves less than this share of the cycles is not worth recommending.
const WORTHWHILE: f64 = 0.01;

#[derive(Serialize)]
pub struct Verdict {
    pub headline: String,
    pub sentences: Vec<String>,
}

pub fn verdict(
    run: &Run,
    parts: &[Part],
    what_ifs: &[WhatIf],
    oracle: Option<u64>,
    losses: &[Loss],
) -> Verdict {
    let (counts, bound) = (&run.totals.counts, run.totals.bound);
    let headline = headline(counts.cycles, parts, what_ifs);
    let (cycles, instructions) = (grouped(counts.cycles), grouped(counts.instructions));
    let mut sentences = vec![match counts.stalls.total() {
        0 => format!("The run takes {cycles} cycles, and never stalls."),
        stalls if run.is_dynamic => format!(
            "The run takes {cycles} cycles: something commits in {instructions}, and {} are stalls.",
            grouped(stalls)
        ),
        stalls => format!(
            "The run takes {cycles} cycles: {instructions} instructions and {} stalls.",
            grouped(stalls)
        ),
    }];
    sentences.extend(oracle.into_iter().flat_map(|oracle| against(counts.cycles, oracle, losses)));
    let is_stopped = !run.ending.is_complete();
    match counts.instructions.saturating_sub(run.profile.unfinished() + bound) {
        _ if bound == 0 || is_stopped => {}
        0 => sentences.push("The schedule meets the bound for these regions.".into()),
        excess => sentences.push(format!(
            "The schedule is {} above the bound for these regions, {} instructions.",
            percent(excess, bound),
            grouped(bound)
        )),
    }
    sentences.extend(advice(what_ifs));
    Verdict { headline, sentences }
}

/// The lost factor, and the region that loses the most if that is worth a word.
fn against(cycles: u64, oracle: u64, losses: &[Loss]) -> impl Iterator<Item = String> {
    let factor = cycles as f64 / oracle.max(1) as f64;
    let whole = format!(
        "That is {factor:.2} times the {} cycles of the oracle, which has the same slots and latencies.",
        grouped(oracle)
    );
    let largest = losses
        .first()
        .filter(|loss| cycles > oracle && loss.region.lost() as f64 >= WORTHWHILE * cycles as f64);
    let largest = largest.map(|Loss { region, reason, .. }| {
        let (name, lost) = (&region.function, grouped(region.lost()));
        let subject = region.place.as_ref().map_or(format!("{name} outside its loops"), |place| {
            format!("the loop in {name} ({place})")
        });
        format!("The largest loss, {lost} cycles, is that of {subject}, mostly to {reason}.")
    });
    [whole].into_iter().chain(largest)
}

/// The largest part is called the limit only if the what-ifs bear that out.
fn headline(cycles: u64, parts: &[Part], what_ifs: &[WhatIf]) -> String {
    let Some(part) = parts.first() else { return "No instruction ran.".into() };
    let (name, share) = (&part.name, percent(part.cycles, cycles));
    let relief = what_ifs.iter().find(|what_if| what_if.relieves.contains(name));
    let best = what_ifs.first().filter(|best| best.gain >= WORTHWHILE);
    match (relief, best) {
        (Some(relief), Some(best)) if relief.gain >= WORTHWHILE.max(best.gain / 2.0) => {
            format!("Limited by {name}: {share} of the cycles.")
        }
        (_, Some(best)) => format!(
            "The largest part is {name}, with {share} of the cycles, but what is easiest to relieve is {}.",
            best.relieves[0]
        ),
        (Some(relief), None) => format!(
            "The largest part is {name}, with {share} of the cycles, but {} saves {}.",
            relief.change, relief.saving
        ),
        (None, None) => format!("Limited by {name}: {share} of the cycles."),
    }
}

fn advice(what_ifs: &[WhatIf]) -> Option<String> {
    let worthwhile: Vec<_> = what_ifs.iter().filter(|what_if| what_if.gain >= WORTHWHILE).collect();
    Some(match worthwhile[..] {
        _ if what_ifs.is_empty() => return None,
        [] => format!("None of the {} changes that were tried saves 1%.", what_ifs.len()),
        [only] => format!("Only {} helps by 1% or more: it saves {}.", only.change, only.saving),
        [best, next, ..] => format!(
            "What helps most is {}, which saves {}; {} saves {}.",
            best.change, best.saving, next.change, next.saving
        ),
    })
}

/// Which of two machines is faster, and the part of the cycles in which they differ most.
pub fn comparison(first: &Side, second: &Side) -> String {
    let cycles = |side: &Side| side.totals.counts.cycles;
    let (fast, slow) =
        if cycles(first) < cycles(second) { (first, second) } else { (second, first) };
    let lead = |part: &Part| {
        let same = fast.parts.iter().find(|other| other.name == part.name);
        part.cycles.saturating_sub(same.map_or(0, |same| same.cycles))
    };
    match slow.parts.iter().max_by_key(|part| lead(part)) {
        Some(part) if cycles(fast) < cycles(slow) => format!(
            "{} takes {} fewer cycles than {}, which loses the most to {}.",
            fast.machine,
            match cycles(slow) - cycles(fast) {
                few if few * 1000 < cycles(slow) => grouped(few),
                many => percent(many, cycles(slow)),
            },
            slow.machine,
            part.name
        ),
        _ => format!("{} and {} take the same number of cycles.", first.machine, second.machine),
    }
}
