//! Infers the types that the text leaves out. It reports no conflicts but those with a stated
//! type: the first evidence for a value wins, and validation finds the rest.

use super::draft::Draft;
use crate::ssa::{Exit, Function, Inst, Value};
use beltsim_machine::module::{FunctionId, Signature};
use beltsim_machine::ops::{Action, Callee, Type};
use beltsim_machine::text::{Cursor, Mnemonic, ModuleReader, Parsed, parse_constant};
use cranelift_entity::SecondaryMap;
use petgraph::unionfind::UnionFind;

/// What is known of the types, from the strongest evidence to the weakest.
#[derive(Default)]
struct Evidence {
    /// From definitions.
    given: Vec<(Value, Type)>,
    same: Vec<(Value, Value)>,
    /// From uses.
    needed: Vec<(Value, Type)>,
    /// For values that could be of several types. Any other is a `w`.
    usual: Vec<(Value, Type)>,
}

pub fn infer_types(
    draft: &mut Draft,
    id: FunctionId,
    module: &mut ModuleReader<Function>,
    cursor: &Cursor,
) -> Parsed<()> {
    Evidence::gather(draft, id, module).decide(&mut draft.function);
    let Function { blocks, types, .. } = &mut draft.function;
    if let Some(&(value, ty, span)) =
        draft.stated.iter().find(|&&(value, ty, _)| types[value] != ty)
    {
        return cursor.fail(span, format!("this is a `{}`, not a `{ty}`", types[value]));
    }
    for (block, index, literal) in &draft.literals {
        let constant = parse_constant(literal.text, types[literal.value]);
        let constant = constant.or_else(|message| cursor.fail(literal.span, message))?;
        blocks[*block].insts[*index].action = Action::Constant(constant);
    }
    for (block, index, mnemonic) in draft.unmarked.drain(..) {
        let Inst { action, args, results, .. } = &mut blocks[block].insts[index];
        let types_of = |values: &[Value]| values.iter().map(|&value| types[value]).collect();
        match (action, &args[..]) {
            (Action::Alu { alu, .. }, &[first, ..]) if alu.opcode.operand_types().len() > 1 => {
                alu.ty = types[first]
            }
            (Action::Store { access, .. }, &[_, value]) => {
                let marked = Mnemonic { ty: Some(types[value]), ..mnemonic };
                *access = marked.access("store").expect("it was read as a store");
            }
            (Action::Call(callee), _) => {
                module.infer(*callee, || Signature {
                    params: types_of(args),
                    results: types_of(results),
                });
            }
            _ => {}
        }
    }
    Ok(())
}

fn pair(values: &[Value], types: &[Type]) -> impl Iterator<Item = (Value, Type)> {
    values.iter().copied().zip(types.iter().copied())
}

impl Evidence {
    fn gather(draft: &Draft, id: FunctionId, module: &ModuleReader<Function>) -> Evidence {
        let (mut evidence, blocks) = (Evidence::default(), &draft.function.blocks);
        let signature = module.signature(Callee::Direct(id)).expect("the header is read");
        evidence.given.extend(pair(&blocks[draft.function.entry()].params, &signature.params));
        let mut unmarked =
            draft.unmarked.iter().map(|&(block, index, _)| (block, index)).peekable();
        for (label, block) in blocks {
            for (index, inst) in block.insts.iter().enumerate() {
                evidence.of_inst(inst, unmarked.next_if_eq(&(label, index)).is_none(), module);
            }
            let needed = if let Exit::Return(_) = block.exit {
                &signature.results[..]
            } else {
                &[Type::I32]
            };
            evidence.needed.extend(pair(block.exit.operands(), needed));
            for edge in block.exit.edges() {
                evidence.same.extend(
                    edge.args.iter().copied().zip(blocks[edge.target].params.iter().copied()),
                );
            }
        }
        evidence.given.extend(draft.stated.iter().map(|&(value, ty, _)| (value, ty)));
        let literals = draft.literals.iter().map(|(.., literal)| literal);
        let fractions = literals.filter(|literal| parse_constant(literal.text, Type::I64).is_err());
        evidence.usual.extend(fractions.map(|literal| (literal.value, Type::F64)));
        evidence
    }

    /// `marked` says whether the type in the action was written.
    fn of_inst(
        &mut self,
        Inst { action, args, results, .. }: &Inst,
        marked: bool,
        module: &ModuleReader<Function>,
    ) {
        const W: Type = Type::I32;
        let mut apply = |operands: &[Type], given: &[Type]| {
            self.needed.extend(pair(args, operands));
            self.given.extend(pair(results, given));
        };
        let global = |id| module.globals().get(id).map_or(W, |global| global.ty);
        match *action {
            Action::Constant(constant) => apply(&[], &[constant.ty]),
            Action::MemorySize => apply(&[], &[W]),
            Action::GetGlobal(id) => apply(&[], &[global(id)]),
            Action::SetGlobal(id) => apply(&[global(id)], &[]),
            Action::Load { access, .. } => apply(&[W], &[access.ty]),
            Action::Store { access, .. } if marked => apply(&[W, access.ty], &[]),
            Action::Store { .. } => apply(&[W], &[]),
            Action::Call(callee) => {
                module.signature(callee).inspect(|known| apply(&known.params, &known.results));
            }
            Action::Pick => {
                apply(&[W], &[]);
                self.same.extend(
                    results
                        .iter()
                        .flat_map(|&result| args.iter().skip(1).map(move |&arg| (arg, result))),
                );
            }
            Action::Alu { alu, .. } => match *alu.opcode.operand_types() {
                [narrow, wide] if !marked => {
                    let keeps_type = alu.opcode.on(narrow).result() != alu.opcode.on(wide).result();
                    if !keeps_type {
                        apply(&[], &[alu.result()]);
                    }
                    let alike = args.iter().chain(results.iter().filter(|_| keeps_type)).copied();
                    self.same.extend(alike.clone().zip(alike.skip(1)));
                    self.usual.extend(pair(args, &[wide]).filter(|_| wide.is_float()));
                }
                _ => apply(&[alu.ty; 2], &[alu.result()]),
            },
            _ => {}
        }
    }

    fn decide(self, function: &mut Function) {
        let mut classes = UnionFind::<u32>::new(function.types.len());
        let class = |classes: &mut UnionFind<u32>, value: Value| {
            Value::from_u32(classes.find_mut(value.as_u32()))
        };
        let mut types: SecondaryMap<Value, Option<Type>> = SecondaryMap::new();
        self.given.into_iter().for_each(|(value, ty)| _ = types[value].get_or_insert(ty));
        for (a, b) in self.same {
            let [first, second] = [a, b].map(|value| types[class(&mut classes, value)]);
            if first.is_none() || second.is_none() {
                classes.union(a.as_u32(), b.as_u32());
                types[class(&mut classes, a)] = first.or(second);
            }
        }
        for (value, ty) in self.needed.into_iter().chain(self.usual) {
            types[class(&mut classes, value)].get_or_insert(ty);
        }
        for (value, ty) in &mut function.types {
            *ty = types[class(&mut classes, value)].unwrap_or_default();
        }
    }
}
