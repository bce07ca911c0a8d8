//! The operations of each phase, but for rescues and exits.

use super::{Flight, TYPES, Writer, constant, near_end};
use crate::generate::one_of;
use beltsim_machine::module::FunctionId;
use beltsim_machine::ops::Type::{self, I32};
use beltsim_machine::ops::{Access, Action, Address, Alu, Base, Callee, Storage, Width};
use cranelift_entity::EntityRef;

impl Writer<'_> {
    fn stored(&mut self, in_scratchpad: bool) -> Option<Action> {
        let places = self
            .frame
            .stored
            .iter()
            .filter(|(place, _)| matches!(place, Storage::Scratch(_)) == in_scratchpad);
        self.rng.choice(places.collect::<Vec<_>>()).map(|(&from, &ty)| Action::Fill { from, ty })
    }

    pub(super) fn reader(&mut self) -> Option<()> {
        let ty = self.ty();
        let action = match self.rng.u8(..12) {
            0 if self.dares() => Action::None(ty),
            1 if self.machine.registers.is_some() => return self.add(Action::Move, &[ty], &[ty]),
            2 => Action::GetGlobal(
                self.rng.choice(self.interface.globals.keys().collect::<Vec<_>>())?,
            ),
            3 => Action::MemorySize,
            4..7 => self.stored(true)?,
            _ => Action::Constant(constant(self.rng, ty)),
        };
        let typing = action.typing(self.interface, &[], 0).unwrap();
        self.add(action, &[], &typing.results)
    }

    fn access(&mut self, is_load: bool) -> (Access, Address) {
        let mut access = Access::whole(self.ty());
        let width = one_of(self.rng, &[Width::One, Width::Two, Width::Four, Width::Eight]);
        if !access.ty.is_float() && width < access.width {
            (access.width, access.signed) = (width, is_load && self.rng.bool());
        }
        let risky = self.dares() || is_load && self.rng.bool();
        let fixed = if self.dares() { near_end(self.rng) } else { self.rng.u32(..2048) };
        let base = if risky { Base::Operand } else { Base::Constant(fixed) };
        let offset = if self.dares() {
            one_of(self.rng, &[65530, 1 << 31, u32::MAX])
        } else {
            self.rng.u32(..64)
        };
        (
            access,
            Address { base, shift: (risky && self.rng.bool()).then(|| self.rng.u8(..4)), offset },
        )
    }

    pub(super) fn op(&mut self) -> Option<Action> {
        Some(match self.rng.u8(..8) {
            0 => self.stored(false)?,
            1..4 => {
                let ((access, address), delay) =
                    (self.access(true), self.machine.latency.load as u16 + self.rng.u16(..3));
                Action::Load { access, address, delay, speculative: !self.dares() }
            }
            _ => {
                let ty = self.ty();
                let alu =
                    self.rng.choice(Alu::all().filter(|alu| alu.ty == ty).collect::<Vec<_>>())?;
                let has_immediate = alu.opcode.arity() == 2 && !ty.is_float() && self.rng.bool();
                let speculative = alu.opcode.can_fail() && self.risk > 0.05 && self.rng.bool();
                Action::Alu {
                    alu,
                    immediate: has_immediate.then(|| self.rng.i32(-2..12)),
                    speculative,
                }
            }
        })
    }

    pub(super) fn issue(&mut self, action: Action, register: Option<u16>) -> Option<()> {
        if matches!(action, Action::Fill { from, ty } if self.frame.stored.get(&from) != Some(&ty))
        {
            return None;
        }
        let operands = self.operands(&action.typing(self.interface, &[], 0).unwrap().operands)?;
        self.push(action.clone(), operands, &[register]);
        self.frame.flights.push(Flight {
            left: action.latency(self.machine) - 1,
            age: 0,
            action,
            register,
        });
        Some(())
    }

    /// The types that ride the belt, if the others are stored.
    pub(super) fn passed(&self, types: &[Type], place: fn(u32) -> Storage) -> Option<Vec<Type>> {
        let (riding, stored) = types.split_at(types.len().min(self.machine.riders()));
        (0..)
            .zip(stored)
            .all(|(k, ty)| self.frame.stored.get(&place(k)) == Some(ty))
            .then(|| riding.to_vec())
    }

    pub(super) fn receive(&mut self, types: &[Type], place: fn(u32) -> Storage) -> Vec<Type> {
        self.frame
            .stored
            .extend((0..).map(place).zip(types.iter().copied().skip(self.machine.riders())));
        self.passed(types, place).unwrap()
    }

    fn callee(&mut self) -> FunctionId {
        FunctionId::new(self.rng.usize(..self.interface.functions.len()))
    }

    pub(super) fn call(&mut self) -> Option<()> {
        let (function, indirect) = (self.callee(), self.dares());
        let signature = self.interface.signature_of(function);
        let mut operands =
            self.passed(&signature.params, Storage::Outgoing).filter(|_| self.rng.u8(..4) == 0)?;
        operands.extend(indirect.then_some(I32));
        self.operands(&operands)?;
        self.frame.stored.retain(|place, _| !matches!(place, Storage::Outgoing(_)));
        let results = self.receive(&signature.results, Storage::Outgoing);
        let callee = if indirect {
            Callee::Indirect(self.interface.functions[function].signature)
        } else {
            Callee::Direct(function)
        };
        self.add(Action::Call(callee), &operands, &results)?;
        self.end_phase();
        Some(())
    }

    fn spill(&mut self, place: Storage, ty: Type) -> Option<()> {
        self.add(Action::Spill(place), &[ty], &[])?;
        self.frame.stored.insert(place, ty);
        Some(())
    }

    fn spill_passed(&mut self, types: &[Type], place: fn(u32) -> Storage) -> Option<()> {
        (0..)
            .zip(types.iter().skip(self.machine.riders()))
            .try_for_each(|(k, &ty)| self.spill(place(k), ty))
    }

    pub(super) fn writer(&mut self) -> Option<()> {
        let index = self.rng.usize(..TYPES.len());
        let (ty, address) = (TYPES[index], 8 * index as u32);
        let action = match self.rng.u8(..10) {
            0 | 1 => return self.spill(Storage::Scratch(address), ty),
            2 => return self.spill(Storage::Frame(address), ty),
            3 => return self.spill_passed(&self.signature.results, Storage::Incoming),
            4 => {
                let callee = self.callee();
                return self
                    .spill_passed(&self.interface.signature_of(callee).params, Storage::Outgoing);
            }
            5 if self.dares() => Action::Check,
            6 => Action::SetGlobal(
                self.interface.globals.iter().find(|(_, global)| global.ty == ty)?.0,
            ),
            _ => {
                let (access, address) = self.access(false);
                Action::Store { access, address }
            }
        };
        let typing = action.typing(self.interface, &[ty], 0).unwrap();
        self.add(action, &typing.operands, &[])
    }
}
