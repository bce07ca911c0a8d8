//! What lies behind the two first-level caches: the second level, if any, and the memory.

use super::cache::Cache;
use crate::CacheCounts;
use beltsim_machine::config::Machine;

/// A first level turns to the others.
pub struct Request<'a> {
    pub now: u64,
    /// Never 0, and never less than an earlier request's.
    pub clock: u64,
    pub counts: &'a mut CacheCounts,
}

/// Carries one transfer at a time.
pub trait Bus {
    /// Returns the cycle in which the transfer starts.
    fn transfer(&mut self, now: u64, bytes: u64) -> u64;
}

pub struct OuterLevels<B> {
    l2: Option<Cache>,
    memory: MainMemory<B>,
    /// The cycles that it takes to transfer a full queue of lines.
    queue_cycles: u64,
}

struct MainMemory<B> {
    channel: B,
    latency: u64,
}

/// A bus whose requests come in the order of their cycles.
pub struct Channel {
    bandwidth: u64,
    pub free_at: u64,
}

impl Channel {
    pub fn new(bandwidth: u32) -> Channel {
        Channel { bandwidth: bandwidth.into(), free_at: 0 }
    }
}

impl Bus for Channel {
    fn transfer(&mut self, now: u64, bytes: u64) -> u64 {
        let start = now.max(self.free_at);
        self.free_at = start + bytes.div_ceil(self.bandwidth);
        start
    }
}

impl<B: Bus> MainMemory<B> {
    fn read(&mut self, request: &Request, bytes: u64) -> u64 {
        self.channel.transfer(request.now, bytes) + self.latency - 1
    }

    fn write(&mut self, request: &mut Request, bytes: u64) {
        request.counts.writebacks += 1;
        self.channel.transfer(request.now, bytes);
    }
}

impl<B: Bus> OuterLevels<B> {
    pub fn new(machine: &Machine, channel: B) -> Self {
        let (memory, line) = (machine.memory, machine.l2.unwrap_or(machine.l1d).line);
        OuterLevels {
            l2: machine.l2.map(Cache::new),
            memory: MainMemory { channel, latency: memory.latency.into() },
            queue_cycles: u64::from(memory.queue) * u64::from(line.div_ceil(memory.bandwidth)),
        }
    }

    /// Returns the cycle in which a line of a first level arrives.
    #[inline(always)]
    pub fn read(&mut self, request: &mut Request, address: u64, bytes: u64) -> u64 {
        let Some(l2) = &mut self.l2 else { return self.memory.read(request, bytes) };
        let arrival =
            (request.now + l2.latency - 1).max(read_part(l2, &mut self.memory, request, address));
        if bytes >> l2.shift > 1 {
            arrival.max(self.read_rest(request, address, bytes))
        } else {
            arrival
        }
    }

    /// For a first level whose lines are longer than the second's.
    #[cold]
    fn read_rest(&mut self, request: &mut Request, address: u64, bytes: u64) -> u64 {
        let Some(l2) = &mut self.l2 else { return 0 };
        let rest = parts(address, bytes, l2.shift).skip(1);
        rest.map(|part| read_part(l2, &mut self.memory, request, part)).max().unwrap_or(0)
    }

    /// A first level evicts a dirty line. What the second level doesn't hold goes on to memory.
    pub fn write_back(&mut self, request: &mut Request, address: u64, bytes: u64) {
        let Some(l2) = &mut self.l2 else { return self.memory.write(request, bytes) };
        for part in parts(address, bytes, l2.shift) {
            if !l2.absorb(l2.line(part)) {
                self.memory.write(request, bytes.min(1 << l2.shift));
            }
        }
    }

    pub fn bus(&self) -> &B {
        &self.memory.channel
    }

    pub fn bus_mut(&mut self) -> &mut B {
        &mut self.memory.channel
    }
}

impl OuterLevels<Channel> {
    /// The first cycle in which no more lines wait than the memory's queue holds.
    pub fn queue_has_room(&self) -> u64 {
        self.memory.channel.free_at.saturating_sub(self.queue_cycles)
    }
}

/// Returns the cycle in which the second level has the line.
#[inline(always)]
fn read_part(
    l2: &mut Cache,
    memory: &mut MainMemory<impl Bus>,
    request: &mut Request,
    address: u64,
) -> u64 {
    request.counts.l2_accesses += 1;
    let Some(way) = l2.sets.find(l2.line(address)) else {
        return fetch(l2, memory, request, address);
    };
    l2.used[way] = request.clock;
    l2.ready[way]
}

#[inline(never)]
fn fetch(
    l2: &mut Cache,
    memory: &mut MainMemory<impl Bus>,
    request: &mut Request,
    address: u64,
) -> u64 {
    request.counts.l2_misses += 1;
    let (miss, bytes) = (l2.allocate(request.clock, l2.line(address)), 1 << l2.shift);
    l2.ready[miss.way] = memory.read(request, bytes);
    if miss.dirty.is_some() {
        memory.write(request, bytes);
    }
    l2.ready[miss.way]
}

/// An address in each line of the second level that a line of the first overlaps.
fn parts(address: u64, bytes: u64, shift: u32) -> impl Iterator<Item = u64> {
    (0..(bytes >> shift).max(1)).map(move |part| address + (part << shift))
}
