//! Which lines a cache holds. No search here branches on what it reads, since the host could not
//! predict that.

use beltsim_machine::config;
use std::ops::Range;

/// An address without its offset in the line.
pub type Line = u32;

pub const NO_LINE: Line = Line::MAX;

pub struct Sets {
    /// By way, set after set.
    pub lines: Vec<Line>,
    count: u32,
    ways: usize,
}

impl Sets {
    pub fn new(config: config::Cache) -> Sets {
        let lines = config.bytes / config.line;
        let (count, ways) = (lines / config.ways, config.ways as usize);
        Sets { lines: vec![NO_LINE; lines as usize], count, ways }
    }

    /// The ways that may hold a line.
    #[inline(always)]
    pub fn of(&self, line: Line) -> Range<usize> {
        let mask = self.count - 1;
        let set = if self.count & mask == 0 { line & mask } else { line % self.count };
        set as usize * self.ways..(set as usize + 1) * self.ways
    }

    /// The way that holds it.
    #[inline(always)]
    pub fn find(&self, line: Line) -> Option<usize> {
        let set = self.of(line);
        let number = unrolled(&self.lines[set.clone()], |lines| {
            let numbered = (1..).zip(lines);
            numbered
                .fold(0u32, |found, (number, &held)| found | if held == line { number } else { 0 })
        });
        number.checked_sub(1).map(|index| set.start + index as usize)
    }
}

/// The first of a set's ways with the least clock.
#[inline(always)]
pub fn oldest<T>(set: &[T], used: impl Fn(&T) -> u64) -> usize {
    unrolled(set, |set| {
        if set.len() > 8 {
            return (0..set.len()).min_by_key(|&way| used(&set[way])).unwrap_or(0);
        }
        // No clock has 61 bits, so the way can ride along in the key.
        let keys = set.iter().zip(0..).map(|(way, index)| used(way) << 3 | index);
        keys.min().map_or(0, |key| key as usize % 8)
    })
}

/// Shows the compiler the usual sizes of a set, so that it needs no loop for them.
#[inline(always)]
fn unrolled<T, R>(set: &[T], search: impl Fn(&[T]) -> R) -> R {
    match set.len() {
        8 => search(&set[..8]),
        4 => search(&set[..4]),
        _ => search(set),
    }
}
