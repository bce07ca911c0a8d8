//! Keeping the calling convention: the moves around calls, and the spills of what they overwrite.

use super::flow::{Flow, Live, Register, in_turn, operation, register, step_back, written};
use crate::ssa::{Function, Value};
use beltsim_machine::conasm::{Label, Name, Note, Operand, Operation, Output, Place, Reason};
use beltsim_machine::ops::{Action, Callee, Convention, Storage, Type};
use cranelift_entity::EntityRef;
use std::collections::{BTreeMap, BTreeSet};

const SLOT_BYTES: u32 = 8;

pub fn type_of(function: &Function, name: Option<Name>) -> Type {
    function.types[Value::from_u32(name.expect("each value has its name").as_u32())]
}

/// Returns the new size of the frame.
pub fn keep_convention(
    flow: &mut Flow,
    function: &Function,
    frame_bytes: u32,
    convention: Convention,
) -> u32 {
    let (on_entry, entry) = (flow.liveness(), Label::new(0));
    let mut writer = Writer {
        function,
        convention,
        spare: flow.spare,
        first_slot: frame_bytes.next_multiple_of(SLOT_BYTES),
        slots: BTreeMap::new(),
        written: Vec::new(),
        spilled: BTreeSet::new(),
        lost: Live::new(),
        copies: Vec::new(),
    };
    for label in flow.blocks.keys() {
        let mut live = flow.live_after(label, &on_entry);
        let operations = std::mem::take(&mut flow.blocks[label].operations);
        // What is live after each call, the last call first.
        let mut after_calls = Vec::new();
        for operation in operations.iter().rev() {
            after_calls.extend(matches!(operation.action, Action::Call(_)).then(|| live.clone()));
            step_back(&mut live, operation);
        }
        if label == entry {
            let received =
                flow.parameters.iter().zip(0..).filter(|(to, _)| live.contains_key(&register(to)));
            let moves = received
                .map(|(to, from)| (Operand { place: Place::Register(from), ..*to }, register(to)));
            writer.move_all(moves, Note::default());
        }
        operations.into_iter().for_each(|operation| writer.add(operation, &mut after_calls));
        flow.blocks[label].operations = writer.finish_block();
    }

    writer.first_slot + SLOT_BYTES * writer.slots.len() as u32
}

/// Rewrites one block after another. A register that a call overwrites is filled only when it is
/// next read, or at the end of the block, so calls in a row share one spill.
struct Writer<'a> {
    function: &'a Function,
    convention: Convention,
    spare: Register,
    first_slot: u32,
    /// Each register has a slot in the frame, once it needs one.
    slots: BTreeMap<Register, u32>,
    written: Vec<Operation>,
    /// The registers whose values are in their slots.
    spilled: BTreeSet<Register>,
    /// Those of them whose values are only there.
    lost: Live,
    /// Pairs of registers that hold the same value.
    copies: Vec<[Register; 2]>,
}

impl Writer<'_> {
    fn add(&mut self, mut operation: Operation, after_calls: &mut Vec<Live>) {
        let note = Note { reason: Some(Reason::Convention), ..operation.note };
        let is_read = |lost: Register| {
            operation.action.is_exit()
                || operation.operands.iter().any(|operand| register(operand) == lost)
        };
        for (register, name) in
            self.lost.extract_if(.., |&lost, _| is_read(lost)).collect::<Vec<_>>()
        {
            let fill = Action::Fill { from: self.slot(register), ty: type_of(self.function, name) };
            self.push(self::operation(
                fill,
                &[],
                &[Output { register: Some(register), name }],
                note,
            ));
            self.spilled.insert(register);
        }
        match operation.action {
            Action::Call(_) => {
                self.call(operation, &after_calls.pop().expect("each call has its list"), note)
            }
            Action::Return { .. } => {
                self.pass(&mut operation.operands, note);
                self.push(operation);
            }
            _ => self.push(operation),
        }
    }

    fn call(&mut self, mut call: Operation, live: &Live, note: Note) {
        let results: Vec<_> = written(&call).collect();
        let preserved = self.convention.preserved();
        let endangered =
            live.iter().filter(|(r, _)| !preserved.contains(r) && !results.contains(r));
        let endangered: Live = endangered.map(|(&register, &name)| (register, name)).collect();
        for (&register, &name) in
            endangered.iter().filter(|(r, _)| !self.spilled.contains(r)).collect::<Vec<_>>()
        {
            let spill = Action::Spill(self.slot(register));
            self.written.push(operation(
                spill,
                &[Operand { place: Place::Register(register), name }],
                &[],
                note,
            ));
        }
        // An index stays where it is, unless an argument goes there.
        let count = call.operands.len();
        let is_clear = matches!(call.action, Action::Call(Callee::Indirect(_)))
            && usize::from(register(&call.operands[count - 1])) >= count - 1;
        self.pass(&mut call.operands[..count - usize::from(is_clear)], note);

        let mut received = Vec::new();
        for (result, from) in call.results.iter_mut().zip(0..) {
            let to = result.register.replace(from).filter(|to| live.contains_key(to));
            received.extend(
                to.map(|to| (Operand { place: Place::Register(from), name: result.name }, to)),
            );
        }
        self.written.push(call);
        self.copies.clear();
        self.move_all(received, note);
        (self.spilled, self.lost) = (endangered.keys().copied().collect(), endangered);
    }

    /// Puts these operands in `r0` onward.
    fn pass(&mut self, operands: &mut [Operand], note: Note) {
        let is_there = |&(from, to): &(Operand, Register)| {
            self.copies.contains(&[to, register(&from)])
                || self.copies.contains(&[register(&from), to])
        };
        let moves: Vec<_> =
            operands.iter().copied().zip(0..).filter(|pair| !is_there(pair)).collect();
        self.move_all(moves, note);
        operands.iter_mut().zip(0..).for_each(|(operand, to)| operand.place = Place::Register(to));
    }

    fn move_all(&mut self, moves: impl IntoIterator<Item = (Operand, Register)>, note: Note) {
        let note = Note { reason: Some(Reason::Convention), ..note };
        in_turn(moves, self.spare, note).into_iter().for_each(|copy| self.push(copy));
    }

    fn push(&mut self, operation: Operation) {
        for to in written(&operation) {
            self.spilled.remove(&to);
            self.copies.retain(|pair| !pair.contains(&to));
            self.copies.extend(
                (operation.action == Action::Move).then(|| [register(&operation.operands[0]), to]),
            );
        }
        self.written.push(operation);
    }

    fn slot(&mut self, register: Register) -> Storage {
        let next = self.slots.len() as u32;
        Storage::Frame(self.first_slot + SLOT_BYTES * *self.slots.entry(register).or_insert(next))
    }

    fn finish_block(&mut self) -> Vec<Operation> {
        self.spilled.clear();
        self.copies.clear();
        std::mem::take(&mut self.written)
    }
}
