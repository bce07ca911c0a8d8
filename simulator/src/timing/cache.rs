//! One set-associative cache.

use beltsim_machine::config;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Read,
    Write,
}

/// An address without its offset in the line. Every address of the [layout](super::Layout) has one.
pub type Line = u32;

pub const NO_LINE: Line = Line::MAX;

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Way {
    /// The clock of the last instruction that used it.
    pub used: u64,
    /// The cycle in which its data arrives.
    pub ready: u64,
    pub dirty: bool,
}

/// A way that has been given to a new line, whose data is still to be requested.
#[derive(Clone, Copy)]
pub struct Miss {
    pub way: usize,
    pub evicted: Line,
    /// Whether that line must be written back.
    pub dirty: bool,
}

pub struct Cache {
    /// Set by set. The lines lie apart from the ways so that a search reads little.
    lines: Vec<Line>,
    pub ways: Vec<Way>,
    sets: u32,
    ways_per_set: usize,
    pub shift: u32,
    pub latency: u64,
}

impl Cache {
    pub fn new(config: config::Cache) -> Cache {
        let lines = config.bytes / config.line;
        Cache {
            lines: vec![NO_LINE; lines as usize],
            ways: vec![Way::default(); lines as usize],
            sets: lines / config.ways,
            ways_per_set: config.ways as usize,
            shift: config.line.ilog2(),
            latency: config.latency.into(),
        }
    }

    #[inline]
    pub fn line(&self, address: u64) -> Line {
        (address >> self.shift) as Line
    }

    /// The way that holds the line, or else the first way of its set.
    #[inline]
    fn find(&self, line: Line) -> Result<usize, usize> {
        let set =
            if self.sets.is_power_of_two() { line & (self.sets - 1) } else { line % self.sets };
        let first = set as usize * self.ways_per_set;
        // The host could not predict an early exit from this loop.
        let lines = (1..).zip(&self.lines[first..][..self.ways_per_set]);
        let found: u32 = lines.map(|(number, &held)| u32::from(held == line) * number).sum();
        found.checked_sub(1).map(|index| first + index as usize).ok_or(first)
    }

    /// The way that holds the line. On a miss, the line takes the way that was used longest ago.
    #[inline(always)]
    pub fn access(&mut self, clock: u64, line: Line, purpose: Use) -> Result<usize, Miss> {
        match self.find(line) {
            Ok(way) => {
                self.ways[way].touch(clock, purpose);
                Ok(way)
            }
            Err(first) => {
                let set = self.ways[first..][..self.ways_per_set].iter().enumerate();
                let way = first + set.min_by_key(|(_, way)| way.used).map_or(0, |(index, _)| index);
                let fresh = Way { used: clock, ready: 0, dirty: purpose == Use::Write };
                let evicted = std::mem::replace(&mut self.lines[way], line);
                Err(Miss {
                    way,
                    evicted,
                    dirty: std::mem::replace(&mut self.ways[way], fresh).dirty,
                })
            }
        }
    }

    /// Takes a write from the level above if it holds the line.
    pub fn absorb(&mut self, line: Line) -> bool {
        self.find(line).map(|way| self.ways[way].dirty = true).is_ok()
    }
}

impl Way {
    #[inline]
    pub fn touch(&mut self, clock: u64, purpose: Use) {
        self.used = clock;
        self.dirty |= purpose == Use::Write;
    }
}
