//! The phases of an instruction, apart from calls and exits. The operations of a phase all read
//! the same belt, so each phase gathers its drops and makes them at its end.

use super::decode::Decoded;
use super::frame::{Flight, Value, Work};
use super::{Next, Run};
use crate::Cause;
use crate::state::Tag;
use crate::timing::Layout;
use crate::trace::Stage;
use beltsim_machine::conasm::Operand;
use beltsim_machine::ops::{Action, Address, Alu, Storage, Trap, Type};

impl Run<'_, '_> {
    #[inline]
    pub(super) fn reader_phase(&mut self, readers: &[Decoded]) -> Result<(), Cause> {
        if readers.is_empty() {
            return Ok(());
        }
        for op in readers {
            let value = match op.operation.action {
                Action::Constant(constant) => {
                    self.new_value(Some(op), constant.ty, constant.bits, Tag::PLAIN)
                }
                Action::None(ty) => self.new_value(Some(op), ty, 0, Tag::NONE),
                Action::GetGlobal(global) => {
                    let ty = self.state.program.module().interface.globals[global].ty;
                    self.new_value(Some(op), ty, self.state.globals[global], Tag::PLAIN)
                }
                Action::MemorySize => self.new_value(
                    Some(op),
                    Type::I32,
                    self.state.memory.pages().into(),
                    Tag::PLAIN,
                ),
                Action::Fill { .. } => self.frame.values.storage[op.place],
                Action::Move => self.frame.read(&op.operation.operands[0]),
                _ => unreachable!("not of the reader phase"),
            };
            self.drops.push((value, op.operation.results[0].register));
        }
        self.end_stage(Stage::Reader, readers)
    }

    #[inline]
    pub(super) fn op_phase(&mut self, ops: &[Decoded]) -> Result<(), Cause> {
        for op in ops {
            let (value, work, ready) = self.start(op);
            let due = self.frame.issued + u64::from(op.latency) - 1;
            self.frame.launch(Flight {
                due,
                value,
                register: op.operation.results[0].register,
                work,
                ready,
            });
        }
        while let Some(flight) = self.frame.next_due() {
            let value = self.retire(flight)?;
            self.drops.push((value, flight.register));
        }
        self.end_stage(Stage::Op, ops)
    }

    /// Returns the parts of a [`Flight`] that depend on the operation.
    #[inline]
    fn start(&mut self, op: &Decoded) -> (Value, Work, u64) {
        let operands = &op.operation.operands[..];
        match op.operation.action {
            Action::Alu { alu, immediate, speculative } => {
                let (bits, tag, work) = match self.compute(alu, operands, immediate) {
                    Ok((bits, tag)) => (bits, tag, Work::Nothing),
                    Err(kind) if speculative => (0, Tag::nar(kind), Work::Nothing),
                    Err(kind) => (0, Tag::PLAIN, Work::Fault(kind)),
                };
                (self.new_value(Some(op), alu.result(), bits, tag), work, 0)
            }
            Action::Load { access, address, speculative, .. } => {
                let (address, tag) = self.address(address, operands);
                let mut ready = 0;
                if tag == Tag::PLAIN && self.state.memory.holds(address, access.width) {
                    ready = self.time(|timing, tick| timing.load(tick, Layout::MEMORY + address));
                }
                (
                    self.new_value(Some(op), access.ty, address, tag),
                    Work::Load { access, speculative },
                    ready,
                )
            }
            Action::Fill { from, .. } => {
                let address =
                    self.frame_address(from).expect("the scratchpad is read in the reader phase");
                let ready = self.time(|timing, tick| timing.load(tick, address));
                (self.frame.values.storage[op.place], Work::Nothing, ready)
            }
            _ => unreachable!("not of the op phase"),
        }
    }

    #[inline]
    fn compute(
        &self,
        alu: Alu,
        operands: &[Operand],
        immediate: Option<i32>,
    ) -> Result<(u64, Tag), Trap> {
        let first = self.frame.read(&operands[0]);
        let (second, tag) = match operands.get(1).map(|operand| self.frame.read(operand)) {
            Some(second) => (second.bits, first.tag.then(second.tag)),
            None => (alu.ty.truncate(i64::from(immediate.unwrap_or(0)) as u64), first.tag),
        };
        Ok((if tag == Tag::PLAIN { alu.apply(first.bits, second)? } else { 0 }, tag))
    }

    /// A load reads the memory, and checks its bounds, as of now.
    #[inline]
    fn retire(&mut self, Flight { value, work, ready, .. }: Flight) -> Result<Value, Trap> {
        if ready > 0 {
            self.time(|timing, tick| timing.retire(tick, ready));
        }
        match work {
            Work::Fault(kind) => Err(kind),
            Work::Load { access, speculative } if value.tag == Tag::PLAIN => {
                match self.state.memory.load(value.bits, access) {
                    Ok(bits) => Ok(Value { bits, ..value }),
                    Err(kind) if speculative => Ok(Value { tag: Tag::nar(kind), ..value }),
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
            let operands = &op.operation.operands;
            let predicate = self.frame.read(&operands[0]);
            let picked = self.frame.read(&operands[if predicate.bits != 0 { 1 } else { 2 }]);
            let tag = if predicate.tag == Tag::PLAIN { picked.tag } else { predicate.tag };
            let value = self.new_value(Some(op), picked.ty, picked.bits, tag);
            self.drops.push((value, op.operation.results[0].register));
        }
        self.end_stage(Stage::Pick, picks)
    }

    /// The exits read the belt before the rescue, but act after every other operation.
    #[inline]
    pub(super) fn writer_phase(
        &mut self,
        writers: &[Decoded],
        exits: &[Decoded],
    ) -> Result<Next, Cause> {
        let mut rescue = None;
        for op in writers {
            match op.operation.action {
                Action::Rescue => rescue = Some(op),
                _ => self.write(op)?,
            }
        }
        let decision = self.decide(exits)?;
        if !writers.is_empty() {
            let traced = self.trace_reads(writers);
            if let Some(rescue) = rescue {
                let rescued = rescue
                    .operation
                    .operands
                    .iter()
                    .map(|operand| (self.frame.read(operand), None));
                self.drops.extend(rescued);
                self.frame.values.operands.clear();
            }
            self.drop_and_show(Stage::Writer, traced, false)?;
        }
        self.follow(decision)
    }

    fn write(&mut self, op: &Decoded) -> Result<(), Trap> {
        let (last, others) = op.operation.operands.split_last().expect("it writes a value");
        let value = self.frame.read(last);
        match op.operation.action {
            Action::Spill(to) => {
                self.frame.values.storage[op.place] = value;
                if let Some(address) = self.frame_address(to) {
                    self.time(|timing, tick| timing.store(tick, address));
                }
            }
            Action::Check => drop(value.tag.takes_effect()?),
            Action::SetGlobal(global) => {
                if value.tag.takes_effect()? {
                    self.state.globals[global] = value.bits;
                }
            }
            Action::Store { access, address } => {
                let (address, tag) = self.address(address, others);
                if tag.then(value.tag).takes_effect()? {
                    self.state.memory.store(address, access.width, value.bits)?;
                    self.time(|timing, tick| timing.store(tick, Layout::MEMORY + address));
                }
            }
            _ => unreachable!("not of the writer phase"),
        }
        Ok(())
    }

    #[inline]
    fn address(&self, address: Address, operands: &[Operand]) -> (u64, Tag) {
        let (mut parts, mut tag) = ([0; 2], Tag::PLAIN);
        for (part, operand) in parts.iter_mut().zip(operands) {
            let value = self.frame.read(operand);
            (*part, tag) = (value.bits as u32, tag.then(value.tag));
        }
        (address.resolve(&parts), tag)
    }

    fn frame_address(&self, place: Storage) -> Option<u64> {
        Some(self.frame.stack.top() - self.frame.function.outline.frame.depth(place)?)
    }
}
