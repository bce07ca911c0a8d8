//! The first-level cache of code. All lines of a program are known, so each has a word of its own
//! and a hit needs no search.
//!
//! Functions lie end to end in the module's order, and their blocks in written order.

use super::agenda::{Agenda, Event, Step, What, When};
use super::sets::{Line, NO_LINE, Sets, oldest};
use crate::events::{Batch, Catalog, Stretch, StretchId};
use beltsim_machine::conasm::Verified;
use beltsim_machine::conasm::size::{function_bytes, instruction_bytes};
use beltsim_machine::config::Machine;
use beltsim_machine::module::FunctionId;
use beltsim_machine::ops::Action;
use cranelift_entity::SecondaryMap;

/// Where code starts, as the second level sees it: above all data.
const CODE_START: u64 = 1 << 32;
/// No instruction has this clock.
const ABSENT: u64 = 0;

pub struct CodeCache {
    /// By line: the clock of the last instruction that used it, or [`ABSENT`].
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
}

#[derive(Clone, Copy)]
struct Fetch {
    line: Line,
    /// Counted in its block.
    instruction: u32,
}

impl CodeCache {
    pub fn new(machine: &Machine, program: &Verified) -> CodeCache {
        let (mut addresses, mut bytes) = (SecondaryMap::new(), 0);
        for (function, code) in program.module().code() {
            addresses[function] = bytes;
            bytes += function_bytes(code, machine);
        }
        CodeCache {
            used: vec![ABSENT; bytes.div_ceil(machine.l1i.line.into()) as usize],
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

    /// Plans the misses. If there are none, only the last visit to each stretch leaves a trace.
    pub fn fetch_all(&mut self, batch: &Batch, catalog: &Catalog, agenda: &mut Agenda) {
        let CodeCache { used, fetches, starts, sets, .. } = self;
        let of = |stretch: &Stretch| {
            let issued = stretch.issued();
            &fetches[starts[issued.start as usize] as usize..starts[issued.end as usize] as usize]
        };
        let clock_of = |stretch: &Stretch, before: u32, fetch: &Fetch| {
            before + fetch.instruction + 1 - stretch.from.issued
        };
        let is_held = |(stretch, ..): (StretchId, u32, u32)| {
            of(&catalog.stretches[stretch]).iter().all(|fetch| used[fetch.line as usize] != ABSENT)
        };
        if batch.distinct().all(is_held) {
            for (stretch, _, before) in batch.distinct() {
                let stretch = &catalog.stretches[stretch];
                for fetch in of(stretch) {
                    let used = &mut used[fetch.line as usize];
                    *used = (batch.start + u64::from(clock_of(stretch, before, fetch))).max(*used);
                }
            }
            return;
        }
        let (_, visits) = batch.visits().split_last().expect("one marks the end");
        for (index, visit) in visits.iter().enumerate() {
            let stretch = &catalog.stretches[visit.stretch];
            for fetch @ &Fetch { line, instruction } in of(stretch) {
                let clock = clock_of(stretch, visit.clock, fetch);
                if std::mem::replace(&mut used[line as usize], batch.start + u64::from(clock))
                    == ABSENT
                {
                    allocate(sets, used, line);
                    let when = When::within(index, instruction, Step::Fetch);
                    agenda.plan(Event {
                        when,
                        clock,
                        instruction: stretch.block + instruction,
                        what: What::Fetch(line),
                    });
                }
            }
        }
    }
}

fn allocate(sets: &mut Sets, used: &mut [u64], line: Line) {
    let set = sets.of(line);
    let set = &mut sets.lines[set];
    let way = oldest(set, |&held: &Line| used.get(held as usize).copied().unwrap_or(ABSENT));
    let evicted = std::mem::replace(&mut set[way], line);
    if evicted != NO_LINE {
        used[evicted as usize] = ABSENT;
    }
}
