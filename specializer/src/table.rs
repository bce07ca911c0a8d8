//! Side tables that are allocated once.

use cranelift_entity::{EntityRef, SecondaryMap};

/// A table with room for so many keys. One that grows as it is written spends longer on that than
/// most passes spend on their work.
pub fn table<K: EntityRef, V: Clone + Default>(keys: usize) -> SecondaryMap<K, V> {
    filled(keys, V::default())
}

/// The same, with another default.
pub fn filled<K: EntityRef, V: Clone>(keys: usize, default: V) -> SecondaryMap<K, V> {
    let mut table = SecondaryMap::with_default(default);
    table.resize(keys);
    table
}
