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
        let (line, mut arrival) = (1 << l2.shift, tick.now + l2.latency - 1);
        for part in parts(address, bytes, l2.shift) {
            tick.costs.caches.l2_accesses += 1;
            let ready = if let Some(way) = l2.sets.find(l2.line(part)) {
                l2.used[way] = tick.clock;
                l2.ready[way]
            } else {
                tick.costs.caches.l2_misses += 1;
                let miss = l2.allocate(tick.clock, l2.line(part));
                l2.ready[miss.way] = self.memory.read(tick, line);
                if miss.dirty {
                    self.memory.write(tick, line);
                }
                l2.ready[miss.way]
            };
            arrival = arrival.max(ready);
        }
        arrival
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

/// An address in each line of the second level that a line of the first overlaps.
fn parts(address: u64, bytes: u64, shift: u32) -> impl Iterator<Item = u64> {
    (0..(bytes >> shift).max(1)).map(move |part| address + (part << shift))
}
