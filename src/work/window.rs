//! `--skip` and `--count`: from operators to the instructions of one schedule.
//!
//! The [survey](super::survey) gives each boundary an anchor on either side. A run without stalls
//! finds the instruction at which the schedule meets each anchor. Between the two there is nothing
//! but hot loops, so the boundary lies as far between those instructions as it does in operators.

use super::survey::{Anchor, Event, survey};
use crate::point::Execution;
use crate::program::Format;
use crate::table::grouped;
use crate::{Program, ProgramSpec};
use anyhow::{Result, bail, ensure};
use beltsim_machine::conasm::Verified;
use beltsim_simulator::{Cause, Host, Options, Probed, Sequential, Stop};
use beltsim_specializer::wasm::Site;
use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;

pub struct Window {
    /// Absent at the program's own start or end.
    start: Option<Boundary>,
    end: Option<Boundary>,
    /// Those of the anchors, at which the program must call the probe.
    pub sites: Vec<Site>,
}

struct Boundary {
    work: u64,
    anchors: [Anchor; 2],
}

impl Window {
    /// The spec's window in a program that has none itself. `None` if the whole run counts.
    pub fn of(program: &Program, spec: &ProgramSpec) -> Result<Option<Window>> {
        let (skip, count) = (spec.skip.unwrap_or(0), spec.count);
        ensure!(count != Some(0), "a count of 0 would count nothing");
        let wanted = [(skip > 0).then_some(skip), count.map(|count| skip.saturating_add(count))];
        let works: Vec<_> = wanted.into_iter().flatten().collect();
        if works.is_empty() {
            return Ok(None);
        }
        ensure!(
            matches!(program.format(), Format::Wasm | Format::Wat),
            "--skip and --count are in WebAssembly operators, and {} has none",
            program.path().display()
        );
        let (mut anchors, total) = survey(program, &works)?;
        let [start, end] =
            wanted.map(|work| Some(Boundary { work: work?, anchors: anchors.remove(0)? }));
        if skip > 0 && start.is_none() {
            bail!(
                "{} ends after {} operators, so skipping {} leaves none",
                program.name(),
                grouped(total),
                grouped(skip)
            );
        }
        let mut window = Window { start, end, sites: Vec::new() };
        window.sites = window.arrivals().map(|(site, _)| site).collect();
        window.sites.sort_unstable();
        window.sites.dedup();
        Ok(Some(window))
    }

    fn arrivals(&self) -> impl Iterator<Item = (Site, u64)> {
        self.events().filter_map(|event| {
            if let Event::Arrival(site, arrival) = event { Some((site, arrival)) } else { None }
        })
    }

    fn events(&self) -> impl Iterator<Item = Event> {
        self.start
            .iter()
            .chain(&self.end)
            .flat_map(|boundary| boundary.anchors)
            .map(|anchor| anchor.event)
    }

    /// For [`Options::window`]. A boundary that lies past the cycle limit is never reached.
    pub fn instructions(
        &self,
        program: &Program,
        code: &Verified,
        max_cycles: u64,
    ) -> Result<Range<u64>> {
        let met = RefCell::new(HashMap::from([(Event::Start, 0)]));
        let mut arrivals = vec![0; self.sites.len()];
        let met_so_far = &met;
        let probe = Box::new(move |now: Probed| {
            let (index, mut met) = (now.argument as usize, met_so_far.borrow_mut());
            *arrivals.get_mut(index)? += 1;
            let event = Event::Arrival(self.sites[index], arrivals[index]);
            met.extend(
                self.events()
                    .filter(|&wanted| wanted == event)
                    .map(|event| (event, now.instructions)),
            );
            self.events().any(|event| !met.contains_key(&event)).then_some(0)
        });
        // The anchor after a boundary may lie far past it, and so past the limit.
        let reach =
            self.end.iter().chain(&self.start).map(|end| end.anchors[1].work / end.work + 1).max();
        // A fused compare and a jump that falls through come with a branch.
        let most_per_cycle = code.machine().width.map_or(1, |width| 3 * u64::from(width));
        let options = Options {
            ideal: true,
            sequential: Sequential::Untimed,
            max_cycles: max_cycles.saturating_mul(reach.unwrap_or(1) * most_per_cycle),
            ..Options::default()
        };
        let failure = RefCell::new(None);
        let clock =
            program.readings().replay(program, code, |error| *failure.borrow_mut() = Some(error));
        let host = Host { probe, clock, ..program.host(program.quiet_streams())? };
        let mut execution = Execution::new(program, code, options, host)?;
        if !matches!(
            execution.invoke(),
            Err(Stop { cause: Cause::CycleLimit | Cause::WindowEnded, .. })
        ) {
            met.borrow_mut().insert(Event::End, execution.instance.issued());
        }
        failure.take().map_or(Ok(()), Err)?;
        let instruction =
            |boundary: &Boundary| boundary.instruction(&met.borrow()).unwrap_or(u64::MAX);
        Ok(self.start.as_ref().map_or(0, instruction)
            ..self.end.as_ref().map_or(u64::MAX, instruction))
    }
}

impl Boundary {
    fn instruction(&self, met: &HashMap<Event, u64>) -> Option<u64> {
        let [before, after] = self.anchors;
        let (first, last) = (*met.get(&before.event)?, *met.get(&after.event)?);
        let part = u128::from(last - first) * u128::from(self.work.saturating_sub(before.work));
        Some(first + part.checked_div((after.work - before.work).into()).unwrap_or(0) as u64)
    }
}
