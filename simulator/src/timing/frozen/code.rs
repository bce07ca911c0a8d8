//! The first-level cache of code. All lines of a program are known, so each has a word of its own
//! and a hit needs no search.

use super::agenda::{Agenda, Event, Step, What, When};
use crate::events::{Batch, Catalog, Stretch, StretchId, Visit};
use crate::timing::layout::{CODE_START, function_addresses};
use crate::timing::sets::{Line, NO_LINE, Sets, oldest};
use beltsim_machine::conasm::Verified;
use beltsim_machine::conasm::size::instruction_bytes;
use beltsim_machine::config::Machine;
use beltsim_machine::module::FunctionId;
use beltsim_machine::ops::Action;
use cranelift_entity::{EntityRef, SecondaryMap};
use std::mem::replace;
use std::ops::Range;

/// No instruction has this clock.
const ABSENT: u64 = 0;
const UNLISTED: u64 = u64::MAX;

pub struct CodeCache {
    /// By line: the clock of the last instruction that used it, or [`ABSENT`]. One more line is
    /// always present, for the stretches that fetch none.
    used: Vec<u64>,
    sets: Sets,
    shift: u32,
    addresses: SecondaryMap<FunctionId, u64>,
    /// Of all the instructions of the catalog, in order.
    fetches: Vec<Fetch>,
    /// Where each instruction's start in that list, and then where the last one's end.
    starts: Vec<u32>,
    /// How many of the catalog's functions the two lists have.
    functions: usize,
    /// By stretch.
    sweeps: Vec<Sweep>,
    /// By stretch: the clock before its last visit, if it is among `resident`, and else [`UNLISTED`].
    latest: Vec<u64>,
    /// The stretches that have run since the last miss. Their lines do not show those uses yet.
    resident: Vec<StretchId>,
}

/// Few stretches fetch more lines than this.
const LANES: usize = 3;

/// A stretch's fetches, with the last repeated to fill the lanes, so that a loop over them has no
/// branch to mispredict. Each has its line, and its clock from the stretch's start. If they do
/// not fit, they are of [`NO_LINE`].
type Sweep = [(Line, u32); LANES];

#[derive(Clone, Copy)]
struct Fetch {
    line: Line,
    /// Counted in its block.
    instruction: u32,
}

impl CodeCache {
    pub fn new(machine: &Machine, program: &Verified) -> CodeCache {
        let (addresses, bytes) = function_addresses(program);
        let mut used = vec![ABSENT; bytes.div_ceil(machine.l1i.line.into()) as usize];
        used.push(!ABSENT);
        CodeCache {
            used,
            sweeps: Vec::new(),
            latest: Vec::new(),
            resident: Vec::new(),
            sets: Sets::new(machine.l1i.into()),
            shift: machine.l1i.line.ilog2(),
            addresses,
            fetches: Vec::new(),
            starts: vec![0],
            functions: 0,
        }
    }

    /// An instruction fetches its lines apart from the one that the instruction before it ended in.
    /// After a label or a call that one is fetched again.
    pub fn cover(&mut self, catalog: &Catalog) {
        let (line, program) = (1 << self.shift, catalog.program);
        for &function in &catalog.functions[self.functions..] {
            let mut address = self.addresses[function];
            for block in program.module().bodies[function]
                .code()
                .iter()
                .flat_map(|code| code.blocks.values())
            {
                let mut arrived = true;
                for (instruction, written) in (0..).zip(&block.instructions) {
                    let first = if arrived { address / line } else { address.div_ceil(line) };
                    address += u64::from(instruction_bytes(written, program.machine()));
                    let lines = first as Line..address.div_ceil(line) as Line;
                    self.fetches.extend(lines.map(|line| Fetch { line, instruction }));
                    self.starts.push(self.fetches.len() as u32);
                    arrived =
                        written.operations.iter().any(|op| matches!(op.action, Action::Call(_)));
                }
            }
        }
        self.functions = catalog.functions.len();
        self.latest.resize(catalog.stretches.len(), UNLISTED);
        for stretch in &catalog.stretches.values().as_slice()[self.sweeps.len()..] {
            let fetches = &self.fetches[self.fetched_by(stretch)];
            self.sweeps.push(std::array::from_fn(|lane| {
                match fetches.get(lane).or(fetches.last()) {
                    _ if fetches.len() > LANES => (NO_LINE, 0),
                    Some(fetch) => (fetch.line, fetch.instruction + 1 - stretch.from.issued),
                    None => (self.used.len() as Line - 1, 1),
                }
            }));
        }
    }

    fn fetched_by(&self, stretch: &Stretch) -> Range<usize> {
        let issued = stretch.issued();
        self.starts[issued.start as usize] as usize..self.starts[issued.end as usize] as usize
    }

    pub fn instructions(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn lines_of(&self, instruction: u32) -> u64 {
        self.starts
            .get(instruction as usize..)
            .and_then(<[_]>::first_chunk)
            .map_or(0, |[start, end]| (end - start).into())
    }

    /// A line's address and size.
    pub fn span(&self, line: Line) -> (u64, u64) {
        (CODE_START + (u64::from(line) << self.shift), 1 << self.shift)
    }

    /// Plans the misses. Up to the first, only the last visit to each stretch matters.
    #[inline(never)]
    pub fn fetch_all(&mut self, batch: &Batch, catalog: &Catalog, agenda: &mut Agenda) {
        let (_, visits) = batch.visits().split_last().expect("one marks the end");
        let mut next = self.note_resident(visits, batch.start, catalog);
        if next == visits.len() {
            return;
        }
        for id in std::mem::take(&mut self.resident) {
            let (stretch, before) =
                (&catalog.stretches[id], replace(&mut self.latest[id.index()], UNLISTED));
            for &Fetch { line, instruction } in &self.fetches[self.fetched_by(stretch)] {
                let used = &mut self.used[line as usize];
                *used = (before + u64::from(instruction + 1 - stretch.from.issued)).max(*used);
            }
        }
        loop {
            next += self.hit_all(&visits[next..], batch.start);
            let Some(visit) = visits.get(next) else { return };
            let stretch = &catalog.stretches[visit.stretch];
            for &Fetch { line, instruction } in &self.fetches[self.fetched_by(stretch)] {
                let (clock, used) =
                    (visit.clock + instruction + 1 - stretch.from.issued, &mut self.used);
                if replace(&mut used[line as usize], batch.start + u64::from(clock)) == ABSENT {
                    allocate(&mut self.sets, used, line);
                    let when = When::within(next, instruction, Step::Fetch);
                    let instruction = stretch.block + instruction;
                    agenda.plan(Event { when, clock, instruction, what: What::Fetch(line) });
                }
            }
            next += 1;
        }
    }

    /// Takes the visits up to the first that misses, and says how many those are.
    #[inline(never)]
    fn note_resident(&mut self, visits: &[Visit], start: u64, catalog: &Catalog) -> usize {
        for (index, visit) in visits.iter().enumerate() {
            if self.latest[visit.stretch.index()] == UNLISTED {
                let fetches = &self.fetches[self.fetched_by(&catalog.stretches[visit.stretch])];
                if fetches.iter().any(|fetch| self.used[fetch.line as usize] == ABSENT) {
                    return index;
                }
                self.resident.push(visit.stretch);
            }
            self.latest[visit.stretch.index()] = start + u64::from(visit.clock);
        }
        visits.len()
    }

    /// Takes the visits up to the first whose sweep has a line that is absent, and says how many
    /// those are. It may have used that one's earlier lines.
    #[inline(always)]
    fn hit_all(&mut self, visits: &[Visit], start: u64) -> usize {
        let (used, sweeps) = (&mut self.used[..], &self.sweeps[..]);
        let hits = |visit: &&Visit| {
            let before = start + u64::from(visit.clock);
            sweeps[visit.stretch.index()].iter().all(|&(line, clock)| {
                let held = used.get_mut(line as usize).filter(|used| **used != ABSENT);
                held.map(|used| *used = before + u64::from(clock)).is_some()
            })
        };
        visits.iter().take_while(hits).count()
    }
}

fn allocate(sets: &mut Sets, used: &mut [u64], line: Line) {
    let set = sets.of(line);
    let set = &mut sets.lines[set];
    let way = oldest(set, |&held: &Line| used.get(held as usize).copied().unwrap_or(ABSENT));
    let evicted = replace(&mut set[way], line);
    if evicted != NO_LINE {
        used[evicted as usize] = ABSENT;
    }
}
