//! Parses genAsm: the program, and the outline of each function.

use super::draft::Draft;
use super::infer::infer_types;
use super::statement::{BodyReader, Lines};
use crate::ssa::{Function, Program, validate};
use beltsim_machine::module::{FunctionId, Signature};
use beltsim_machine::ops::Type;
use beltsim_machine::text::{
    Cursor, Diagnostic, ModuleReader, Parsed, Span, SpanTree, Token, without_bom,
};

/// Reads a program and validates it.
pub fn parse(text: &str) -> Parsed<Program> {
    let cursor = &mut Cursor::new(text)?;
    let mut module = ModuleReader::new(cursor, &["function"])?;
    let (lines, mut drafts) = (Lines::of(without_bom(text)), Vec::new());
    while cursor.token() != Token::End {
        if cursor.at("define") {
            drafts.push(read_function(cursor, &mut module, &lines)?);
        } else {
            module.declaration(cursor, "`define function`")?;
        }
    }

    // Types are inferred last, since they depend on functions and globals that may come later.
    let mut spans = SpanTree::default();
    for (id, span, mut draft) in drafts {
        infer_types(&mut draft, id, &mut module, cursor)?;
        let blocks = draft.spans.into_iter().map(|(_, (mut block, exit))| {
            block.parts.push(exit);
            block
        });
        spans.set_part(id.as_u32(), SpanTree { span, parts: blocks.collect() });
        module.set_code(id, draft.function);
    }
    let program = module.finish(cursor)?;
    validate(&program).map_err(|error| {
        let (function, block) =
            (error.function.map(|id| id.as_u32()), error.block.map(|id| id.as_u32()));
        let span = spans.find([function, block, error.inst, error.operand]);
        Diagnostic::at("ssa", error.message, without_bom(text), span)
    })?;
    Ok(program)
}

fn read_function<'a>(
    cursor: &mut Cursor<'a>,
    module: &mut ModuleReader<Function>,
    lines: &Lines,
) -> Parsed<(FunctionId, Span, Draft<'a>)> {
    let start = cursor.span();
    cursor.advance();
    _ = cursor.eat("external") || cursor.eat("internal");
    cursor.expect("function")?;
    let id = module.function(cursor)?;
    let results = if cursor.eat("void") { Vec::new() } else { cursor.types()? };
    cursor.expect("(")?;
    let params = cursor.list(")", read_param)?;
    module.set_signature(
        id,
        Signature { params: params.iter().map(|param| param.0).collect(), results },
    );
    let header = cursor.since(start);
    let optimized = cursor.eat("optimized");
    // The counts of labels and values that may follow tell nothing that the code doesn't.
    if cursor.eat("locals") {
        cursor.expect("(")?;
        cursor.list(")", |cursor| {
            _ = cursor.eat("&") || cursor.eat("^");
            cursor.advance();
            Ok(())
        })?;
    }
    cursor.expect("{")?;

    let name = |(index, (_, name, _)): (usize, &(Type, Option<&str>, Span))| {
        name.map_or(format!("%{index}"), String::from)
    };
    let names: Vec<String> = params.iter().enumerate().map(name).collect();
    let mut draft = Draft::default();
    draft.function.optimized = optimized;
    draft.number_values(cursor.clone(), &names);
    let entry = draft.function.add_block();
    draft.spans.push((SpanTree::leaf(header), SpanTree::default()));
    for (name, &(ty, _, span)) in names.iter().zip(&params) {
        let value = draft.define(cursor, name, span)?;
        draft.stated.push((value, ty, span));
        draft.function.blocks[entry].params.push(value);
    }
    Ok((id, header, BodyReader::new(draft, module, lines).read(cursor)?))
}

/// `in w %x`, of which only the type must be there.
fn read_param<'a>(cursor: &mut Cursor<'a>) -> Parsed<(Type, Option<&'a str>, Span)> {
    let start = cursor.span();
    cursor.eat("in");
    let ty = cursor.ty()?;
    let name = (cursor.token() == Token::Value).then(|| cursor.advance());
    Ok((ty, name, cursor.since(start)))
}
