//! The phases of an instruction, apart from its calls and its exits.

use super::Run;
use super::decode::Decoded;
use super::frame::{Flight, Work};
use super::value::Value;
use crate::Cause;
use crate::state::Tag;
use crate::trace::Stage;
use beltsim_machine::conasm::Place;
use beltsim_machine::ops::{Action, Address, Storage, Trap, Type};

impl Run<'_, '_> {
    #[inline]
    pub(super) fn reader_phase(&mut self, readers: &[Decoded]) -> Result<(), Cause> {
        if readers.is_empty() {
            return Ok(());
        }
        for op in readers {
            let value = match op.action {
                Action::Fill { .. } => self.frame.storage[op.place],
                Action::Constant(constant) => {
                    self.new_value(op.maker, constant.ty, constant.bits, Tag::PLAIN)
                }
                Action::None(ty) => self.new_value(op.maker, ty, 0, Tag::NONE),
                Action::GetGlobal(global) => {
                    let ty = self.state.program.module().interface.globals[global].ty;
                    self.new_value(op.maker, ty, self.state.globals[global], Tag::PLAIN)
                }
                Action::MemorySize => self.new_value(
                    op.maker,
                    Type::I32,
                    self.state.memory.pages().into(),
                    Tag::PLAIN,
                ),
                Action::Move => self.read(op.operands[0]),
                _ => unreachable!("not of the reader phase"),
            };
            self.frame.operands.drop(value, op.register());
        }
        self.end_stage(Stage::Reader, readers)
    }

    #[inline]
    pub(super) fn op_phase(&mut self, ops: &[Decoded]) -> Result<(), Cause> {
        for op in ops.iter().filter(|op| !op.is_quick) {
            let (value, work) = self.start(op);
            let due = self.frame.issued + u64::from(op.latency) - 1;
            self.frame.in_flight.launch(Flight { due, value, register: op.register(), work });
        }
        while let Some(&Flight { value, register, work, .. }) =
            self.frame.in_flight.next_due(self.frame.issued)
        {
            let value = self.retire(value, work)?;
            self.frame.operands.drop(value, register);
        }
        for op in ops.iter().filter(|op| op.is_quick) {
            let value = self.compute(op)?;
            self.frame.operands.drop(value, op.register());
        }
        self.end_stage(Stage::Op, ops)
    }

    /// Returns the parts of a [`Flight`] that depend on the operation.
    #[inline]
    fn start(&mut self, op: &Decoded) -> (Value, Work) {
        match op.action {
            Action::Load { access, address, speculative, .. } => {
                let (whole, tag) = self.address(address, &op.operands);
                self.state.recorder.report(tag.reported(whole, address));
                (self.new_value(op.maker, op.ty, whole, tag), Work::Load { access, speculative })
            }
            Action::Fill { from, .. } => {
                self.report_place(from);
                (self.frame.storage[op.place], Work::Nothing)
            }
            _ => match self.compute(op) {
                Ok(value) => (value, Work::Nothing),
                Err(kind) => (self.new_value(op.maker, op.ty, 0, Tag::PLAIN), Work::Fault(kind)),
            },
        }
    }

    /// The result of arithmetic, or the fault at its retirement.
    #[inline(always)]
    fn compute(&mut self, op: &Decoded) -> Result<Value, Trap> {
        let Action::Alu { alu, immediate, speculative } = op.action else {
            unreachable!("not arithmetic")
        };
        let first = self.read(op.operands[0]);
        let (second, tag) = match op.operands.get(1).map(|&place| self.read(place)) {
            Some(second) => (second.bits, first.tag().with(second.tag())),
            None => (alu.ty.truncate(i64::from(immediate.unwrap_or(0)) as u64), first.tag()),
        };
        let (bits, tag) = match (tag == Tag::PLAIN).then(|| alu.apply(first.bits, second)) {
            None => (0, tag),
            Some(Ok(bits)) => (bits, tag),
            Some(Err(kind)) if speculative => (0, Tag::nar(kind)),
            Some(Err(kind)) => return Err(kind),
        };
        Ok(self.new_value(op.maker, op.ty, bits, tag))
    }

    /// A load reads the memory, and checks its bounds, as of now.
    #[inline]
    fn retire(&self, value: Value, work: Work) -> Result<Value, Trap> {
        match work {
            Work::Fault(kind) => Err(kind),
            Work::Load { access, speculative } if value.tag() == Tag::PLAIN => {
                match self.state.memory.load(value.bits, access) {
                    Ok(bits) => Ok(value.with_bits(bits)),
                    Err(kind) if speculative => Ok(value.with_tag(Tag::nar(kind))),
                    Err(kind) => Err(kind),
                }
            }
            _ => Ok(value),
        }
    }

    #[inline]
    pub(super) fn pick_phase(&mut self, picks: &[Decoded]) -> Result<(), Cause> {
        if picks.is_empty() {
            return Ok(());
        }
        for op in picks {
            let predicate = self.read(op.operands[0]);
            let picked = self.read(op.operands[1 + usize::from(predicate.bits == 0)]);
            let tag = if predicate.tag() == Tag::PLAIN { picked.tag() } else { predicate.tag() };
            let value = self.new_value(op.maker, picked.ty(), picked.bits, tag);
            self.frame.operands.drop(value, op.register());
        }
        self.end_stage(Stage::Pick, picks)
    }

    #[inline]
    pub(super) fn writer_phase(&mut self, writers: &[Decoded]) -> Result<(), Cause> {
        if writers.is_empty() {
            return Ok(());
        }
        for op in writers {
            match op.action {
                Action::Rescue => self.frame.operands.drop_list(&op.operands, &[]),
                // Each frame has registers of its own here.
                Action::Save(_) | Action::Restore(_) => {}
                _ => self.write(op)?,
            }
        }
        // The front of the belt stays, since the exits read it as it was before the rescue.
        self.land(Stage::Writer, writers, false)
    }

    #[inline]
    fn write(&mut self, op: &Decoded) -> Result<(), Trap> {
        let (&last, others) = op.operands.split_last().expect("it writes a value");
        let value = self.read(last);
        match op.action {
            Action::Spill(to) => {
                self.frame.storage[op.place] = value;
                self.report_place(to);
            }
            Action::Check => _ = value.tag().takes_effect()?,
            Action::SetGlobal(global) => {
                if value.tag().takes_effect()? {
                    self.state.globals[global] = value.bits;
                }
            }
            Action::Store { access, address } => {
                let (whole, tag) = self.address(address, others);
                let tag = tag.with(value.tag());
                if tag.takes_effect()? {
                    self.state.memory.store(whole, access.width, value.bits)?;
                }
                self.state.recorder.report(tag.reported(whole, address));
            }
            _ => unreachable!("not of the writer phase"),
        }
        Ok(())
    }

    #[inline(always)]
    fn address(&self, address: Address, operands: &[Place]) -> (u64, Tag) {
        let (mut parts, mut tag) = ([0; 2], Tag::PLAIN);
        for (part, &place) in parts.iter_mut().zip(operands) {
            let value = self.read(place);
            (*part, tag) = (value.bits as u32, tag.with(value.tag()));
        }
        (address.resolve(&parts), tag)
    }

    fn report_place(&mut self, place: Storage) {
        if let Some(depth) = self.frame.function.outline.frame.depth(place) {
            self.state.recorder.report((self.frame.stack.top() - depth) as u32);
        }
    }
}
