//! A cache in which most hits need no search, so that compiled code can deal with them itself.

use super::Tick;
use super::cache::{Cache, Line, Miss, NO_LINE, Use, Way};
use beltsim_machine::config;
use beltsim_machine::ops::Width;

/// So many that the lines in use seldom compete for one.
const SHORTCUTS_PER_LINE: usize = 16;
const MAX_SHORTCUTS: usize = 1 << 18;

/// Leads to a line whose data is known to have arrived. It changes no count, and only saves time.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Shortcut {
    pub line: Line,
    /// The offset of its way, in bytes.
    pub way: u32,
}

pub struct FirstLevel {
    pub cache: Cache,
    /// By the low bits of the line.
    pub shortcuts: Vec<Shortcut>,
    /// Only a line whose every access ends before this address gets a shortcut. So an access that
    /// finds one needs no bounds check.
    pub end: u64,
}

impl FirstLevel {
    pub fn new(config: config::Cache, end: u64) -> FirstLevel {
        let cache = Cache::new(config);
        let count = (cache.ways.len() * SHORTCUTS_PER_LINE).next_power_of_two().min(MAX_SHORTCUTS);
        FirstLevel { cache, shortcuts: vec![Shortcut { line: NO_LINE, way: 0 }; count], end }
    }

    #[inline]
    pub fn shortcut(&mut self, line: Line) -> &mut Shortcut {
        let index = line as usize & (self.shortcuts.len() - 1);
        &mut self.shortcuts[index]
    }

    /// Takes the line's shortcut, and says whether it has one.
    #[inline(always)]
    pub fn hit(&mut self, clock: u64, line: Line, purpose: Use) -> bool {
        let shortcut = *self.shortcut(line);
        if shortcut.line == line {
            self.cache.ways[shortcut.way as usize / size_of::<Way>()].touch(clock, purpose);
        }
        shortcut.line == line
    }

    /// The cycle in which the data arrives, which may be past.
    #[inline(always)]
    pub fn search(&mut self, tick: &Tick, line: Line, purpose: Use) -> Result<u64, Miss> {
        let way = self.cache.access(tick.clock, line, purpose).inspect_err(|miss| {
            let shortcut = self.shortcut(miss.evicted);
            if shortcut.line == miss.evicted {
                shortcut.line = NO_LINE;
            }
        })?;
        self.open_shortcut(tick, line, way);
        Ok(self.cache.ways[way].ready)
    }

    /// If the way has its data by now.
    #[inline]
    pub fn open_shortcut(&mut self, tick: &Tick, line: Line, way: usize) {
        let reach = ((u64::from(line) + 1) << self.cache.shift) + u64::from(Width::Eight.bytes());
        if self.cache.ways[way].ready < tick.now() + self.cache.latency && reach <= self.end {
            *self.shortcut(line) = Shortcut { line, way: (way * size_of::<Way>()) as u32 };
        }
    }
}
