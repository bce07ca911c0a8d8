//! A dynamic core's first levels. They change in program order, and each line knows when it arrives.

use super::bookings::{BookedBus, Misses};
use crate::events::MEMORY_START;
use crate::timing::Guesses;
use crate::timing::cache::Cache;
use crate::timing::hierarchy::{OuterLevels, Request};
use crate::timing::layout::CODE_START;
use crate::timing::sets::Line;
use crate::{CacheCounts, DataMiss};
use beltsim_machine::config::{Dynamic, Machine};

pub struct Caches<'a> {
    pub guesses: Guesses<'a>,
    data: Data,
    code: Cache,
    /// The first address past the program's memory.
    end: u64,
}

struct Data {
    cache: Cache,
    /// By way: the cycle of the access that asked for its line.
    asked: Vec<u64>,
    misses: Misses,
    outer: OuterLevels<BookedBus>,
    /// Counts the uses of all levels.
    clock: u64,
}

impl Caches<'_> {
    pub fn new(machine: &Machine, sizes: Dynamic, memory: u64) -> Self {
        let (cache, outer) = (
            Cache::new(machine.l1d),
            OuterLevels::new(machine, BookedBus::new(machine.memory.bandwidth)),
        );
        let data = Data {
            asked: cache.ready.clone(),
            cache,
            misses: Misses::new(sizes.core.misses),
            outer,
            clock: 0,
        };
        let mut caches = Caches {
            guesses: Guesses::new(machine),
            data,
            code: Cache::new(machine.l1i.into()),
            end: 0,
        };
        caches.cover(memory);
        caches
    }

    pub fn cover(&mut self, memory: u64) {
        self.end = u64::from(MEMORY_START) + memory;
    }

    pub fn idle_at(&self) -> u64 {
        self.data.outer.bus().free_at()
    }

    /// If this line of code is missing, the first cycle in which it can be dispatched from.
    #[inline(always)]
    pub fn fetch<'c>(
        &mut self,
        line: Line,
        now: u64,
        counts: impl FnOnce() -> &'c mut CacheCounts,
    ) -> Option<u64> {
        self.data.clock += 1;
        let Some(way) = self.code.find(line) else {
            return Some(self.fetch_missing(line, now, counts()));
        };
        self.code.used[way] = self.data.clock;
        None
    }

    #[inline(never)]
    fn fetch_missing(&mut self, line: Line, now: u64, counts: &mut CacheCounts) -> u64 {
        counts.code_misses += 1;
        let (clock, shift) = (self.data.clock, self.code.shift);
        self.code.allocate(clock, line);
        self.data.outer.bus_mut().forget_before(now);
        self.data.outer.read(
            &mut Request { now, clock, counts },
            CODE_START + (u64::from(line) << shift),
            1 << shift,
        ) + 1
    }

    /// The cycle in which the line of an access arrives, or has arrived.
    #[inline(always)]
    pub fn access<'c>(
        &mut self,
        access: DataMiss,
        [dispatch, issue]: [u64; 2],
        counts: impl FnOnce() -> &'c mut CacheCounts,
    ) -> u64 {
        let Data { cache, asked, clock, .. } = &mut self.data;
        *clock += 1;
        let Some(way) = cache.find(cache.line(access.address)) else {
            return self.miss(access, [dispatch, issue], counts());
        };
        cache.used[way] = *clock;
        if access.writes {
            cache.dirty[way] = true;
        }
        // A younger access that issues sooner is the one that really asks for the line.
        if cache.ready[way] > issue && asked[way] > issue {
            cache.ready[way] -= std::mem::replace(&mut asked[way], issue) - issue;
        }
        cache.ready[way]
    }

    #[inline(never)]
    fn miss(
        &mut self,
        miss: DataMiss,
        [dispatch, issue]: [u64; 2],
        counts: &mut CacheCounts,
    ) -> u64 {
        let (data, end) = (&mut self.data, self.end);
        if miss.address >= end {
            return 0;
        }
        counts.data_misses += 1;
        data.outer.bus_mut().forget_before(dispatch);
        let way = data.fill(miss.address, issue, counts);
        data.cache.dirty[way] = miss.writes;
        let arrival = data.cache.ready[way];
        if let Some(prefetcher) = &mut self.guesses.prefetcher {
            prefetcher.after_miss(miss, &mut |address| {
                if address < end && data.cache.sets.find(data.cache.line(address)).is_none() {
                    data.fill(address, issue, counts);
                }
            });
        }
        arrival
    }
}

impl Data {
    /// Requests a line, and gives its way.
    fn fill(&mut self, address: u64, issue: u64, counts: &mut CacheCounts) -> usize {
        let (line, shift, register) =
            (self.cache.line(address), self.cache.shift, self.misses.best(issue));
        let request = &mut Request { now: issue.max(*register + 1), clock: self.clock, counts };
        let miss = self.cache.allocate(self.clock, line);
        *register = self.outer.read(request, u64::from(line) << shift, 1 << shift);
        (self.cache.ready[miss.way], self.asked[miss.way]) = (*register, issue);
        if let Some(evicted) = miss.dirty {
            self.outer.write_back(request, u64::from(evicted) << shift, 1 << shift);
        }
        miss.way
    }
}
