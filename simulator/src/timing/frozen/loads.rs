//! The pass over a batch's data accesses, and what becomes of the loads that may be late.

use super::agenda::{Retirement, Step, When};
use super::data::DataCache;
use super::{Frozen, Tick};
use crate::DataMiss;
use crate::events::{Batch, Catalog, End, PendingLoad, Stretch};
use crate::timing::hierarchy::{Channel, OuterLevels};
use crate::timing::sets::Line;

/// A load whose data may not be there when it retires.
#[derive(Clone, Copy)]
pub struct LateLoad {
    flight: PendingLoad,
    /// The cycle in which its data arrives.
    ready: u64,
    /// How many calls its frame is waiting for, one within the other.
    depth: u32,
}

impl Frozen<'_> {
    #[inline(never)]
    pub(super) fn access_all(&mut self, batch: &Batch, catalog: &Catalog) {
        for load in std::mem::take(&mut self.late) {
            self.follow(batch, catalog, load, 0, false);
        }
        let (addresses, stamps) = (batch.addresses(), batch.stamps());
        let mut next = 0;
        loop {
            next += self.data.hit_all(&addresses[next..], &stamps[next..], batch.start);
            if next == addresses.len() {
                return;
            }
            self.access(batch, catalog, next);
            next += 1;
        }
    }

    /// One that misses, or whose line may still be on its way.
    #[inline(never)]
    fn access(&mut self, batch: &Batch, catalog: &Catalog, index: usize) {
        let (owner, address) = (batch.owner(index), u64::from(batch.addresses()[index]));
        let visit = batch.visits()[owner];
        let stretch = &catalog.stretches[visit.stretch];
        let access =
            catalog.accesses[stretch.from.access as usize + index - visit.accesses as usize];
        if address + u64::from(access.width.bytes()) > self.data.end {
            return;
        }
        let writes = access.result.is_none();
        self.catch_up(
            batch,
            When::within(owner, access.instruction, if writes { Step::Store } else { Step::Load }),
        );

        let (instruction, clock) = (
            stretch.block + access.instruction,
            batch.start + u64::from(batch.stamps()[index] >> 1),
        );
        let tick = &mut self.books.tick(instruction, clock, self.mistakes.before(visit.choices));
        let (data, outer) = (&mut self.data, &mut self.outer);
        let line = (address >> data.shift) as Line;
        let held = data.way_of(line);
        let way = held.unwrap_or_else(|| fill(data, outer, tick, line));
        data.touch(way, clock, writes);
        let (arrival, issued) = (*data.ready(way), tick.now);
        if held.is_none() {
            tick.costs.caches.data_misses += 1;
            if writes {
                tick.stall_until(outer.queue_has_room(), |stalls| &mut stalls.store);
            }
        }
        let stalled = tick.now - clock;

        let ready = arrival.max(issued + data.latency - 1);
        let late = access
            .result
            .filter(|flight| ready > issued + u64::from(flight.due - access.instruction));
        let retired = late.and_then(|flight| {
            let load = LateLoad { flight, ready, depth: 0 };
            if flight.due < stretch.to.retired {
                Some(self.retire_in(batch, owner, stretch, load))
            } else {
                self.follow(batch, catalog, load, owner, true)
            }
        });
        self.data.open(way, stalled, retired);
        if held.is_none() && self.guesses.prefetcher.is_some() {
            let miss = DataMiss { address, instruction, writes };
            self.prefetch(miss, clock, self.mistakes.before(visit.choices));
        }
    }

    /// Follows a load from a visit on, to put its retirement on the agenda, and gives the clock of
    /// that. It is dropped if a branch discards it, or as soon as it can no longer be late.
    #[inline(never)]
    fn follow(
        &mut self,
        batch: &Batch,
        catalog: &Catalog,
        mut load: LateLoad,
        first: usize,
        is_issuer: bool,
    ) -> Option<u64> {
        let (_, visits) = batch.visits().split_last().expect("one marks the end");
        for (index, visit) in visits.iter().enumerate().skip(first) {
            if batch.start + u64::from(visit.clock) + self.books.stalled >= load.ready {
                return None;
            }
            let stretch = &catalog.stretches[visit.stretch];
            if stretch.resumes.is_some() && (index > first || !is_issuer) {
                // Its own frame has been unwound, if that was not waiting.
                load.depth = load.depth.checked_sub(1)?;
            }
            match stretch.end {
                _ if load.depth == 0 && load.flight.due < stretch.to.retired => {
                    return Some(self.retire_in(batch, index, stretch, load));
                }
                End::Exit(..) if load.depth == 0 => {
                    load.flight = catalog.hand_on(visit.stretch, load.flight)?
                }
                End::Call(_) => load.depth += 1,
                End::Exit(..) | End::Cut => {}
            }
        }
        self.late.push(load);
        None
    }

    /// Puts a retirement within a visit on the agenda, and gives its clock.
    #[inline(always)]
    fn retire_in(&mut self, batch: &Batch, index: usize, stretch: &Stretch, load: LateLoad) -> u64 {
        let (visit, due) = (batch.visits()[index], load.flight.due);
        let clock = batch.start + u64::from(visit.clock + due + 1 - stretch.from.issued);
        let penalties = self.books.penalty * u64::from(self.mistakes.before(visit.choices));
        self.agenda.add(Retirement {
            when: When::within(index, due, Step::Retire),
            instruction: stretch.block + due,
            stalled: load.ready.saturating_sub(clock + penalties),
        });
        clock
    }

    #[cold]
    fn prefetch(&mut self, miss: DataMiss, clock: u64, mistakes: u32) {
        let Frozen { guesses, data, outer, books, .. } = self;
        let Some(prefetcher) = &mut guesses.prefetcher else { return };
        let tick = &mut books.tick(miss.instruction, clock, mistakes);
        prefetcher.after_miss(miss, &mut |address| {
            let line = (address >> data.shift) as Line;
            if address < data.end && data.way_of(line).is_none() {
                let way = fill(data, outer, tick, line);
                data.touch(way, clock, false);
            }
        });
    }
}

/// Requests a line, and gives its way.
#[inline(always)]
fn fill(
    data: &mut DataCache,
    outer: &mut OuterLevels<Channel>,
    tick: &mut Tick,
    line: Line,
) -> usize {
    let (allocation, shift) = (data.allocate(line), data.shift);
    *data.ready(allocation.way) =
        outer.read(&mut tick.request(), u64::from(line) << shift, 1 << shift);
    if let Some(evicted) = allocation.dirty {
        outer.write_back(&mut tick.request(), u64::from(evicted) << shift, 1 << shift);
    }
    allocation.way
}
