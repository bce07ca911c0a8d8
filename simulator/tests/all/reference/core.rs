//! A dynamic core as `docs/cores.md` describes it, one cycle after another.

use super::memory::Memory;
use beltsim_machine::config::{IssueOrder, Machine};
use beltsim_machine::ops::{Action, Limit};
use std::collections::{BTreeSet, HashMap, VecDeque};
use std::ops::Range;

/// An operation on the path that the program took.
pub struct Executed {
    pub action: Action,
    /// Its own address.
    pub code: u64,
    pub reads: Vec<u16>,
    pub writes: Option<u16>,
    /// Those of memory that it reads or writes.
    pub bytes: Range<u64>,
    pub is_taken: bool,
    pub is_mispredicted: bool,
}

impl Executed {
    pub fn blank() -> Executed {
        Executed {
            action: Action::Move,
            code: 0,
            reads: Vec::new(),
            writes: None,
            bytes: 0..0,
            is_taken: false,
            is_mispredicted: false,
        }
    }

    fn is_store(&self) -> bool {
        matches!(self.action, Action::Store { .. } | Action::Save(_))
    }

    fn is_load(&self) -> bool {
        !self.bytes.is_empty() && !self.is_store()
    }
}

/// What becomes known about an operation.
#[derive(Clone, Default)]
struct Fate {
    producers: BTreeSet<usize>,
    is_forwarded: bool,
    /// The first cycle in which its result can be read, if its line is there.
    done: Option<u64>,
    /// The request whose line it waits for.
    request: Option<usize>,
}

struct Core<'a> {
    ops: &'a [Executed],
    machine: &'a Machine,
    memory: Option<Memory<'a>>,
    fates: Vec<Fate>,
    writers: HashMap<u16, usize>,
    window: Range<usize>,
    stores: VecDeque<usize>,
    /// The line of code at hand, and the request for it.
    line: Option<(u64, Option<usize>)>,
    now: u64,
}

pub fn cycles(ops: &[Executed], machine: &Machine, ideal: bool) -> u64 {
    let (memory, fates) =
        ((!ideal).then(|| Memory::new(machine)), vec![Fate::default(); ops.len()]);
    let mut core = Core {
        ops,
        machine,
        memory,
        fates,
        writers: HashMap::new(),
        window: 0..0,
        stores: VecDeque::new(),
        line: None,
        now: 0,
    };
    while core.window.start < ops.len() {
        core.now += 1;
        core.dispatch();
        core.issue();
        core.memory.iter_mut().for_each(|memory| memory.tick(core.now));
        core.commit();
    }
    core.now
}

impl Core<'_> {
    fn has_arrived(&self, request: Option<usize>, cycle: u64) -> bool {
        request.is_none_or(|request| {
            self.memory.as_ref().unwrap().arrival(request).is_some_and(|arrival| arrival <= cycle)
        })
    }

    /// Whether its result can be read in this cycle.
    fn is_done(&self, index: usize, cycle: u64) -> bool {
        let Fate { done, request, is_forwarded, .. } = self.fates[index];
        done.is_some_and(|done| done <= cycle)
            && (!self.ops[index].is_load() || is_forwarded || self.has_arrived(request, cycle - 1))
    }

    fn dispatch(&mut self) {
        let sizes = self.machine.dynamic().unwrap();
        for _ in 0..sizes.width {
            let index = self.window.end;
            let Some(op) = self.ops.get(index) else { return };
            let refills = |branch: usize| {
                self.fates[branch]
                    .done
                    .is_none_or(|done| self.now < done + u64::from(self.machine.predictor.penalty))
            };
            if index > 0 && self.ops[index - 1].is_mispredicted && refills(index - 1) {
                return;
            }
            let line = op.code / u64::from(self.machine.l1i.line);
            if self.line.is_none_or(|(held, _)| held != line) {
                self.line = Some((
                    line,
                    self.memory.as_mut().and_then(|memory| memory.fetch(line, self.now)),
                ));
            }
            let loads = self.ops[self.window.clone()].iter().filter(|op| op.is_load());
            if !self.has_arrived(self.line.unwrap().1, self.now - 1)
                || self.window.len() == sizes.window as usize
                || op.is_load() && loads.count() == sizes.core.load_queue as usize
                || op.is_store() && self.stores.len() == sizes.core.store_queue as usize
            {
                return;
            }
            let youngest = |byte| {
                self.stores
                    .iter()
                    .rev()
                    .copied()
                    .find(|&store| self.ops[store].bytes.contains(&byte))
            };
            let stored: Vec<_> = op.bytes.clone().filter(|_| op.is_load()).map(youngest).collect();
            let producers = op
                .reads
                .iter()
                .filter_map(|register| self.writers.get(register))
                .chain(stored.iter().flatten());
            self.fates[index] = Fate {
                producers: producers.copied().collect(),
                is_forwarded: stored.iter().all(Option::is_some),
                ..Fate::default()
            };
            self.writers.extend(op.writes.map(|register| (register, index)));
            self.stores.extend(op.is_store().then_some(index));
            self.window.end += 1;
            if op.is_taken {
                return self.line = None;
            }
        }
    }

    /// The oldest go first.
    fn issue(&mut self) {
        let (sizes, slots) = (self.machine.dynamic().unwrap(), &self.machine.slots);
        let is_in_order = sizes.core.issue == IssueOrder::InOrder;
        let [mut exu, mut flow, mut multiply, mut memory, mut control] =
            [slots.exu, slots.flow, slots.multiply, slots.memory, slots.control];
        let mut width = if is_in_order { sizes.width } else { u32::MAX };
        for index in self.window.clone() {
            let op = &self.ops[index];
            if self.fates[index].done.is_some() {
                continue;
            }
            let (needed, latency) = match op.action.limit() {
                _ if op.action == Action::Move && !is_in_order => (vec![], 0),
                _ if op.is_load() => (vec![&mut flow, &mut memory], self.machine.latency.load),
                _ if op.is_store() => (vec![&mut flow, &mut memory], 1),
                Some(Limit::Control) => (vec![&mut flow, &mut control], 1),
                Some(_) => (vec![&mut exu, &mut multiply], op.action.latency(self.machine)),
                None => (vec![&mut exu], op.action.latency(self.machine)),
            };
            if width > 0
                && needed.iter().all(|left| **left > 0)
                && self.fates[index]
                    .producers
                    .iter()
                    .all(|&producer| self.is_done(producer, self.now))
            {
                needed.into_iter().chain([&mut width]).for_each(|left| *left -= 1);
                self.fates[index].done = Some(self.now + u64::from(latency));
                self.fates[index].request = self
                    .memory
                    .as_mut()
                    .filter(|_| !op.bytes.is_empty())
                    .map(|memory| memory.access(index, op.bytes.start, op.is_store()));
            } else if is_in_order {
                return;
            }
        }
    }

    fn commit(&mut self) {
        for _ in 0..self.machine.width.unwrap() {
            // A move that renaming does is over as soon as its operand is, which has committed.
            let is_renamed = |op: &Executed| {
                op.action == Action::Move
                    && self.machine.core.unwrap().issue == IssueOrder::OutOfOrder
            };
            if !self.window.is_empty()
                && (is_renamed(&self.ops[self.window.start])
                    || self.is_done(self.window.start, self.now + 1))
            {
                self.fates[self.window.start].done.get_or_insert(self.now + 1);
                self.window.start += 1;
            }
        }
        while self.stores.front().is_some_and(|&store| {
            store < self.window.start && self.has_arrived(self.fates[store].request, self.now)
        }) {
            self.stores.pop_front();
        }
    }
}
