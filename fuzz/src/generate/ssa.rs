//! Random SSA with many live values and tangled, often irreducible, control flow.
//!
//! Every program ends. A function calls only later ones, and it branches backward only while its
//! fuel, which each block lowers, is positive.

use super::{constant, declare};
use beltsim_machine::conasm::Origin;
use beltsim_machine::module::{Body, FunctionId, Interface, Segment, Signature};
use beltsim_machine::ops::Opcode::{And, GtS, Or, Sub};
use beltsim_machine::ops::Type::{self, F32, F64, I32, I64};
use beltsim_machine::ops::{Access, Action, Address, Alu, Callee, Constant, Opcode, Trap, Width};
use beltsim_specializer::ssa::{BlockId, Edge, Exit, Function, Inst, Program, Value, Values};
use fastrand::Rng;

const TYPES: [Type; 8] = [I32, I32, I32, I32, I64, I64, F32, F64];
const ORIGIN: Option<Origin> = Some(Origin(1));

fn types(rng: &mut Rng, counts: &[usize]) -> Vec<Type> {
    (0..*rng.choice(counts).unwrap()).map(|_| rng.choice(TYPES).unwrap()).collect()
}

/// Its entry point is `f0`.
pub fn program(rng: &mut Rng) -> Program {
    let mut interface = Interface::default();
    interface.memory.pages = 1;
    interface
        .memory
        .data
        .push(Segment { address: 0, bytes: (0..160).map(|_| rng.u8(..)).collect() });
    interface.globals = types(rng, &[1, 3]).into_iter().map(|ty| constant(ty, rng)).collect();
    for _ in 0..rng.usize(1..=3) {
        let signature = Signature {
            params: types(rng, &[0, 1, 3, 4, 9, 20]),
            results: types(rng, &[0, 1, 1, 2, 4, 10]),
        };
        let id = declare(&mut interface, signature);
        interface.table.push(Some(id));
    }
    let bodies =
        interface.functions.keys().map(|id| Body::Code(function(rng, &interface, id))).collect();
    Program { interface, bodies }
}

struct Generator<'a> {
    rng: &'a mut Rng,
    interface: &'a Interface,
    id: FunctionId,
    function: Function,
    block: BlockId,
    /// The values that may be used here.
    pool: Vec<Value>,
}

fn function(rng: &mut Rng, interface: &Interface, id: FunctionId) -> Function {
    let mut function = Function::default();
    let blocks: Vec<_> = (0..rng.usize(2..12)).map(|_| function.add_block()).collect();
    interface.signature_of(id).params.iter().for_each(|&ty| _ = function.add_param(blocks[0], ty));
    // Every other block takes the fuel, and then values of the same types.
    let carried = types(rng, &[1, 3, 8, 24]);
    for &block in &blocks[1..] {
        [I32].iter().chain(&carried).for_each(|&ty| _ = function.add_param(block, ty));
    }

    let mut generator =
        Generator { rng, interface, id, function, block: blocks[0], pool: Vec::new() };
    let mut from_entry = Vec::new();
    for (index, &block) in blocks.iter().enumerate() {
        generator.block = block;
        generator.pool = [&from_entry[..], &generator.function.blocks[block].params].concat();
        let fuel = match index {
            0 => generator.word(20),
            _ => generator.with_word(Sub, generator.function.blocks[block].params[0], 1),
        };
        for _ in 0..*generator.rng.choice(&[0, 1, 3, 6, 12, 30]).unwrap() {
            generator.statement();
        }
        let exit = generator.exit(fuel, &blocks[1..], &blocks[index + 1..]);
        generator.function.blocks[block].exit = exit;
        generator.function.blocks[block].exit_origin = ORIGIN;
        if index == 0 {
            from_entry = generator.pool.clone();
        }
    }
    generator.function
}

impl Generator<'_> {
    fn emit(&mut self, action: Action, args: &[Value], types: &[Type]) -> Values {
        let results: Values = types.iter().map(|&ty| self.function.types.push(ty)).collect();
        self.function.blocks[self.block].insts.push(Inst::new(
            action,
            args,
            results.clone(),
            ORIGIN,
        ));
        results
    }

    fn constant(&mut self, constant: Constant) -> Value {
        self.emit(Action::Constant(constant), &[], &[constant.ty])[0]
    }

    fn word(&mut self, bits: u64) -> Value {
        self.constant(Constant::new(I32, bits))
    }

    fn with_word(&mut self, opcode: Opcode, value: Value, bits: u64) -> Value {
        let ty = self.function.types[value];
        let (alu, constant) = (opcode.on(ty), self.constant(Constant::new(ty, bits)));
        self.emit(Action::alu(alu), &[value, constant], &[alu.result()])[0]
    }

    fn value(&mut self, ty: Type) -> Value {
        let fitting: Vec<_> =
            self.pool.iter().copied().filter(|&value| self.function.types[value] == ty).collect();
        match self.rng.choice(fitting).filter(|_| self.rng.u8(..10) > 0) {
            Some(value) => value,
            None => {
                let constant = constant(ty, self.rng);
                self.constant(constant)
            }
        }
    }

    fn values(&mut self, types: &[Type]) -> Values {
        types.iter().map(|&ty| self.value(ty)).collect()
    }

    /// Whether to leave out the guard that keeps an operation from trapping.
    fn dares(&mut self) -> bool {
        self.rng.u8(..100) == 0
    }

    fn masked(&mut self, mask: u64) -> Value {
        let value = self.value(I32);
        if self.dares() { value } else { self.with_word(And, value, mask) }
    }

    fn statement(&mut self) {
        let (interface, ty) = (self.interface, self.rng.choice(TYPES).unwrap());
        let global = self.rng.choice(interface.globals.keys().collect::<Vec<_>>()).unwrap();
        let callee = FunctionId::from_u32(self.id.as_u32() + self.rng.u32(1..3));
        let (action, args, types) = match self.rng.u8(..32) {
            0..5 => {
                let (access, address) = self.access(ty, true);
                let load = Action::Load { access, address, delay: 0, speculative: false };
                (load, Values::from_slice(&[self.masked(63)]), vec![ty])
            }
            5..9 => {
                let (access, address) = self.access(ty, false);
                (
                    Action::Store { access, address },
                    Values::from_slice(&[self.masked(63), self.value(ty)]),
                    vec![],
                )
            }
            9 | 10 => (Action::Pick, self.values(&[I32, ty, ty]), vec![ty]),
            11 => (Action::GetGlobal(global), Values::new(), vec![interface.globals[global].ty]),
            12 => (Action::SetGlobal(global), self.values(&[interface.globals[global].ty]), vec![]),
            13 if interface.functions.is_valid(callee) => {
                let Signature { params, results } = interface.signature_of(callee);
                let (mut args, mut target) = (self.values(params), Callee::Direct(callee));
                if self.rng.bool() {
                    args.push(self.word(callee.as_u32().into()));
                    target = Callee::Indirect(interface.functions[callee].signature);
                }
                (Action::Call(target), args, results.clone())
            }
            _ => self.arithmetic(ty),
        };
        let results = self.emit(action, &args, &types);
        self.pool.extend(results);
    }

    fn access(&mut self, ty: Type, loads: bool) -> (Access, Address) {
        let width = self.rng.choice([Width::One, Width::Two, Width::Four, Width::Eight]).unwrap();
        let narrow = Access { ty, width, signed: loads && self.rng.bool() };
        let access =
            if width < Width::of(ty) && !ty.is_float() { narrow } else { Access::whole(ty) };
        (access, Address::plain(self.rng.u32(..12) * 4))
    }

    fn arithmetic(&mut self, ty: Type) -> (Action, Values, Vec<Type>) {
        let dares = self.dares();
        let fits = |alu: &Alu| alu.ty == ty && (dares || !ty.is_float() || !alu.opcode.can_fail());
        let alu = self.rng.choice(Alu::all().filter(fits).collect::<Vec<_>>()).unwrap();
        let mut args = self.values(&[ty; 2][..alu.opcode.arity()]);
        if alu.opcode.can_fail() && !dares {
            args[1] = self.with_word(Or, args[1], 1);
        }
        (Action::alu(alu), args, vec![alu.result()])
    }

    /// Passes the fuel, and for each other parameter often this block's own, as a loop would.
    fn edge(&mut self, fuel: Value, targets: &[BlockId], edges: usize) -> Edge {
        let target = *self.rng.choice(targets).unwrap();
        let mut args = Values::from_slice(&[fuel]);
        for index in 1..self.function.blocks[target].params.len() {
            let ty = self.function.types[self.function.blocks[target].params[index]];
            let keeps = self.block != self.function.entry() && self.rng.u8(..3) > 0;
            args.push(if keeps {
                self.function.blocks[self.block].params[index]
            } else {
                self.value(ty)
            });
        }
        Edge { target, args, likelihood: 1. / edges as f32 }
    }

    /// A number up to `mask` while there is fuel, and then 0.
    fn while_fuelled(&mut self, fuel: Value, mask: u64) -> Value {
        let args = [self.with_word(GtS, fuel, 0), self.masked(mask), self.word(0)];
        self.emit(Action::Pick, &args, &[I32])[0]
    }

    fn exit(&mut self, fuel: Value, any: &[BlockId], later: &[BlockId]) -> Exit {
        let kind = self.rng.u8(..16);
        if self.dares() {
            return Exit::Fault(Trap::Unreachable);
        }
        if later.is_empty() || kind == 0 {
            return self.finish();
        }
        match kind {
            1..3 => Exit::Jump(self.edge(fuel, later, 1)),
            3..6 => {
                let (index, count) = (self.while_fuelled(fuel, 7), self.rng.usize(1..5));
                let edges = (0..count)
                    .map(|edge| self.edge(fuel, if edge == 0 { later } else { any }, count))
                    .collect();
                let cases = (0..count as u32)
                    .chain((0..self.rng.u8(..4)).map(|_| self.rng.u32(..count as u32)))
                    .collect();
                Exit::Table { index, cases, edges }
            }
            _ => {
                let own = [self.block];
                let back =
                    if kind < 10 && self.block != self.function.entry() { &own } else { any };
                let condition = if kind < 8 {
                    self.with_word(GtS, fuel, 0)
                } else {
                    self.while_fuelled(fuel, 3)
                };
                Exit::Branch {
                    condition,
                    edges: [self.edge(fuel, back, 2), self.edge(fuel, &later[..1], 2)],
                }
            }
        }
    }

    /// Stores the block's parameters, which keeps them all alive, and returns.
    fn finish(&mut self) -> Exit {
        let base = self.word(256);
        for (value, index) in self.function.blocks[self.block].params.clone().into_iter().zip(0..) {
            let (access, address) =
                (Access::whole(self.function.types[value]), Address::plain(8 * index));
            self.emit(Action::Store { access, address }, &[base, value], &[]);
        }
        Exit::Return(self.values(&self.interface.signature_of(self.id).results))
    }
}
