//! Asking for data before a load does.

/// Watches the misses of the first level. See [`crate::Instance::use_prefetcher`].
pub trait Prefetcher {
    /// `request` brings the line of an address into the first level, behind the miss itself.
    fn after_miss(&mut self, miss: DataMiss, request: &mut dyn FnMut(u64));
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DataMiss {
    /// Frame memory comes first, and the program's memory lies above it.
    pub address: u64,
    /// A number that is the same whenever the same instruction misses.
    pub instruction: u32,
    pub writes: bool,
}
