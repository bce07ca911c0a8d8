//! Reads all of a module but the code of its functions.

use super::{Cursor, Parsed, Span, Token, VERSION, did_you_mean};
use crate::module::{Body, Declaration, FunctionId, Interface, Module, Segment};
use crate::module::{Flaw, GlobalId, Part, Signature, SignatureId};
use crate::ops::{Callee, Constant};
use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;

/// The first three declare a function.
const KEYWORDS: [&str; 11] = [
    "import", "opaque", "grow", "version", "memory", "data", "passive", "global", "table",
    "export", "start",
];

/// Counted before any code is built, so that a function past it is refused in little memory.
const MAX_STATEMENTS: usize = 1 << 24;

/// A module that is being read.
pub struct ModuleReader<Code> {
    interface: Interface,
    functions: PrimaryMap<FunctionId, Function<Code>>,
    function_ids: FxHashMap<String, FunctionId>,
    signature_ids: FxHashMap<Signature, SignatureId>,
    /// Each declaration so far, with its keyword.
    spans: Vec<(&'static str, Span)>,
}

struct Function<Code> {
    name: String,
    /// Its declaration, or else its first mention.
    span: Span,
    declared: bool,
    signature: Option<SignatureId>,
    body: Body<Code>,
}

impl<Code> ModuleReader<Code> {
    /// Numbers the functions in the order of their declarations, since that order lays out the
    /// code. The tokens of `opening` come just before the name of a function that has code.
    pub fn new(cursor: &Cursor, opening: &[&str]) -> Parsed<ModuleReader<Code>> {
        let mut reader = ModuleReader {
            interface: Interface::default(),
            functions: PrimaryMap::new(),
            function_ids: FxHashMap::default(),
            signature_ids: FxHashMap::default(),
            spans: Vec::new(),
        };
        let (mut scout, mut statements) = (cursor.clone(), 0);
        while scout.token() != Token::End {
            if scout.token() == Token::Word && eat_opening(&mut scout, opening) {
                reader.declare(&mut scout)?;
                statements = 0;
                continue;
            }
            statements += usize::from(scout.text() == ";");
            if statements > MAX_STATEMENTS {
                let message = format!("a function has at most {MAX_STATEMENTS} statements");
                return scout.fail(scout.span(), message);
            }
            scout.advance();
        }
        Ok(reader)
    }

    fn declare(&mut self, cursor: &mut Cursor) -> Parsed<()> {
        let span = cursor.span();
        let id = self.function(cursor)?;
        if std::mem::replace(&mut self.functions[id].declared, true) {
            return cursor.fail(span, "a function of this name is already declared");
        }
        Ok(())
    }

    /// Reads a function's name.
    pub fn function(&mut self, cursor: &mut Cursor) -> Parsed<FunctionId> {
        let span = cursor.span();
        Ok(*self.function_ids.entry(cursor.name()?).or_insert_with_key(|name| {
            let (name, body) = (name.clone(), Body::Opaque);
            self.functions.push(Function { name, span, declared: false, signature: None, body })
        }))
    }

    /// Reads a function's name, or the signature of an indirect call.
    pub fn callee(&mut self, cursor: &mut Cursor) -> Parsed<Callee> {
        if cursor.at("(") {
            Ok(Callee::Indirect(self.intern(cursor.signature()?)))
        } else {
            Ok(Callee::Direct(self.function(cursor)?))
        }
    }

    /// The callee's signature, if it is known yet.
    pub fn signature(&self, callee: Callee) -> Option<&Signature> {
        let id = match callee {
            Callee::Direct(function) => self.functions[function].signature?,
            Callee::Indirect(signature) => signature,
        };
        Some(&self.interface.signatures[id])
    }

    pub fn globals(&self) -> &PrimaryMap<GlobalId, Constant> {
        &self.interface.globals
    }

    pub fn set_signature(&mut self, function: FunctionId, signature: Signature) {
        self.functions[function].signature = Some(self.intern(signature));
    }

    /// Notes a call. The first one of a function that is declared nowhere gives its signature.
    pub fn infer(&mut self, callee: Callee, signature: impl FnOnce() -> Signature) {
        if let Callee::Direct(id) = callee
            && !self.functions[id].declared
            && self.functions[id].signature.is_none()
        {
            self.set_signature(id, signature());
        }
    }

    pub fn set_code(&mut self, function: FunctionId, code: Code) {
        self.functions[function].body = Body::Code(code);
    }

    fn intern(&mut self, signature: Signature) -> SignatureId {
        let signatures = &mut self.interface.signatures;
        *self.signature_ids.entry(signature).or_insert_with_key(|new| signatures.push(new.clone()))
    }

    /// Reads one declaration. `definition` shows what else may come here.
    pub fn declaration(&mut self, cursor: &mut Cursor, definition: &str) -> Parsed<()> {
        let Some(keyword) = KEYWORDS.into_iter().find(|keyword| cursor.at(keyword)) else {
            let hint = did_you_mean(cursor.text(), KEYWORDS);
            let error = cursor.expected(&format!("{definition} or a declaration"));
            return error.map_err(|mut error| {
                error.message += &hint;
                error
            });
        };
        let span = cursor.span();
        if matches!(keyword, "memory" | "start") && self.spans.iter().any(|seen| seen.0 == keyword)
        {
            return cursor.fail(span, format!("a module has only one `{keyword}`"));
        }
        cursor.advance();
        match keyword {
            "version" => {
                if cursor.integer::<u32>("a version")? != VERSION {
                    return cursor
                        .fail(cursor.since(span), format!("this release reads version {VERSION}"));
                }
            }
            "memory" => {
                self.interface.memory.pages = cursor.integer("a count of pages")?;
                if cursor.eat("max") {
                    self.interface.memory.max_pages = Some(cursor.integer("a count of pages")?);
                }
            }
            "data" => {
                let address = cursor.integer("an address")?;
                self.interface
                    .memory
                    .data
                    .push(Segment { address, bytes: strings(cursor)?.into() });
            }
            "passive" => self.interface.memory.passive.push(strings(cursor)?.into()),
            "global" => {
                cursor.expect(&self.interface.globals.next_key().to_string())?;
                let ty = cursor.ty()?;
                self.interface.globals.push(cursor.constant(ty)?);
            }
            "table" => {
                cursor.expect("[")?;
                let entries = cursor.list("]", |cursor| {
                    if cursor.eat("null") { Ok(None) } else { self.function(cursor).map(Some) }
                })?;
                self.interface.table.extend(entries);
            }
            "export" => {
                let function = self.function(cursor)?;
                cursor.expect("as")?;
                self.interface.exports.push((cursor.name()?, function));
            }
            "start" => self.interface.start = Some(self.function(cursor)?),
            _ => self.function_without_code(cursor, keyword)?,
        }
        self.spans.push((keyword, cursor.since(span)));
        cursor.expect(";")
    }

    fn function_without_code(&mut self, cursor: &mut Cursor, keyword: &str) -> Parsed<()> {
        let id = self.function(cursor)?;
        self.set_signature(id, cursor.signature()?);
        self.functions[id].body = match keyword {
            "import" => {
                cursor.expect("from")?;
                Body::Import { module: cursor.name()?, name: cursor.name()? }
            }
            "grow" => Body::MemoryGrow,
            _ => Body::Opaque,
        };
        Ok(())
    }

    /// The module, once it is found to be consistent.
    pub fn finish(mut self, cursor: &Cursor) -> Parsed<Module<Code>> {
        let mut bodies = PrimaryMap::new();
        let mut function_spans = Vec::new();
        for (_, Function { name, span, signature, body, .. }) in self.functions {
            let Some(signature) = signature else {
                return cursor
                    .fail(span, "no function of this name is defined, declared or called");
            };
            self.interface.functions.push(Declaration { name, signature });
            bodies.push(body);
            function_spans.push(span);
        }
        let module = Module { interface: self.interface, bodies };
        module.check_declarations().or_else(|Flaw { part, message }| {
            let nth = |keyword, n: usize| {
                let mut spans = self.spans.iter().filter(|(other, _)| *other == keyword);
                spans.nth(n).map_or_else(Span::default, |&(_, span)| span)
            };
            let span = match part {
                Part::Function(id) => function_spans[id.as_u32() as usize],
                Part::Memory => nth("memory", 0),
                Part::Segment(n) => nth("data", n),
                Part::Table => nth("table", 0),
                Part::Export(n) => nth("export", n),
                Part::Start => nth("start", 0),
                Part::Whole => Span::default(),
            };
            cursor.fail(span, message)
        })?;
        Ok(module)
    }
}

/// Steps to the name of a function, if its declaration starts here.
fn eat_opening(cursor: &mut Cursor, opening: &[&str]) -> bool {
    let mut openings = KEYWORDS[..3].chunks(1).chain([opening]);
    let Some(tokens) = openings.find(|tokens| cursor.at(tokens[0])) else { return false };
    let mut ahead = cursor.clone();
    let found = tokens.iter().all(|token| ahead.eat(token)) && ahead.at_name();
    if found {
        *cursor = ahead;
    }
    found
}

impl Cursor<'_> {
    pub fn at_declaration(&self) -> bool {
        KEYWORDS.iter().any(|keyword| self.at(keyword))
    }

    /// `(w, d) -> wf`, where no arrow means no results.
    pub fn signature(&mut self) -> Parsed<Signature> {
        self.expect("(")?;
        let params = self.list(")", Cursor::ty)?;
        Ok(Signature { params, results: if self.eat("->") { self.types()? } else { Vec::new() } })
    }
}

/// The bytes of one or more.
fn strings(cursor: &mut Cursor) -> Parsed<Vec<u8>> {
    let mut bytes = cursor.bytes()?;
    while cursor.token() == Token::String {
        bytes.extend(cursor.bytes()?);
    }
    Ok(bytes)
}
