//! One set-associative cache, and the shortcut that makes hits in a first level cheap.

use super::Tick;
use crate::state::grow_zeroed;
use beltsim_machine::config;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Read,
    Write,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Way {
    /// The clock of the last instruction that used it.
    pub used: u64,
    /// The cycle in which its data arrives.
    ready: u64,
    line: u64,
    pub dirty: bool,
}

const EMPTY: Way = Way { used: 0, ready: 0, line: u64::MAX, dirty: false };

/// A line has been given a way, and waits for [`Cache::fill`].
#[derive(Clone, Copy)]
pub struct Miss {
    way: usize,
    evicted_line: u64,
    /// The address of the line that was evicted, if it must be written back.
    pub dirty_victim: Option<u64>,
}

pub struct Cache {
    /// Set by set.
    ways: Vec<Way>,
    sets: u64,
    ways_per_set: usize,
    pub shift: u32,
    pub latency: u64,
}

impl Cache {
    pub fn new(config: config::Cache) -> Cache {
        let lines = config.bytes / config.line;
        Cache {
            ways: vec![EMPTY; lines as usize],
            sets: (lines / config.ways).into(),
            ways_per_set: config.ways as usize,
            shift: config.line.ilog2(),
            latency: config.latency.into(),
        }
    }

    /// The way that holds the line, or else the first way of its set.
    #[inline]
    fn find(&self, line: u64) -> Result<usize, usize> {
        let set =
            if self.sets.is_power_of_two() { line & (self.sets - 1) } else { line % self.sets };
        let first = set as usize * self.ways_per_set;
        let found = self.ways[first..][..self.ways_per_set].iter().position(|way| way.line == line);
        found.map(|index| first + index).ok_or(first)
    }

    /// The way that holds the address. On a miss, the line takes the way that was used longest ago.
    #[inline]
    pub fn access(&mut self, clock: u64, address: u64, purpose: Use) -> Result<usize, Miss> {
        let line = address >> self.shift;
        let found = self.find(line).map_err(|first| {
            let set = self.ways[first..][..self.ways_per_set].iter().enumerate();
            let way = first + set.min_by_key(|(_, way)| way.used).map_or(0, |(index, _)| index);
            let victim = std::mem::replace(&mut self.ways[way], Way { line, ..EMPTY });
            let dirty_victim = victim.dirty.then(|| victim.line << self.shift);
            Miss { way, evicted_line: victim.line, dirty_victim }
        });
        self.ways[found.unwrap_or_else(|miss| miss.way)].touch(clock, purpose);
        found
    }

    pub fn ready(&self, way: usize) -> u64 {
        self.ways[way].ready
    }

    pub fn fill(&mut self, miss: Miss, ready: u64) {
        self.ways[miss.way].ready = ready;
    }

    /// Takes a write from the level above if it holds the line.
    pub fn absorb(&mut self, address: u64) -> bool {
        self.find(address >> self.shift).map(|way| self.ways[way].dirty = true).is_ok()
    }
}

impl Way {
    fn touch(&mut self, clock: u64, purpose: Use) {
        self.used = clock;
        self.dirty |= purpose == Use::Write;
    }
}

/// A cache in which a hit needs no search.
pub struct FirstLevel {
    cache: Cache,
    /// For every line of the address space: 0, or, if its data is known to have arrived, the
    /// offset in bytes of the end of its way.
    pub shortcuts: Vec<u32>,
}

impl FirstLevel {
    /// `None` if the host has no memory left.
    pub fn new(config: config::Cache, address_space: u64) -> Option<FirstLevel> {
        let mut level = FirstLevel { cache: Cache::new(config), shortcuts: Vec::new() };
        level.cover(address_space)?;
        Some(level)
    }

    pub fn cover(&mut self, address_space: u64) -> Option<()> {
        grow_zeroed(&mut self.shortcuts, (address_space >> self.cache.shift) as usize + 1)
    }

    pub fn shift(&self) -> u32 {
        self.cache.shift
    }

    pub fn latency(&self) -> u64 {
        self.cache.latency
    }

    pub fn ways(&mut self) -> *mut Way {
        self.cache.ways.as_mut_ptr()
    }

    /// The cycle in which the data arrives, which may be past.
    #[inline(always)]
    pub fn access(&mut self, tick: &Tick, address: u64, purpose: Use) -> Result<u64, Miss> {
        let line = (address >> self.cache.shift) as usize;
        if let Some(way) = (self.shortcuts[line] as usize / size_of::<Way>()).checked_sub(1) {
            self.cache.ways[way].touch(tick.clock, purpose);
            return Ok(0);
        }
        self.search(tick, address, purpose)
    }

    fn search(&mut self, tick: &Tick, address: u64, purpose: Use) -> Result<u64, Miss> {
        let way = self.cache.access(tick.clock, address, purpose)?;
        let ready = self.cache.ready(way);
        if ready < tick.now() + self.cache.latency {
            self.shortcuts[(address >> self.cache.shift) as usize] = shortcut(way);
        }
        Ok(ready)
    }

    pub fn fill(&mut self, miss: Miss, ready: u64) {
        self.cache.fill(miss, ready);
        if let Some(shortcut) = self.shortcuts.get_mut(miss.evicted_line as usize) {
            *shortcut = 0;
        }
    }
}

fn shortcut(way: usize) -> u32 {
    ((way + 1) * size_of::<Way>()) as u32
}
