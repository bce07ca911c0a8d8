//! Finds events that every machine sees alike near the boundaries of a window.
//!
//! Such an *anchor* is the k-th arrival at a [`Site`]. To be seen, the site needs a call of the host,
//! which would spoil a hot loop. So only sites with few arrivals serve, and each boundary gets the
//! nearest anchor on either side.

use super::CountingCopy;
use crate::Program;
use anyhow::Result;
use beltsim_simulator::{self as simulator, Cause, Host, Probed, Stop};
use beltsim_specializer::wasm::{Probes, Site};
use std::cell::RefCell;
use std::collections::HashMap;

/// A site may have one arrival for so many operators up to the last boundary, within these limits.
const OPERATORS_PER_ARRIVAL: u64 = 5000;
const ARRIVALS: std::ops::RangeInclusive<u64> = 16..=100_000;
/// The search for an anchor after the last boundary goes this many times as far, and so much more.
const HORIZON: (u64, u64) = (8, 1_000_000_000);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Event {
    Start,
    Arrival(Site, u64),
    End,
}

#[derive(Clone, Copy)]
pub struct Anchor {
    pub event: Event,
    /// The operators before it.
    pub work: u64,
}

/// What the counting copy has shown of one boundary.
#[derive(Default)]
struct Neighbours {
    /// By site: its last arrival before the boundary, and its first after it.
    before: HashMap<Site, Anchor>,
    after: HashMap<Site, Anchor>,
    /// The very first arrival after it, however busy its site.
    next: Option<Anchor>,
}

/// For each boundary, which must rise: the anchors before and after it. `None` if the program ends
/// first. Also gives the operators that it counted.
pub fn survey(program: &Program, boundaries: &[u64]) -> Result<(Vec<Option<[Anchor; 2]>>, u64)> {
    let last = boundaries[boundaries.len() - 1];
    let most = (last / OPERATORS_PER_ARRIVAL).clamp(*ARRIVALS.start(), *ARRIVALS.end());
    let horizon = last.saturating_mul(HORIZON.0).saturating_add(HORIZON.1);
    let copy = CountingCopy::new(program, &Probes::Survey { arrivals: most }, None)?;
    let sites: HashMap<_, _> =
        copy.counters.sites.iter().map(|&(counter, site)| (counter.as_u32(), site)).collect();
    let found = RefCell::new(boundaries.iter().map(|_| Neighbours::default()).collect::<Vec<_>>());

    let probe = Box::new(|now: Probed| {
        let (site, arrival, work) =
            (sites[&now.argument], now.globals[now.argument as usize], copy.work(&now));
        let anchor = Anchor { event: Event::Arrival(site, arrival), work };
        for (neighbours, &boundary) in found.borrow_mut().iter_mut().zip(boundaries) {
            neighbours.next = neighbours.next.or((work >= boundary).then_some(anchor));
            if arrival >= most {
                neighbours.before.remove(&site);
                neighbours.after.remove(&site);
            } else if work < boundary {
                neighbours.before.insert(site, anchor);
            } else {
                neighbours.after.entry(site).or_insert(anchor);
            }
        }
        let is_done = work >= horizon || work >= last && arrival < most;
        (!is_done).then(|| {
            boundaries.iter().copied().find(|&boundary| boundary > work).unwrap_or(horizon)
        })
    });
    let clock = simulator::Clock::Given(Box::new(|now| Some(copy.work(&now))));
    let mut execution =
        copy.start(program, Host { probe, clock, ..program.host(program.quiet_streams())? })?;
    let has_ended = !matches!(execution.invoke(), Err(Stop { cause: Cause::WindowEnded, .. }));
    let total =
        copy.counters.operators.map_or(0, |counter| execution.instance.global(counter).bits);
    drop(execution);

    let end = has_ended.then_some(Anchor { event: Event::End, work: total });
    let anchors = found.take().into_iter().zip(boundaries).map(
        |(Neighbours { before, after, next }, &boundary)| {
            let before = before
                .into_values()
                .max_by_key(|anchor| anchor.key())
                .unwrap_or(Anchor { event: Event::Start, work: 0 });
            match after.into_values().min_by_key(|anchor| anchor.key()).or(end) {
                _ if has_ended && total <= boundary => None,
                Some(after) => Some([before, after]),
                None => next.map(|next| [next; 2]),
            }
        },
    );
    Ok((anchors.collect(), total))
}

impl Anchor {
    /// An order without ties, so that the choice is always the same.
    fn key(&self) -> (u64, Option<Site>) {
        (self.work, if let Event::Arrival(site, _) = self.event { Some(site) } else { None })
    }
}
