//! The first-level cache of data. A table with an entry for every line of the memory says where
//! each is held, so that a hit takes two loads, a comparison and a store.

use crate::Error;
use crate::events::MEMORY_START;
use crate::timing::sets::{Line, NO_LINE, Sets, oldest};
use beltsim_machine::config::Machine;
use memmap2::MmapMut;

/// Where a line may be. The ways of the cache come after these two.
const ABSENT: u32 = 0;
/// Takes the accesses that lie past the memory's end, and so are none.
const NOWHERE: u32 = 1;
const FIRST_WAY: u32 = 2;

/// A way as its reads see it, or as its writes do.
#[derive(Clone, Copy)]
struct Side {
    /// The clock of the last such use since the line came, or 0.
    used: u64,
    /// From this clock on, such a use is known to be a plain hit.
    plain_from: u64,
}

pub struct DataCache {
    /// By line: its place, as 32 bits. The system zeroes the pages that are touched, and no others.
    places: MmapMut,
    /// By place: for reads, then for writes.
    sides: Vec<[Side; 2]>,
    /// By way: the cycle in which its data arrives.
    ready: Vec<u64>,
    sets: Sets,
    pub shift: u32,
    pub latency: u64,
    /// The shortest delay of a load.
    delay: u64,
    /// The first address past the program's memory.
    pub end: u64,
}

/// The way that a line has been given.
pub struct Allocation {
    pub way: usize,
    /// The line that it held, if that must be written back.
    pub dirty: Option<Line>,
}

impl DataCache {
    pub fn new(machine: &Machine, (memory, most): (u64, u64)) -> Result<DataCache, Error> {
        let (sets, shift) = (Sets::new(machine.l1d), machine.l1d.line.ilog2());
        let lines = ((u64::from(MEMORY_START) + most) >> shift) as usize + 1;
        let mut sides = vec![
            [Side { used: 0, plain_from: u64::MAX }; 2];
            FIRST_WAY as usize + sets.lines.len()
        ];
        sides[NOWHERE as usize] = [Side { used: 0, plain_from: 0 }; 2];
        let mut cache = DataCache {
            places: MmapMut::map_anon(lines * size_of::<u32>()).or(Err(Error::OutOfMemory))?,
            sides,
            ready: vec![0; sets.lines.len()],
            sets,
            shift,
            latency: machine.l1d.latency.into(),
            delay: machine.latency.load.into(),
            end: MEMORY_START.into(),
        };
        cache.cover(memory);
        Ok(cache)
    }

    fn places(&mut self) -> &mut [u32] {
        bytemuck::cast_slice_mut(&mut self.places)
    }

    pub fn cover(&mut self, memory: u64) {
        let former = std::mem::replace(&mut self.end, u64::from(MEMORY_START) + memory);
        let (former, past) = ((former >> self.shift) as usize, (self.end >> self.shift) as usize);
        self.places()[former] = ABSENT;
        self.places()[past] = NOWHERE;
    }

    /// Takes the accesses up to the first that is no plain hit, and says how many those are.
    /// `stamps` and `start` are as a batch has them.
    #[inline(always)]
    pub fn hit_all(&mut self, addresses: &[u32], stamps: &[u32], start: u64) -> usize {
        let (shift, past) = (self.shift, (self.end >> self.shift) as usize);
        let places = &bytemuck::cast_slice::<_, u32>(&self.places)[..=past];
        let sides = &mut self.sides[..];
        let is_plain = |(&address, &stamp): (&u32, &u32)| {
            let place = places[((address >> shift) as usize).min(past)];
            let (side, clock) =
                (&mut sides[place as usize][stamp as usize & 1], start + u64::from(stamp >> 1));
            let is_plain = clock >= side.plain_from;
            if is_plain {
                side.used = clock;
            }
            is_plain
        };
        addresses.iter().zip(stamps).map(is_plain).take_while(|&is_plain| is_plain).count()
    }

    #[inline(always)]
    pub fn way_of(&mut self, line: Line) -> Option<usize> {
        self.places()[line as usize].checked_sub(FIRST_WAY).map(|way| way as usize)
    }

    /// Gives a line that it does not hold the way that was used longest ago.
    #[inline(always)]
    pub fn allocate(&mut self, line: Line) -> Allocation {
        let set = self.sets.of(line);
        let sides = &mut self.sides[FIRST_WAY as usize..];
        let way = set.start + oldest(&sides[set], |[read, write]| read.used.max(write.used));
        let [_, write] =
            std::mem::replace(&mut sides[way], [Side { used: 0, plain_from: u64::MAX }; 2]);
        let evicted = std::mem::replace(&mut self.sets.lines[way], line);
        if evicted != NO_LINE {
            self.places()[evicted as usize] = ABSENT;
        }
        self.places()[line as usize] = FIRST_WAY + way as u32;
        Allocation { way, dirty: (write.used != 0).then_some(evicted) }
    }

    #[inline(always)]
    pub fn touch(&mut self, way: usize, clock: u64, writes: bool) {
        self.sides[FIRST_WAY as usize + way][usize::from(writes)].used = clock;
    }

    pub fn ready(&mut self, way: usize) -> &mut u64 {
        &mut self.ready[way]
    }

    /// Lets later uses of a way be plain hits. Stalls only grow, so with `stalled` of them so far
    /// it is known from which clock on no load can be late. `retired` is a clock at which a load
    /// waits for the line, so that those which retire no sooner need not.
    #[inline(always)]
    pub fn open(&mut self, way: usize, stalled: u64, retired: Option<u64>) {
        // An access of the last line may reach past the end, and then is none.
        if u64::from(self.sets.lines[way]) + 1 == self.end >> self.shift {
            return;
        }
        let [read, write] = &mut self.sides[FIRST_WAY as usize + way];
        write.plain_from = 0;
        if self.latency <= self.delay {
            let arrived = (self.ready[way] + 1).saturating_sub(stalled + self.delay);
            read.plain_from = read
                .plain_from
                .min(arrived)
                .min(retired.map_or(u64::MAX, |clock| (clock + 1).saturating_sub(self.delay)));
        }
    }
}
