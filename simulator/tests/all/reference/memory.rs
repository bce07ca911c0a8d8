//! The caches and the memory of the slow model. They see each access in the cycle of its issue.

use beltsim_machine::config::{Cache, Machine};
use std::collections::{BTreeMap, HashMap, VecDeque};

/// All lines have this size.
const LINE: u64 = 64;
const FIRST_CODE_LINE: u64 = (1 << 32) / LINE;

pub struct Memory<'a> {
    machine: &'a Machine,
    data: Level,
    code: Level,
    second: Option<Level>,
    /// By request: the cycle in which its line arrives, once that is known.
    arrivals: Vec<Option<u64>>,
    /// The misses that have not started, by the age of their operations: each request, its line, and the dirty line that it evicts.
    waiting: BTreeMap<usize, (usize, u64, Option<u64>)>,
    outstanding: Vec<usize>,
    bus_free_at: u64,
}

/// Each set has the line that was used last at its back.
struct Level {
    config: Cache,
    sets: HashMap<u64, VecDeque<Held>>,
}

#[derive(Clone, Copy)]
struct Held {
    line: u64,
    request: usize,
    is_dirty: bool,
}

impl Level {
    fn new(config: Cache) -> Level {
        Level { config, sets: HashMap::new() }
    }

    fn set(&mut self, line: u64) -> &mut VecDeque<Held> {
        self.sets
            .entry(line % u64::from(self.config.bytes / self.config.line / self.config.ways))
            .or_default()
    }

    /// The request that has brought the line, which is `new` if it misses, and a dirty line that leaves.
    fn touch(&mut self, line: u64, writes: bool, new: usize) -> (usize, Option<u64>) {
        let (ways, set) = (self.config.ways as usize, self.set(line));
        let found = set.iter().position(|held| held.line == line).and_then(|way| set.remove(way));
        let held = found.unwrap_or(Held { line, request: new, is_dirty: false });
        set.push_back(Held { is_dirty: held.is_dirty || writes, ..held });
        let evicted = if set.len() > ways { set.pop_front() } else { None };
        (held.request, evicted.filter(|held| held.is_dirty).map(|held| held.line))
    }
}

impl<'a> Memory<'a> {
    pub fn new(machine: &'a Machine) -> Memory<'a> {
        let (data, code, second) =
            (Level::new(machine.l1d), Level::new(machine.l1i.into()), machine.l2.map(Level::new));
        Memory {
            machine,
            data,
            code,
            second,
            arrivals: Vec::new(),
            waiting: BTreeMap::new(),
            outstanding: Vec::new(),
            bus_free_at: 0,
        }
    }

    pub fn arrival(&self, request: usize) -> Option<u64> {
        self.arrivals[request]
    }

    /// The request, if it misses.
    pub fn fetch(&mut self, line: u64, now: u64) -> Option<usize> {
        let new = self.arrivals.len();
        (self.code.touch(line, false, new).0 == new).then(|| {
            self.arrivals.push(None);
            self.read(new, FIRST_CODE_LINE + line, now);
            new
        })
    }

    /// The request that brings its line, or has brought it.
    pub fn access(&mut self, operation: usize, address: u64, writes: bool) -> usize {
        let (line, new) = (address / LINE, self.arrivals.len());
        let (request, evicted) = self.data.touch(line, writes, new);
        if request == new {
            self.arrivals.push(None);
            self.waiting.insert(operation, (new, line, evicted));
        }
        request
    }

    /// Starts as many misses as may be outstanding.
    pub fn tick(&mut self, now: u64) {
        self.outstanding.retain(|&request| self.arrivals[request] >= Some(now));
        while self.outstanding.len() < self.machine.core.unwrap().misses as usize
            && let Some((_, (request, line, evicted))) = self.waiting.pop_first()
        {
            self.outstanding.push(request);
            self.read(request, line, now);
            let Some(evicted) = evicted else { continue };
            match self
                .second
                .as_mut()
                .and_then(|second| second.set(evicted).iter_mut().find(|held| held.line == evicted))
            {
                Some(held) => held.is_dirty = true,
                None => _ = self.transfer(now),
            }
        }
    }

    fn read(&mut self, request: usize, line: u64, now: u64) {
        let (first, evicted) = self
            .second
            .as_mut()
            .map_or((request, None), |second| second.touch(line, false, request));
        let from_memory = self.arrivals[first]
            .unwrap_or_else(|| self.transfer(now) + u64::from(self.machine.memory.latency) - 1);
        self.arrivals[request] =
            Some(from_memory.max(now + self.machine.l2.map_or(1, |l2| u64::from(l2.latency)) - 1));
        evicted.into_iter().for_each(|_| _ = self.transfer(now));
    }

    fn transfer(&mut self, now: u64) -> u64 {
        let start = now.max(self.bus_free_at);
        self.bus_free_at = start + LINE.div_ceil(self.machine.memory.bandwidth.into());
        start
    }
}
