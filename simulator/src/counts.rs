//! What a run costs.

use beltsim_machine::conasm::Operation;
use beltsim_machine::ops::{Action, Slot};
use serde::{Deserialize, Serialize};
use std::iter::Sum;
use std::ops::{AddAssign, Sub};

/// Declares structs that add up field by field.
macro_rules! counters {
    ($($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $ty:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(default)]
        pub struct $name { $($(#[$field_doc])* pub $field: $ty,)* }

        impl AddAssign for $name {
            fn add_assign(&mut self, other: $name) {
                $(self.$field += other.$field;)*
            }
        }

        impl Sub for $name {
            type Output = $name;

            fn sub(self, earlier: $name) -> $name {
                $name { $($field: self.$field - earlier.$field,)* }
            }
        }

        impl Sum for $name {
            fn sum<I: Iterator<Item = $name>>(parts: I) -> $name {
                let mut sum = $name::default();
                parts.for_each(|part| sum += part);
                sum
            }
        }
    )*};
}

counters! {
    /// The dynamic counts of a run, a function or an instruction. Every operation of an issued
    /// instruction counts, whichever exit is taken.
    Counts {
        /// Exactly `instructions` plus the stalls.
        cycles: u64,
        /// On a dynamic core, the cycles in which something commits.
        instructions: u64,
        operations: u64,
        /// To the scratchpad or to frame memory.
        spills: u64,
        fills: u64,
        rescues: u64,
        /// Copies of a register that take a reader slot.
        moves: u64,
        /// The part of `spills` that goes to frame memory.
        frame_spills: u64,
        frame_fills: u64,
        /// The values that rescues move.
        rescued_values: u64,
        /// The values that taken branches move as their arguments.
        branch_values: u64,
        loads: u64,
        stores: u64,
        /// Host and opaque calls included.
        calls: u64,
        host_calls: u64,
        opaque_calls: u64,
        stalls: Stalls,
        /// Stored under a name that no field of a machine has, since both are columns of a sweep.
        #[serde(rename = "issued")]
        slots: SlotCounts,
        caches: CacheCounts,
        predictor: PredictorCounts,
    }

    /// Stall cycles by their cause.
    Stalls {
        /// A load or a fill from frame memory retired before its data came.
        load: u64,
        /// A store missed while the memory's queue was full.
        store: u64,
        fetch: u64,
        mispredict: u64,
        spiller: u64,
        /// A dynamic core waited for the result of arithmetic, or of a load that hit.
        operands: u64,
        /// It waited for a functional unit.
        units: u64,
    }

    /// Operations by the kind of slot or unit that they take.
    SlotCounts {
        reader: u64,
        exu: u64,
        flow: u64,
        pick: u64,
        writer: u64,
    }

    /// All zero in an ideal run.
    CacheCounts {
        /// Loads, stores, and spills and fills of frame memory.
        data_accesses: u64,
        data_misses: u64,
        /// Lines of code fetched.
        code_accesses: u64,
        code_misses: u64,
        l2_accesses: u64,
        l2_misses: u64,
        /// Dirty lines written to memory.
        writebacks: u64,
    }

    /// All zero in an ideal run.
    PredictorCounts {
        /// Exits of blocks that have several, targets of indirect calls, and return addresses.
        predictions: u64,
        mispredictions: u64,
    }
}

impl Stalls {
    /// Each cause, under the name of its field.
    pub fn by_cause(&self) -> [(&'static str, u64); 7] {
        let Stalls { load, store, fetch, mispredict, spiller, operands, units } = *self;
        [
            ("load", load),
            ("store", store),
            ("fetch", fetch),
            ("mispredict", mispredict),
            ("spiller", spiller),
            ("operands", operands),
            ("units", units),
        ]
    }

    pub fn total(&self) -> u64 {
        self.by_cause().iter().map(|(_, cycles)| cycles).sum()
    }
}

impl SlotCounts {
    pub fn of(mut self, slot: Slot) -> u64 {
        *self.field(slot)
    }

    fn field(&mut self, slot: Slot) -> &mut u64 {
        match slot {
            Slot::Reader => &mut self.reader,
            Slot::Exu => &mut self.exu,
            Slot::Flow => &mut self.flow,
            Slot::Pick => &mut self.pick,
            Slot::Writer => &mut self.writer,
        }
    }
}

impl Counts {
    /// Counts an operation that was issued so many times.
    pub fn add_operation(&mut self, operation: &Operation, times: u64) {
        let action = &operation.action;
        let times_in_memory = if action.reaches_memory() { times } else { 0 };
        self.operations += times;
        *self.slots.field(action.slot()) += times;
        match action {
            Action::Spill(_) | Action::Save(_) => {
                self.spills += times;
                self.frame_spills += times_in_memory;
            }
            Action::Fill { .. } | Action::Restore(_) => {
                self.fills += times;
                self.frame_fills += times_in_memory;
            }
            Action::Rescue => {
                self.rescues += times;
                self.rescued_values += times * operation.operands.len() as u64;
            }
            Action::Move => self.moves += times,
            Action::Load { .. } => self.loads += times,
            Action::Store { .. } => self.stores += times,
            Action::Call(_) => self.calls += times,
            _ => {}
        }
    }
}
