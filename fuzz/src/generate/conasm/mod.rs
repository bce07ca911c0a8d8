//! Random conAsm that is valid by construction and as odd as the rules allow: tags everywhere,
//! results in flight across labels, several calls and exits in an instruction.

mod exits;
mod operations;

use super::{declare, one_of};
use beltsim_machine::conasm::*;
use beltsim_machine::config::Machine;
use beltsim_machine::module::{Body, FunctionId, Interface, PAGE_BYTES, Segment, Signature};
use beltsim_machine::ops::Type::{F32, F64, I32, I64};
use beltsim_machine::ops::*;
use cranelift_entity::{EntityRef, PrimaryMap};
use fastrand::Rng;
use std::collections::BTreeMap;

/// Mostly words, so that operands of the right type are at hand.
const TYPES: [Type; 8] = [I32, I32, I32, I32, I32, I64, F32, F64];
/// A block that has found no way out by then ends in a fault.
const MAX_BLOCK_LENGTH: usize = 40;
pub const STORAGE_BYTES: u32 = 8 * TYPES.len() as u32;

/// Mostly small, so that it is a good address or table index.
pub fn constant(rng: &mut Rng, ty: Type) -> Constant {
    let bits = match rng.u8(..10) {
        _ if ty.is_float() => float_bits(rng, ty),
        0 => super::constant(ty, rng).bits,
        1 if rng.bool() => near_end(rng).into(),
        1..4 => rng.u64(..4096),
        _ => rng.u64(..4),
    };
    Constant::new(ty, bits)
}

/// An address near the end of the memory, as it starts or once it has grown.
fn near_end(rng: &mut Rng) -> u32 {
    one_of(rng, &[1, 1, 2]) * PAGE_BYTES as u32 - rng.u32(..72)
}

/// At or beside the values where conversions change. Beside zero and infinity lie NaNs.
fn float_bits(rng: &mut Rng, ty: Type) -> u64 {
    let size = one_of(rng, &[f64::NEG_INFINITY, -1., 0., 1., 31., 32., 63., 64., f64::INFINITY]);
    let value = size.exp2() * one_of(rng, &[1., -1., 1.5]);
    let bits = if ty == F32 { (value as f32).to_bits().into() } else { value.to_bits() };
    bits.wrapping_add_signed(rng.i64(-1..=1))
}

/// The first function has code, as have all but the last two.
pub fn module(rng: &mut Rng, machine: &Machine) -> Module {
    let mut interface = Interface::default();
    let with_code = one_of(rng, &[1, 1, 2, 3]);
    for index in 0..with_code + 2 {
        let mut list = |most| (0..rng.usize(..=most)).map(|_| one_of(rng, &TYPES)).collect();
        let signature = match index > with_code {
            true => Signature { params: vec![I32], results: vec![I32] },
            false => Signature { params: list(5), results: list(4) },
        };
        declare(&mut interface, signature);
    }
    interface.globals = [I32, I64, F32, F64].map(|ty| constant(rng, ty)).into_iter().collect();
    interface.table = (0..4)
        .map(|_| {
            rng.choice(interface.functions.keys().collect::<Vec<_>>()).filter(|_| rng.u8(..8) > 0)
        })
        .collect();
    let bytes = (0..1024).flat_map(|_| (constant(rng, I32).bits as u32).to_le_bytes()).collect();
    interface.memory.data.push(Segment { address: 0, bytes });
    (interface.memory.pages, interface.memory.max_pages) = (1, Some(rng.u32(1..4)));

    let mut bodies = PrimaryMap::new();
    for function in interface.functions.keys().take(with_code) {
        bodies.push(Body::Code(Writer::function(rng, machine, &interface, function)));
    }
    bodies.extend([Body::Opaque, Body::MemoryGrow]);
    Module { interface, bodies }
}

/// A result in flight. Its action and its age tell another edge how to supply the same.
#[derive(Clone)]
struct Flight {
    action: Action,
    register: Option<u16>,
    /// The instructions until it retires, and since it issued.
    left: u32,
    age: u32,
}

impl Flight {
    fn can_fault(&self) -> bool {
        Pending::of(&self.action).unwrap().can_fault()
    }
}

/// What is known at a point of a block.
#[derive(Clone, Default)]
struct Frame {
    operands: Vec<Option<Type>>,
    flights: Vec<Flight>,
    stored: BTreeMap<Storage, Type>,
}

struct Writer<'a> {
    rng: &'a mut Rng,
    machine: &'a Machine,
    interface: &'a Interface,
    signature: &'a Signature,
    /// The chance of an operation that is likely to end the run.
    risk: f32,
    most_labels: usize,
    labels: PrimaryMap<Label, Frame>,
    frame: Frame,
    operations: Vec<Operation>,
    drops: Vec<(Type, Option<u16>)>,
}

impl<'a> Writer<'a> {
    fn function(
        rng: &'a mut Rng,
        machine: &'a Machine,
        interface: &'a Interface,
        id: FunctionId,
    ) -> Code {
        let (signature, risk) = (interface.signature_of(id), one_of(rng, &[0.02, 0.1, 0.3]));
        let frame = Frame { operands: vec![None; machine.operands()], ..Frame::default() };
        let (labels, operations, drops) = Default::default();
        let most_labels = one_of(rng, &[0, 1, 2, 5, 5]);
        let mut writer = Writer {
            rng,
            machine,
            interface,
            signature,
            risk,
            most_labels,
            labels,
            frame,
            operations,
            drops,
        };
        let riding = writer.receive(&signature.params, Storage::Incoming);
        let register = |index| machine.registers.map(|_| index);
        writer.drops =
            riding.into_iter().zip(0..).map(|(ty, index)| (ty, register(index))).collect();
        writer.end_phase();
        writer.labels.push(writer.frame.clone());
        let mut blocks = PrimaryMap::new();
        while blocks.len() < writer.labels.len() {
            blocks.push(writer.block(blocks.next_key()));
        }
        let mut code =
            Code { blocks, scratch_bytes: STORAGE_BYTES, frame_bytes: 2 * STORAGE_BYTES };
        writer.divert_unpassed(&mut code);
        code
    }

    /// Arguments that were stored for a call that never came go to the overflow area instead.
    fn divert_unpassed(&self, code: &mut Code) {
        let instructions = code.blocks.values_mut().flat_map(|block| &mut block.instructions);
        let operations: Vec<_> = instructions.flat_map(|each| &mut each.operations).collect();
        let lists = operations.iter().filter_map(|operation| match operation.action {
            Action::Call(callee) => self.interface.callee_signature(callee),
            _ => None,
        });
        let longest =
            lists.map(|list| list.params.len().max(list.results.len())).max().unwrap_or(0);
        for operation in operations {
            if let Action::Spill(place) | Action::Fill { from: place, .. } = &mut operation.action
                && let Storage::Outgoing(k) = *place
                && self.machine.riders() + k as usize >= longest
            {
                *place = Storage::Frame(STORAGE_BYTES + 8 * k);
            }
        }
    }

    fn block(&mut self, label: Label) -> Block {
        self.frame = self.labels[label].clone();
        let held =
            self.frame.operands.iter().zip(0..).filter_map(|(&ty, index)| Some((ty?, index)));
        let params = held.map(|(ty, index)| Param { place: self.place(index), ty, name: None });
        let arrivals = self.frame.flights.iter().map(|flight| Arrival {
            due: flight.left - 1,
            pending: Pending::of(&flight.action).unwrap(),
            result: Output { register: flight.register, name: None },
        });
        let mut block =
            Block { params: params.collect(), arrivals: arrivals.collect(), ..Block::default() };
        loop {
            // Head for a label, issuing what it expects in flight at the right times.
            let goal = self.rng.choice(1..self.labels.len()).map(Label::new);
            // A goal out of reach would keep results in flight that forbid every other way out.
            let goal = goal.filter(|_| block.instructions.len() <= MAX_BLOCK_LENGTH);
            let wanted = goal.map(|goal| self.labels[goal].flights.clone()).unwrap_or_default();
            for age in (0..=wanted.iter().map(|flight| flight.age).max().unwrap_or(0)).rev() {
                let ends = self.instruction(
                    wanted.iter().filter(|flight| flight.age == age),
                    goal.filter(|_| age == 0),
                    block.instructions.len(),
                );
                block
                    .instructions
                    .push(Instruction { operations: std::mem::take(&mut self.operations) });
                if ends {
                    return block;
                }
            }
        }
    }

    /// Says whether it ends the block. An operation whose operands are not at hand is left out.
    fn instruction<'f>(
        &mut self,
        wanted: impl Iterator<Item = &'f Flight>,
        goal: Option<Label>,
        index: usize,
    ) -> bool {
        self.frame
            .flights
            .iter_mut()
            .for_each(|flight| (flight.left, flight.age) = (flight.left - 1, flight.age + 1));
        self.some(3, Writer::reader);
        self.end_phase();
        wanted.for_each(|flight| _ = self.issue(flight.action.clone(), flight.register));
        self.some(4, |this| {
            let (action, register) = (this.op()?, this.register());
            this.issue(action, register)
        });
        self.frame.flights.sort_by_key(|flight| flight.left);
        for flight in self.frame.flights.extract_if(.., |flight| flight.left == 0) {
            self.drops.push((Pending::of(&flight.action).unwrap().ty(), flight.register));
        }
        self.end_phase();
        self.some(2, Writer::call);
        self.some(2, |this| {
            let ty = this.ty();
            this.add(Action::Pick, &[I32, ty, ty], &[ty])
        });
        self.end_phase();
        self.some(3, Writer::writer);
        let rescued = self.rescue();
        let mut ends = false;
        self.some(2, |this| {
            let last = this.rng.usize(..12) < index;
            ends |= (!ends).then(|| this.exit(goal, last, rescued.as_ref()))??;
            Some(())
        });
        let gives_up = index > MAX_BLOCK_LENGTH || self.dares() && self.rng.u8(..20) == 0;
        if !ends && gives_up && !self.frame.flights.iter().any(Flight::can_fault) {
            self.push(Action::Fault(Trap::Unreachable), Vec::new(), &[]);
            ends = true;
        }
        self.frame.operands = rescued.unwrap_or(self.frame.operands.clone());
        ends
    }

    fn some(&mut self, most: usize, mut add: impl FnMut(&mut Self) -> Option<()>) {
        (0..self.rng.usize(..=most)).for_each(|_| _ = add(self));
    }

    fn ty(&mut self) -> Type {
        one_of(self.rng, &TYPES)
    }

    fn dares(&mut self) -> bool {
        self.rng.f32() < self.risk
    }

    fn place(&self, index: u16) -> Place {
        if self.machine.belt.is_some() { Place::Belt(index) } else { Place::Register(index) }
    }

    fn register(&mut self) -> Option<u16> {
        self.machine.registers.map(|count| self.rng.u16(..count as u16))
    }

    fn operands(&mut self, types: &[Type]) -> Option<Vec<Place>> {
        let mut find = |ty| {
            let fitting: Vec<_> =
                (0..).zip(&self.frame.operands).filter(|&(_, held)| *held == Some(ty)).collect();
            self.rng.choice(fitting).map(|(index, _)| self.place(index))
        };
        types.iter().map(|&ty| find(ty)).collect()
    }

    fn push(&mut self, action: Action, places: Vec<Place>, registers: &[Option<u16>]) {
        let operands = places.into_iter().map(|place| Operand { place, name: None }).collect();
        let results = registers.iter().map(|&register| Output { register, name: None }).collect();
        self.operations.push(Operation { action, operands, results, note: Note::default() });
    }

    /// An operation whose results drop at the end of its phase.
    fn add(&mut self, action: Action, operands: &[Type], results: &[Type]) -> Option<()> {
        let (operands, first) = (self.operands(operands)?, self.register());
        let next = |index| first.map(|first| (first + index) % self.machine.operands() as u16);
        let registers: Vec<_> = (0..results.len() as u16).map(next).collect();
        self.push(action, operands, &registers);
        self.drops.extend(results.iter().copied().zip(registers));
        Some(())
    }

    fn end_phase(&mut self) {
        for (ty, register) in self.drops.drain(..) {
            if register.is_none() {
                self.frame.operands.rotate_right(1);
            }
            self.frame.operands[usize::from(register.unwrap_or(0))] = Some(ty);
        }
    }
}
