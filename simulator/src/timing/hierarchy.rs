//! What lies behind the two first-level caches: the second level, if any, and the memory.

use super::Tick;
use super::cache::Cache;
use beltsim_machine::config::Machine;

pub struct OuterLevels {
    l2: Option<Cache>,
    memory: MainMemory,
    /// The cycles that it takes to transfer a full queue of lines.
    queue_cycles: u64,
}

struct MainMemory {
    channel: Channel,
    latency: u64,
}

/// Carries one transfer at a time, in the order of their requests.
pub struct Channel {
    bandwidth: u64,
    pub free_at: u64,
}

impl Channel {
    pub fn new(bandwidth: u32) -> Channel {
        Channel { bandwidth: bandwidth.into(), free_at: 0 }
    }

    /// Returns the cycle in which the transfer starts.
    pub fn transfer(&mut self, now: u64, bytes: u64) -> u64 {
        let start = now.max(self.free_at);
        self.free_at = start + bytes.div_ceil(self.bandwidth);
        start
    }
}

impl MainMemory {
    fn read(&mut self, tick: &Tick, bytes: u64) -> u64 {
        self.channel.transfer(tick.now, bytes) + self.latency - 1
    }

    fn write(&mut self, tick: &mut Tick, bytes: u64) {
        tick.costs.caches.writebacks += 1;
        self.channel.transfer(tick.now, bytes);
    }
}

impl OuterLevels {
    pub fn new(machine: &Machine) -> OuterLevels {
        let (memory, line) = (machine.memory, machine.l2.unwrap_or(machine.l1d).line);
        OuterLevels {
            l2: machine.l2.map(Cache::new),
            memory: MainMemory {
                channel: Channel::new(memory.bandwidth),
                latency: memory.latency.into(),
            },
            queue_cycles: u64::from(memory.queue) * u64::from(line.div_ceil(memory.bandwidth)),
        }
    }

    /// Returns the cycle in which a line of a first level arrives.
    #[inline(always)]
    pub fn read(&mut self, tick: &mut Tick, address: u64, bytes: u64) -> u64 {
        let Some(l2) = &mut self.l2 else { return self.memory.read(tick, bytes) };
        let arrival =
            (tick.now + l2.latency - 1).max(read_part(l2, &mut self.memory, tick, address));
        if bytes >> l2.shift > 1 {
            arrival.max(self.read_rest(tick, address, bytes))
        } else {
            arrival
        }
    }

    /// For a first level whose lines are longer than the second's.
    #[cold]
    fn read_rest(&mut self, tick: &mut Tick, address: u64, bytes: u64) -> u64 {
        let Some(l2) = &mut self.l2 else { return 0 };
        let rest = parts(address, bytes, l2.shift).skip(1);
        rest.map(|part| read_part(l2, &mut self.memory, tick, part)).max().unwrap_or(0)
    }

    /// A first level evicts a dirty line. What the second level doesn't hold goes on to memory.
    pub fn write_back(&mut self, tick: &mut Tick, address: u64, bytes: u64) {
        let Some(l2) = &mut self.l2 else { return self.memory.write(tick, bytes) };
        for part in parts(address, bytes, l2.shift) {
            if !l2.absorb(l2.line(part)) {
                self.memory.write(tick, bytes.min(1 << l2.shift));
            }
        }
    }

    /// The cycle in which the memory has done all that it has been asked.
    pub fn free_at(&self) -> u64 {
        self.memory.channel.free_at
    }

    /// The first cycle in which no more lines wait than the memory's queue holds.
    pub fn queue_has_room(&self) -> u64 {
        self.memory.channel.free_at.saturating_sub(self.queue_cycles)
    }
}

/// Returns the cycle in which the second level has the line.
#[inline(always)]
fn read_part(l2: &mut Cache, memory: &mut MainMemory, tick: &mut Tick, address: u64) -> u64 {
    tick.costs.caches.l2_accesses += 1;
    let Some(way) = l2.sets.find(l2.line(address)) else { return fetch(l2, memory, tick, address) };
    l2.used[way] = tick.clock;
    l2.ready[way]
}

#[inline(never)]
fn fetch(l2: &mut Cache, memory: &mut MainMemory, tick: &mut Tick, address: u64) -> u64 {
    tick.costs.caches.l2_misses += 1;
    let (miss, bytes) = (l2.allocate(tick.clock, l2.line(address)), 1 << l2.shift);
    l2.ready[miss.way] = memory.read(tick, bytes);
    if miss.dirty {
        memory.write(tick, bytes);
    }
    l2.ready[miss.way]
}

/// An address in each line of the second level that a line of the first overlaps.
fn parts(address: u64, bytes: u64, shift: u32) -> impl Iterator<Item = u64> {
    (0..(bytes >> shift).max(1)).map(move |part| address + (part << shift))
}
