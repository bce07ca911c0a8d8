//! A module's sections become the program's interface.

use super::body::translate;
use super::error::{Refusal, Result};
use super::probes::{Counters, Probes};
use super::routines::Routines;
use super::throwers::Throwers;
use super::{MAX_CODE_SIZE, MAX_TABLE_ENTRIES, operators};
use crate::module::close_tail_cycles;
use crate::ssa::{Function, Program};
use beltsim_machine::conasm::Origin;
use beltsim_machine::module::{
    Body, Declaration, FunctionId, GlobalId, Interface, PAGE_BYTES, Segment, Signature, SignatureId,
};
use beltsim_machine::ops::{Constant, Type};
use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;
use wasmparser::{
    ConstExpr, Data, DataKind, Element, ElementItems, ElementKind, ExternalKind, Import,
    KnownCustom, Name, NameSectionReader, Operator, Parser, Payload, RefType, TypeRef, ValType,
    ValidPayload, Validator, WasmFeatures,
};

/// What compilers emit unless they are asked for more. Some of it is refused where it is used.
const FEATURES: WasmFeatures = WasmFeatures::LIME1
    .union(WasmFeatures::BULK_MEMORY)
    .union(WasmFeatures::REFERENCE_TYPES)
    .union(WasmFeatures::GC_TYPES)
    .union(WasmFeatures::TAIL_CALL)
    .union(WasmFeatures::EXCEPTIONS)
    .union(WasmFeatures::LEGACY_EXCEPTIONS);

/// The module as far as it has been read. Functions and globals keep their indexes.
#[derive(Default)]
pub struct Module {
    pub interface: Interface,
    /// By type index.
    pub types: Vec<SignatureId>,
    pub mutable: SecondaryMap<GlobalId, bool>,
    /// Where each lies in the machine's one table.
    pub tables: Vec<Range<usize>>,
    pub exported: FxHashSet<FunctionId>,
    pub tags: Vec<SignatureId>,
    pub throwers: Throwers,
    /// Holds the exception that is on its way out of a function, or 0.
    pub exception: Option<GlobalId>,
    pub tail_calls: rustc_hash::FxHashSet<Origin>,
    /// By the index of a data segment.
    pub segment_states: FxHashMap<u32, GlobalId>,
    pub probes: Probes,
    pub counters: Counters,
    pub routines: Routines,
    pub code_size: usize,
    signatures: FxHashMap<Signature, SignatureId>,
    bodies: PrimaryMap<FunctionId, Body<Function>>,
}

pub fn read(binary: &[u8], opaque: &[String], probes: &Probes) -> Result<(Program, Counters)> {
    check_code_size(binary)?;
    let mut module = Module { probes: probes.clone(), ..Module::default() };
    let mut validator = Validator::new_with_features(FEATURES);
    let mut allocations = Default::default();
    let mut parser = Parser::new(0);
    parser.set_features(FEATURES);
    for payload in parser.parse_all(binary) {
        let payload = payload?;
        if let ValidPayload::Func(function, body) = validator.payload(&payload)? {
            let mut validator = function.into_validator(allocations);
            let code = translate(&mut module, &mut validator, &body)?;
            module.bodies.push(Body::Code(code));
            allocations = validator.into_allocations();
        } else if matches!(payload, Payload::CodeSectionStart { .. }) && !module.tags.is_empty() {
            module.throwers = Throwers::find(
                binary,
                &module.interface,
                &module.types,
                module.bodies.len() as u32,
            );
        } else {
            module.read_section(payload, opaque)?;
        }
    }
    Ok(module.finish())
}

/// Refuses too many operators before their SSA takes gigabytes. Validation reports malformed ones.
fn check_code_size(binary: &[u8]) -> Result<()> {
    if binary.len() <= MAX_CODE_SIZE {
        return Ok(());
    }
    let mut count = 0;
    for payload in Parser::new(0).parse_all(binary).map_while(|payload| payload.ok()) {
        let Payload::CodeSectionEntry(body) = payload else { continue };
        count +=
            body.get_operators_reader()?.into_iter().map_while(|operator| operator.ok()).count();
        Refusal::past_limit("operators in a module", count, MAX_CODE_SIZE, body.range().start)?;
    }
    Ok(())
}

impl Module {
    /// Adds a function after those of the module.
    pub fn declare(&mut self, name: &str, signature: Signature) -> FunctionId {
        let signature = self.intern(signature);
        self.interface.functions.push(Declaration { name: name.to_owned(), signature })
    }

    fn intern(&mut self, signature: Signature) -> SignatureId {
        let known = self.signatures.entry(signature);
        *known.or_insert_with_key(|signature| self.interface.signatures.push(signature.clone()))
    }

    /// The section is valid, so its indexes are in range.
    fn read_section(&mut self, payload: Payload, opaque: &[String]) -> Result<()> {
        match payload {
            Payload::TypeSection(section) => {
                let offset = section.range().start;
                for function in section.into_iter_err_on_gc_types() {
                    let function = function?;
                    function
                        .params()
                        .iter()
                        .chain(function.results())
                        .try_for_each(|&ty| supported(ty, offset))?;
                    let [params, results] = [function.params(), function.results()]
                        .map(|types| types.iter().copied().map(value_type).collect());
                    let id = self.intern(Signature { params, results });
                    self.types.push(id);
                }
            }
            Payload::ImportSection(section) => {
                for import in section.into_imports_with_offsets() {
                    let (offset, import) = import?;
                    self.import(import, opaque, offset)?;
                }
            }
            Payload::FunctionSection(section) => {
                for index in section {
                    let signature = self.types[index? as usize];
                    self.interface.functions.push(Declaration { name: String::new(), signature });
                }
            }
            Payload::TableSection(section) => {
                for table in section.into_iter_with_offsets() {
                    let (offset, table) = table?;
                    let start = self.interface.table.len();
                    let end = start + table.ty.initial as usize;
                    Refusal::past_limit("table entries", end, MAX_TABLE_ENTRIES, offset)?;
                    self.interface.table.resize(end, None);
                    self.tables.push(start..end);
                }
            }
            Payload::TagSection(section) => {
                for tag in section {
                    self.tags.push(self.types[tag?.func_type_idx as usize]);
                }
            }
            Payload::MemorySection(section) => {
                for memory in section {
                    let memory = memory?;
                    self.interface.memory.pages = memory.initial as u32;
                    self.interface.memory.max_pages = memory.maximum.map(|pages| pages as u32);
                }
            }
            Payload::GlobalSection(section) => {
                for global in section.into_iter_with_offsets() {
                    let (offset, global) = global?;
                    supported(global.ty.content_type, offset)?;
                    let id = self.interface.globals.push(evaluate(&global.init_expr)?);
                    self.mutable[id] = global.ty.mutable;
                }
            }
            Payload::ExportSection(section) => {
                for export in section {
                    let export = export?;
                    if export.kind == ExternalKind::Func {
                        let id = FunctionId::from_u32(export.index);
                        self.exported.insert(id);
                        self.interface.exports.push((export.name.to_owned(), id));
                        export.name.clone_into(&mut self.interface.functions[id].name);
                    }
                }
            }
            Payload::StartSection { func, .. } => {
                self.interface.start = Some(FunctionId::from_u32(func));
            }
            Payload::ElementSection(section) => {
                section.into_iter().try_for_each(|element| self.fill_table(element?))?;
            }
            Payload::DataSection(section) => {
                (0..).zip(section).try_for_each(|(index, data)| self.fill_memory(index, data?))?;
            }
            Payload::CustomSection(section) => {
                if let KnownCustom::Name(names) = section.as_known() {
                    self.read_names(names);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn import(&mut self, import: Import, opaque: &[String], offset: u64) -> Result<()> {
        let (module, name) = (import.module.to_owned(), import.name.to_owned());
        if let TypeRef::Tag(tag) = import.ty {
            // Nothing else can throw it, so it is as good as the module's own.
            self.tags.push(self.types[tag.func_type_idx as usize]);
            return Ok(());
        }
        let TypeRef::Func(index) = import.ty else {
            let message = format!(
                "only functions can be imported, and `{module}.{name}` is none; link a whole \
                 program, without `--import-memory`, `--import-table`, `-shared` or `-c`"
            );
            return Err(Refusal::at(offset, message));
        };
        let signature = self.types[index as usize];
        self.interface.functions.push(Declaration { name: name.clone(), signature });
        let is_opaque = opaque.contains(&name);
        self.bodies.push(if is_opaque { Body::Opaque } else { Body::Import { module, name } });
        Ok(())
    }

    fn fill_table(&mut self, element: Element) -> Result<()> {
        let ElementKind::Active { table_index, offset_expr } = element.kind else { return Ok(()) };
        let functions: Vec<_> = match element.items {
            ElementItems::Functions(all) => {
                all.into_iter().map(|index| Ok(Some(index?))).collect::<Result<_>>()?
            }
            ElementItems::Expressions(_, all) => {
                let index = |item: ConstExpr| {
                    Ok(match item.get_operators_reader().read()? {
                        Operator::RefFunc { function_index } => Some(function_index),
                        _ => None,
                    })
                };
                all.into_iter().map(|item| index(item?)).collect::<Result<_>>()?
            }
        };
        let table =
            &mut self.interface.table[self.tables[table_index.unwrap_or(0) as usize].clone()];
        let start = evaluate(&offset_expr)?.bits as usize;
        let Some(entries) = table.get_mut(start..start + functions.len()) else {
            return Err(Refusal::at(
                element.range.start,
                "an element segment lies outside the table",
            ));
        };
        entries
            .iter_mut()
            .zip(functions)
            .for_each(|(entry, index)| *entry = index.map(FunctionId::from_u32));
        Ok(())
    }

    fn fill_memory(&mut self, index: u32, data: Data) -> Result<()> {
        let DataKind::Active { offset_expr, .. } = data.kind else {
            if let Some(&state) = self.segment_states.get(&index) {
                self.interface.memory.passive.push(data.data.into());
                self.interface.globals[state].bits = self.interface.memory.passive.len() as u64;
            }
            return Ok(());
        };
        let address = evaluate(&offset_expr)?.bits;
        let memory = &mut self.interface.memory;
        if address + data.data.len() as u64 > u64::from(memory.pages) * PAGE_BYTES {
            return Err(Refusal::at(data.range.start, "a data segment lies outside the memory"));
        }
        memory.data.push(Segment { address: address as u32, bytes: data.data.into() });
        Ok(())
    }

    /// The specification says that a malformed name section leaves a module valid.
    fn read_names(&mut self, names: NameSectionReader) {
        for name in names.map_while(|name| name.ok()) {
            let Name::Function(functions) = name else { continue };
            for naming in functions.into_iter().map_while(|naming| naming.ok()) {
                let id = FunctionId::from_u32(naming.index);
                if let Some(function) = self.interface.functions.get_mut(id) {
                    naming.name.clone_into(&mut function.name);
                }
            }
        }
    }

    fn finish(mut self) -> (Program, Counters) {
        self.bodies.extend(self.routines.bodies());
        let mut taken = FxHashSet::default();
        for (id, Declaration { name, .. }) in self.interface.functions.iter_mut() {
            if name.is_empty() {
                *name = id.to_string();
            }
            while !taken.insert(name.clone()) {
                *name = format!("{name}.{}", id.as_u32());
            }
        }
        let mut program = Program { interface: self.interface, bodies: self.bodies };
        close_tail_cycles(&mut program, &self.tail_calls);
        (program, self.counters)
    }
}

pub fn supported(ty: ValType, offset: u64) -> Result<()> {
    match ty {
        ValType::Ref(RefType::EXNREF | RefType::NULLEXNREF) => Ok(()),
        ValType::Ref(_) => Err(Refusal::of_references(offset)),
        _ => Ok(()),
    }
}

/// A reference is to an exception, which is a value of 64 bits.
pub fn value_type(ty: ValType) -> Type {
    match ty {
        ValType::I32 => Type::I32,
        ValType::I64 | ValType::Ref(_) => Type::I64,
        ValType::F32 => Type::F32,
        ValType::F64 => Type::F64,
        ValType::V128 => unreachable!("{ty} does not pass validation"),
    }
}

/// A valid expression reads only imported globals, and there are none.
fn evaluate(expression: &ConstExpr) -> Result<Constant> {
    let mut stack: Vec<Constant> = Vec::new();
    for operator in expression.get_operators_reader() {
        let operator = operator?;
        if let (Some(alu), [.., a, b]) = (operators::arithmetic(&operator), &mut stack[..]) {
            a.bits = alu.apply(a.bits, b.bits).expect("sums and products cannot fail");
            stack.pop();
        }
        stack.extend(operators::constant(&operator));
    }
    Ok(stack[0])
}
