//! Parses conAsm: functions, labels and instructions.

use super::operation::{read_name, read_output, read_place, read_storage};
use crate::conasm::{Arrival, Block, Code, Instruction, Label, LoopNote, Module, Param};
use crate::conasm::{Pending, Place, VerifyError};
use crate::module::Signature;
use crate::ops::{Action, Storage, Type};
use crate::text::without_bom;
use crate::text::{Cursor, Diagnostic, Labels, Mnemonic, ModuleReader, Parsed, SpanTree, Token};

/// Where the parts of a parsed module are in its text.
#[derive(Clone, Debug)]
pub struct SourceMap {
    text: String,
    spans: SpanTree,
}

impl SourceMap {
    pub fn locate(&self, error: &VerifyError) -> Diagnostic {
        let site = error.site;
        let (function, block) =
            (site.function.map(|id| id.as_u32()), site.block.map(Label::as_u32));
        let span =
            self.spans.find([function, block, site.instruction, site.operation, site.operand]);
        Diagnostic::at(error.rule.into(), error.message.clone(), &self.text, span)
    }
}

/// Reads a module. Whether its code is legal on some machine is for the verifier to say.
pub fn parse(text: &str) -> Parsed<(Module, SourceMap)> {
    let cursor = &mut Cursor::new(text)?;
    let mut module = ModuleReader::new(cursor, &["F", "("])?;
    let mut spans = SpanTree::default();
    while cursor.token() != Token::End {
        if cursor.at("F") {
            let reader = FunctionReader {
                module: &mut module,
                labels: Labels::default(),
                code: Code::default(),
            };
            reader.read(cursor, &mut spans)?;
        } else {
            module.declaration(cursor, "`F(\"name\")`")?;
        }
    }
    Ok((module.finish(cursor)?, SourceMap { text: without_bom(text).into(), spans }))
}

pub(super) struct FunctionReader<'a, 'm> {
    pub module: &'m mut ModuleReader<Code>,
    pub labels: Labels<'a>,
    code: Code,
}

impl<'a> FunctionReader<'a, '_> {
    fn read(mut self, cursor: &mut Cursor<'a>, functions: &mut SpanTree) -> Parsed<()> {
        let start = cursor.span();
        cursor.advance();
        cursor.expect("(")?;
        let id = self.module.function(cursor)?;
        let declared = cursor.eat(",").then(|| cursor.signature()).transpose()?;
        cursor.expect(")")?;
        let entry = read_receives(cursor)?;
        let results =
            (declared.is_none() && cursor.eat("->")).then(|| cursor.types()).transpose()?;
        let params = entry.params.iter().map(|param| param.ty).collect();

        let mut spans = SpanTree::leaf(cursor.since(start));
        spans.parts.push(self.read_block(cursor, entry, spans.clone())?);
        while cursor.at("L") {
            let start = cursor.span();
            cursor.advance();
            cursor.expect("(")?;
            self.labels.define(cursor, self.code.blocks.next_key().as_u32())?;
            cursor.expect(")")?;
            let block = read_receives(cursor)?;
            spans.parts.push(self.read_block(
                cursor,
                block,
                SpanTree::leaf(cursor.since(start)),
            )?);
        }
        self.resolve_labels(cursor)?;

        let results = results.unwrap_or_else(|| vec![Type::I32; first_return(&self.code)]);
        self.module.set_signature(id, declared.unwrap_or(Signature { params, results }));
        self.module.set_code(id, self.code);
        functions.set_part(id.as_u32(), spans);
        Ok(())
    }

    /// Reads the end of a block's header, and its instructions.
    fn read_block(
        &mut self,
        cursor: &mut Cursor<'a>,
        mut block: Block,
        mut spans: SpanTree,
    ) -> Parsed<SpanTree> {
        block.loop_note = cursor.at("{").then(|| LoopNote::read(cursor)).transpose()?;
        cursor.expect(";")?;
        while !(cursor.token() == Token::End
            || cursor.at("F")
            || cursor.at("L")
            || cursor.at_declaration())
        {
            let mut instruction = Instruction::default();
            let (start, mut parts) = (cursor.span(), Vec::new());
            loop {
                if !self.read_directive(cursor)? {
                    let (operation, spans) = self.read_operation(cursor)?;
                    instruction.operations.push(operation);
                    parts.push(spans);
                }
                if !cursor.eat(",") {
                    break;
                }
            }
            // Most instructions are far shorter than the least that a vector grows to.
            instruction.operations.shrink_to_fit();
            parts.shrink_to_fit();
            spans.parts.push(SpanTree { span: cursor.since(start), parts });
            if !cursor.eat(";") {
                return cursor.expected("`,` or `;`");
            }
            block.instructions.push(instruction);
        }
        self.code.blocks.push(block);
        Ok(spans)
    }

    /// Reads what stands among operations but is none, if that is next.
    fn read_directive(&mut self, cursor: &mut Cursor) -> Parsed<bool> {
        let (start, scratch) = (cursor.span(), cursor.at("scratchf"));
        if !cursor.eat("scratchf") && !cursor.eat("framef") {
            return Ok(cursor.eat("nop"));
        }
        cursor.expect("(")?;
        let (size, last) = match read_storage(cursor)? {
            Storage::Scratch(last) if scratch => (&mut self.code.scratch_bytes, last),
            Storage::Frame(last) if !scratch => (&mut self.code.frame_bytes, last),
            _ => return cursor.fail(start, "write `scratchf(s[LAST])` or `framef(f[LAST])`"),
        };
        *size = last.saturating_add(1).max(*size);
        cursor.expect(")").map(|()| true)
    }

    fn resolve_labels(&mut self, cursor: &Cursor) -> Parsed<()> {
        let blocks = self.labels.blocks(cursor)?;
        let resolve = |label: &mut Label| *label = Label::from_u32(blocks[label.as_u32() as usize]);
        let instructions = self.code.blocks.values_mut().flat_map(|block| &mut block.instructions);
        for operation in instructions.flat_map(|instruction| &mut instruction.operations) {
            match &mut operation.action {
                Action::Branch { target, .. } => resolve(target),
                Action::Table(targets) => targets.iter_mut().for_each(resolve),
                _ => {}
            }
        }
        Ok(())
    }
}

/// How many values the first `retn` returns.
pub(super) fn first_return(code: &Code) -> usize {
    let instructions = code.blocks.values().flat_map(|block| &block.instructions);
    let mut operations = instructions.flat_map(|instruction| &instruction.operations);
    let count = operations.find_map(|operation| match operation.action {
        Action::Return { when } => Some(operation.operands.len().saturating_sub(when.iter().len())),
        _ => None,
    });
    count.unwrap_or(0)
}

/// Reads a block's parameters and arrivals. Parameters without places lie as a list drops them.
fn read_receives(cursor: &mut Cursor) -> Parsed<Block> {
    let mut block = Block::default();
    let (start, mut placed) = (cursor.span(), 0);
    loop {
        if cursor.eat("due") {
            block.arrivals.push(read_arrival(cursor)?);
        } else {
            let place = read_place(cursor);
            let name = read_name(cursor)?;
            if place.is_none() && name.is_none() && !cursor.eat("_") {
                break;
            }
            placed += place.iter().len();
            let ty = if cursor.eat(":") { cursor.ty()? } else { Type::I32 };
            block.params.push(Param { place: place.unwrap_or(Place::Belt(0)), ty, name });
        }
        cursor.eat(",");
    }
    if placed == 0 {
        for (k, param) in block.params.iter_mut().rev().enumerate() {
            param.place = Place::Belt(u16::try_from(k).unwrap_or(u16::MAX));
        }
    } else if placed < block.params.len() {
        return cursor.fail(cursor.since(start), "give a place to every parameter, or to none");
    }
    Ok(block)
}

fn read_arrival(cursor: &mut Cursor) -> Parsed<Arrival> {
    cursor.expect("(")?;
    let due = cursor.integer("the index of an instruction")?;
    cursor.expect(",")?;
    let mnemonic = Mnemonic::read(cursor)?;
    let ty = mnemonic.ty.unwrap_or_default();
    let pending = match (mnemonic.name.as_str(), mnemonic.access("load")) {
        (_, Some(access)) => Pending::Load { access, speculative: mnemonic.speculative },
        ("value", _) => Pending::Value { ty, faults: false },
        ("faulting", _) => Pending::Value { ty, faults: true },
        ("fill", _) => Pending::Fill(ty),
        _ => return cursor.fail(mnemonic.span, "expected `value`, `faulting`, `fill` or a load"),
    };
    cursor.expect(")")?;
    Ok(Arrival { due, pending, result: read_output(cursor)?.unwrap_or_default() })
}
