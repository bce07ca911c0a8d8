//! The first-level cache of data. Most hits need no search, so compiled code can deal with them.

use super::Tick;
use super::cache::{Cache, Miss, Use};
use super::sets::Line;
use beltsim_machine::config;
use beltsim_machine::ops::Width;

/// So many that the lines in use seldom compete for one, and that an index is half a word.
const MIN_SHORTCUTS: usize = 1 << 16;

pub struct DataCache {
    pub cache: Cache,
    /// By the low bits of a line: the line xor its way. For any other line with those bits, the
    /// same xor gives no way. They change no count, and only save time.
    pub shortcuts: Vec<u32>,
    /// Only a line whose every access ends before this address gets a shortcut. So an access that
    /// finds one needs no bounds check.
    pub end: u64,
}

impl DataCache {
    /// Set in a shortcut until the line's data is known to have arrived. A store need not care.
    pub const ARRIVING: u32 = 1 << 31;
    /// Further from every line than any way is.
    const CLOSED: u32 = u32::MAX;

    pub fn new(config: config::Cache, end: u64) -> DataCache {
        let cache = Cache::new(config);
        let count = cache.used.len().next_power_of_two().max(MIN_SHORTCUTS);
        DataCache { cache, shortcuts: vec![DataCache::CLOSED; count], end }
    }

    #[inline(always)]
    fn shortcut(&mut self, line: Line) -> &mut u32 {
        let index = line as usize & (self.shortcuts.len() - 1);
        &mut self.shortcuts[index]
    }

    /// The cycle in which the line's data arrives, which may be past.
    #[inline(always)]
    pub fn access(&mut self, tick: &Tick, line: Line, purpose: Use) -> Result<u64, Miss> {
        let way = ((*self.shortcut(line) ^ line) & !DataCache::ARRIVING) as usize;
        let way = if way < self.cache.used.len() { way } else { self.search(tick, line, purpose)? };
        self.cache.touch(tick.clock, way, purpose);
        self.note_arrival(tick, line, way);
        Ok(self.cache.ready[way])
    }

    #[inline(always)]
    fn search(&mut self, tick: &Tick, line: Line, purpose: Use) -> Result<usize, Miss> {
        let found = match self.cache.sets.find(line) {
            Some(way) => Ok(way),
            None => {
                let miss = self.cache.allocate(tick.clock, line, purpose);
                *self.shortcut(miss.evicted) = DataCache::CLOSED;
                Err(miss)
            }
        };
        let reach = ((u64::from(line) + 1) << self.cache.shift) + u64::from(Width::Eight.bytes());
        if reach <= self.end {
            let way = found.unwrap_or_else(|miss| miss.way);
            *self.shortcut(line) = line ^ way as u32 | DataCache::ARRIVING;
        }
        found
    }

    /// Lets loads take the line's shortcut, if the way has its data by now.
    #[inline(always)]
    pub fn note_arrival(&mut self, tick: &Tick, line: Line, way: usize) {
        let has_arrived = self.cache.ready[way] < tick.now() + self.cache.latency;
        let shortcut = self.shortcut(line);
        let is_own = (*shortcut ^ line) & !DataCache::ARRIVING == way as u32;
        *shortcut &= !(u32::from(has_arrived & is_own) * DataCache::ARRIVING);
    }
}
