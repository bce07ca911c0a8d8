//! A module's sections become the program's interface.

use super::body::translate;
use super::bulk::Routines;
use super::error::{Refusal, Result};
use super::{MAX_CODE_SIZE, MAX_TABLE_ENTRIES, operators};
use crate::ssa::{Function, Program};
use beltsim_machine::module::{
    Body, Declaration, FunctionId, GlobalId, Interface, PAGE_BYTES, Segment, Signature, SignatureId,
};
use beltsim_machine::ops::{Constant, Type};
use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::{FxHashMap, FxHashSet};
use wasmparser::{
    ConstExpr, Data, DataKind, Element, ElementItems, ElementKind, ExternalKind, Import,
    KnownCustom, Name, NameSectionReader, Parser, Payload, TypeRef, ValType, ValidPayload,
    Validator, WasmFeatures,
};

/// The module as far as it has been read. Functions and globals keep their indexes.
#[derive(Default)]
pub struct Module {
    pub interface: Interface,
    /// By type index.
    pub types: Vec<SignatureId>,
    pub mutable: SecondaryMap<GlobalId, bool>,
    pub routines: Routines,
    pub code_size: usize,
    signatures: FxHashMap<Signature, SignatureId>,
    bodies: PrimaryMap<FunctionId, Body<Function>>,
}

pub fn read(binary: &[u8], opaque: &[String]) -> Result<Program> {
    check_code_size(binary)?;
    let mut module = Module::default();
    let mut validator = Validator::new_with_features(WasmFeatures::LIME1);
    let mut allocations = Default::default();
    let mut parser = Parser::new(0);
    parser.set_features(WasmFeatures::LIME1);
    for payload in parser.parse_all(binary) {
        let payload = payload?;
        if let ValidPayload::Func(function, body) = validator.payload(&payload)? {
            let mut validator = function.into_validator(allocations);
            let code = translate(&mut module, &mut validator, &body)?;
            module.bodies.push(Body::Code(code));
            allocations = validator.into_allocations();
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
                for function in section.into_iter_err_on_gc_types() {
                    let function = function?;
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
                    let entries = table.ty.initial as usize;
                    Refusal::past_limit("table entries", entries, MAX_TABLE_ENTRIES, offset)?;
                    self.interface.table = vec![None; entries];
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
                for global in section {
                    let global = global?;
                    let id = self.interface.globals.push(evaluate(&global.init_expr)?);
                    self.mutable[id] = global.ty.mutable;
                }
            }
            Payload::ExportSection(section) => {
                for export in section {
                    let export = export?;
                    if export.kind == ExternalKind::Func {
                        let id = FunctionId::from_u32(export.index);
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
                section.into_iter().try_for_each(|data| self.fill_memory(data?))?;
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
        let refuse = |message| Refusal::at(element.range.start, message);
        let (ElementKind::Active { offset_expr, .. }, ElementItems::Functions(functions)) =
            (element.kind, element.items)
        else {
            return Err(refuse("an element segment must be active and list function indexes"));
        };
        let start = evaluate(&offset_expr)?.bits as usize;
        let entries = self.interface.table.get_mut(start..start + functions.count() as usize);
        let entries = entries.ok_or_else(|| refuse("an element segment lies outside the table"))?;
        for (entry, function) in entries.iter_mut().zip(functions) {
            *entry = Some(FunctionId::from_u32(function?));
        }
        Ok(())
    }

    fn fill_memory(&mut self, data: Data) -> Result<()> {
        let DataKind::Active { offset_expr, .. } = data.kind else { return Ok(()) };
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

    fn finish(mut self) -> Program {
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
        Program { interface: self.interface, bodies: self.bodies }
    }
}

pub fn value_type(ty: ValType) -> Type {
    match ty {
        ValType::I32 => Type::I32,
        ValType::I64 => Type::I64,
        ValType::F32 => Type::F32,
        ValType::F64 => Type::F64,
        ValType::V128 | ValType::Ref(_) => unreachable!("{ty} does not pass validation"),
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
