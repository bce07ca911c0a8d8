//! What a run's parts and what-ifs mean, in a few sentences.

use super::Side;
use super::breakdown::Part;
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

pub fn verdict(run: &Run, parts: &[Part], what_ifs: &[WhatIf]) -> Verdict {
    let (counts, bound) = (&run.totals.counts, run.totals.bound);
    let headline = match parts.first() {
        Some(Part { name, cycles, .. }) => {
            format!("Limited by {name}: {} of the cycles.", percent(*cycles, counts.cycles))
        }
        None => "No instruction ran.".into(),
    };
    let (cycles, instructions) = (grouped(counts.cycles), grouped(counts.instructions));
    let mut sentences = vec![match counts.stalls.total() {
        0 => format!("The run takes {cycles} cycles, and never stalls."),
        stalls => format!(
            "The run takes {cycles} cycles: {instructions} instructions and {} stalls.",
            grouped(stalls)
        ),
    }];
    match counts.instructions.saturating_sub(bound) {
        _ if bound == 0 => {}
        0 => sentences.push("The schedule meets its lower bound.".into()),
        excess => sentences.push(format!(
            "The schedule is {} above its lower bound of {} instructions.",
            percent(excess, bound),
            grouped(bound)
        )),
    }
    sentences.extend(advice(what_ifs));
    Verdict { headline, sentences }
}

fn advice(what_ifs: &[WhatIf]) -> Option<String> {
    let worthwhile: Vec<_> = what_ifs.iter().filter(|what_if| what_if.gain >= WORTHWHILE).collect();
    Some(match worthwhile[..] {
        _ if what_ifs.is_empty() => return None,
        [] => format!("None of the {} changes that were tried saves 1%.", what_ifs.len()),
        [only] => format!("Only {} helps: it saves {}.", only.change, only.saving()),
        [best, next, ..] => format!(
            "What helps most is {}, which saves {}; {} saves {}.",
            best.change,
            best.saving(),
            next.change,
            next.saving()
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
            percent(cycles(slow) - cycles(fast), cycles(slow)),
            slow.machine,
            part.name
        ),
        _ => format!("{} and {} take the same number of cycles.", first.machine, second.machine),
    }
}
