//! What a frame stores, where that lies in frame memory, and the limit on all frames together.

use beltsim_machine::conasm::{Code, Verified};
use beltsim_machine::module::{FunctionId, Signature};
use beltsim_machine::ops::{Action, Convention, Storage, Trap};

/// For the scratchpads and the frame memory of all active calls.
pub const MAX_STACK_BYTES: u64 = 64 << 20;
pub const MAX_CALL_DEPTH: u64 = 1 << 17;

/// An argument or a result that does not ride the belt takes this many bytes.
const PASSED_BYTES: u64 = 8;

/// The frames up to and including the running one, in one word that compiled code keeps in a
/// register. The low half is their charge against the limit, and the high half their frame memory.
#[derive(Clone, Copy, Debug, Default)]
#[repr(transparent)]
pub struct Stack(pub u64);

impl Stack {
    /// Below the first frame lies only what is passed to it or from it.
    pub fn empty(signature: &Signature, convention: Convention) -> Stack {
        let bytes = convention.place_count(signature) as u64 * PASSED_BYTES;
        Stack(bytes << 32 | bytes)
    }

    pub fn push(self, frame: &FrameLayout) -> Result<Stack, Trap> {
        let pushed = Stack(self.0 + frame.word());
        (pushed.charge() <= MAX_STACK_BYTES).then_some(pushed).ok_or(Trap::StackExhausted)
    }

    pub fn pop(self, frame: &FrameLayout) -> Stack {
        Stack(self.0 - frame.word())
    }

    pub fn bytes_left(self) -> u64 {
        MAX_STACK_BYTES.saturating_sub(self.charge())
    }

    fn charge(self) -> u64 {
        self.0 & u64::from(u32::MAX)
    }

    /// The end of the running frame's memory.
    pub fn top(self) -> u64 {
        self.0 >> 32
    }
}

/// A frame's memory is its overflow area, the registers that it saves, then what it passes to callees, the first at the top.
pub struct FrameLayout {
    /// Every place that the function uses, sorted. An engine keeps a value for each.
    pub places: Vec<Storage>,
    pub memory_bytes: u64,
    /// On a dynamic core, sorted. They follow the overflow area.
    saved_registers: Vec<u16>,
    overflow_bytes: u64,
    /// Against [`MAX_STACK_BYTES`]. Its minimum makes the one limit bound the depth too.
    pub charge: u64,
    /// What the spiller saves when this function calls.
    pub saved_bytes: u64,
}

impl FrameLayout {
    pub fn new(program: &Verified, function: FunctionId, code: &Code) -> FrameLayout {
        let (interface, machine) = (&program.module().interface, program.machine());
        let passed = |signature| machine.convention().place_count(signature) as u32;
        let mut places: Vec<_> =
            (0..passed(interface.signature_of(function))).map(Storage::Incoming).collect();
        let mut outgoing = 0;
        let instructions = code.blocks.values().flat_map(|block| &block.instructions);
        for operation in instructions.flat_map(|instruction| &instruction.operations) {
            match operation.action {
                Action::Call(callee) => {
                    outgoing = outgoing.max(interface.callee_signature(callee).map_or(0, passed))
                }
                Action::Spill(place) | Action::Fill { from: place, .. } => places.push(place),
                _ => {}
            }
        }
        places.extend((0..outgoing).map(Storage::Outgoing));
        places.sort_unstable();
        places.dedup();

        let overflow = u64::from(code.frame_bytes).next_multiple_of(PASSED_BYTES);
        let saved_registers =
            if machine.is_dynamic() { code.saved_registers() } else { Vec::new() };
        let memory_bytes =
            overflow + (saved_registers.len() as u64 + u64::from(outgoing)) * PASSED_BYTES;
        let scratch_bytes = u64::from(code.scratch_bytes);
        // A frame that is too large by itself need only stay so.
        let charge = (memory_bytes + scratch_bytes)
            .clamp(MAX_STACK_BYTES / MAX_CALL_DEPTH, MAX_STACK_BYTES + 1);
        FrameLayout {
            places,
            saved_registers,
            overflow_bytes: overflow,
            memory_bytes: memory_bytes.min(charge),
            charge,
            saved_bytes: 8 * machine.operands() as u64 + scratch_bytes,
        }
    }

    /// What this frame adds to a [`Stack`].
    pub fn word(&self) -> u64 {
        self.memory_bytes << 32 | self.charge
    }

    pub fn index(&self, place: Storage) -> usize {
        self.places.binary_search(&place).expect("every place is listed")
    }

    /// How far from the start of the frame's memory a register is saved.
    pub fn saved_at(&self, register: u16) -> u32 {
        let index = self.saved_registers.partition_point(|&other| other < register);
        (self.overflow_bytes + index as u64 * PASSED_BYTES) as u32
    }

    /// How far below [`Stack::top`] a place lies. `None` for the scratchpad.
    pub fn depth(&self, place: Storage) -> Option<u64> {
        let passed = |k: u32| (u64::from(k) + 1) * PASSED_BYTES;
        match place {
            Storage::Scratch(_) => None,
            Storage::Frame(address) => Some(self.memory_bytes.saturating_sub(address.into())),
            Storage::Incoming(k) => Some(self.memory_bytes + passed(k)),
            Storage::Outgoing(k) => Some(passed(k)),
        }
    }
}
