//! Parses the body of a function: labels and instructions.

use super::draft::Draft;
use super::phi::Phi;
use crate::ssa::{BlockId, Exit, Function, Inst, Value, Values};
use beltsim_machine::conasm::{Note, Origin};
use beltsim_machine::ops::{Action, Address};
use beltsim_machine::text::{
    Cursor, Labels, Mnemonic, ModuleReader, OperandReader, Parsed, Span, SpanTree, Token, line_ends,
};
use std::mem::take;

const NAMES: &[&str] = &["call", "phi", "br", "brtr", "brfl", "brtab", "retn"];

/// Where the lines of a text end.
pub struct Lines(Vec<u32>);

impl Lines {
    pub fn of(text: &str) -> Lines {
        Lines(line_ends(text).map(|at| at as u32).collect())
    }

    pub fn origin(&self, span: Span) -> Origin {
        Origin(self.0.partition_point(|&end| end < span.start) as u32 + 1)
    }
}

pub struct BodyReader<'a, 'm> {
    pub draft: Draft<'a>,
    pub labels: Labels<'a>,
    module: &'m mut ModuleReader<Function>,
    pub lines: &'m Lines,
    pub block: BlockId,
    pub phis: Vec<Phi<'a>>,
}

impl<'a, 'm> BodyReader<'a, 'm> {
    pub fn new(draft: Draft<'a>, module: &'m mut ModuleReader<Function>, lines: &'m Lines) -> Self {
        let block = draft.function.entry();
        BodyReader { draft, labels: Labels::default(), module, lines, block, phis: Vec::new() }
    }

    /// Reads up to the closing brace, which the last function of a text may leave out.
    pub fn read(mut self, cursor: &mut Cursor<'a>) -> Parsed<Draft<'a>> {
        if cursor.eat("label") {
            self.labels.define(cursor, self.block.as_u32())?;
            cursor.expect(":")?;
        }
        loop {
            while !self.read_statement(cursor)? {}
            if cursor.token() == Token::End || cursor.eat("}") {
                break;
            }
            self.read_label(cursor)?;
        }
        self.draft.check_all_defined(cursor)?;
        let blocks: Vec<_> =
            self.labels.blocks(cursor)?.into_iter().map(BlockId::from_u32).collect();
        for edge in self.draft.function.blocks.values_mut().flat_map(|block| block.exit.edges_mut())
        {
            edge.target = blocks[edge.target.as_u32() as usize];
        }
        self.lower_phis(cursor, &blocks)?;
        Ok(self.draft)
    }

    fn read_label(&mut self, cursor: &mut Cursor<'a>) -> Parsed<()> {
        let start = cursor.span();
        if !cursor.eat("label") {
            return cursor.expected("`label` or `}` after the exit of a block");
        }
        self.block = self.draft.function.add_block();
        self.labels.define(cursor, self.block.as_u32())?;
        if cursor.eat("(") {
            self.draft.function.blocks[self.block].params = cursor.list(")", |cursor| {
                let (ty, span) = (cursor.eat_keyword(), cursor.span());
                let value = self.draft.read_definition(cursor)?;
                self.draft.stated.extend(ty.map(|ty| (value, ty, span)));
                Ok(value)
            })?;
        }
        self.draft.spans.push((SpanTree::leaf(cursor.since(start)), SpanTree::default()));
        cursor.expect(":")
    }

    /// Returns whether the statement was the block's exit.
    fn read_statement(&mut self, cursor: &mut Cursor<'a>) -> Parsed<bool> {
        let start = cursor.span();
        if cursor.token() == Token::End || cursor.at("}") || cursor.at("label") {
            return cursor.expected("an exit, such as `br` or `retn`, at the end of a block");
        }
        let has_results = cursor.token() == Token::Value;
        let results =
            has_results.then(|| cursor.list("=", |cursor| self.draft.read_definition(cursor)));
        let results = Values::from_vec(results.transpose()?.unwrap_or_default());
        let mnemonic = Mnemonic::read(cursor)?;
        if mnemonic.name == "phi" {
            return self.read_phi(cursor, &mnemonic, &results).map(|()| false);
        }
        if mnemonic.name == "call" {
            self.read_result_types(cursor, &results)?;
        }

        cursor.expect("(")?;
        let statement = match self.read_exit(cursor, &mnemonic.name)? {
            Some(exit) => Statement::Exit(exit),
            None => match self.read_action(cursor, &mnemonic)? {
                Action::Fault(trap) => Statement::Exit(Exit::Fault(trap)),
                action => Statement::Inst(action),
            },
        };
        cursor.expect(")")?;
        let spans = SpanTree { span: cursor.since(start), parts: take(&mut self.draft.arg_spans) };
        let origin = Some(self.read_end(cursor, start)?);

        let (args, literals) = (take(&mut self.draft.args), take(&mut self.draft.new_literals));
        self.draft.push_literals(self.block, literals, origin);
        match statement {
            Statement::Exit(_) if has_results => cursor.fail(spans.span, "an exit has no results"),
            Statement::Exit(exit) => {
                let block = &mut self.draft.function.blocks[self.block];
                (block.exit, block.exit_origin) = (exit, origin);
                self.draft.spans[self.block].1 = spans;
                Ok(true)
            }
            Statement::Inst(action) => {
                let index =
                    self.draft.push(self.block, Inst::new(action, &args, results, origin), spans);
                if mnemonic.ty.is_none() {
                    self.draft.unmarked.push((self.block, index, mnemonic));
                }
                Ok(false)
            }
        }
    }

    /// Reads the annotations and the semicolon. `^3` only numbers the statement.
    pub fn read_end(&self, cursor: &mut Cursor, start: Span) -> Parsed<Origin> {
        if cursor.eat("^") {
            cursor.take(Token::Number, "a number")?;
        }
        let origin = Note::read(cursor)?.origin.unwrap_or_else(|| self.lines.origin(start));
        cursor.expect(";").map(|()| origin)
    }

    /// Reads the types in `call w(...)` or `call (w, d)(...)`, if they are there.
    fn read_result_types(&mut self, cursor: &mut Cursor, results: &[Value]) -> Parsed<()> {
        let start = cursor.span();
        let types = match cursor.eat("void") {
            true => Vec::new(),
            false if !cursor.at("(") || cursor.ahead().token() == Token::Word => cursor.types()?,
            false => return Ok(()),
        };
        let span = cursor.since(start);
        if types.len() != results.len() {
            return cursor.fail(span, "a call names one value for each of its result types");
        }
        self.draft.stated.extend(results.iter().zip(types).map(|(&value, ty)| (value, ty, span)));
        Ok(())
    }

    fn read_action(&mut self, cursor: &mut Cursor<'a>, mnemonic: &Mnemonic) -> Parsed<Action> {
        if mnemonic.name == "call" {
            let callee = self.module.callee(cursor)?;
            return self.draft.further_operands(cursor).map(|()| Action::Call(callee));
        }
        let action = mnemonic.action(cursor, &mut self.draft, NAMES)?;
        let reserved = match action {
            _ if mnemonic.speculative => "a speculative form",
            Action::None(_) => "None",
            Action::Check => "`check`",
            Action::Load { address, .. } | Action::Store { address, .. }
                if address != Address::plain(address.offset) =>
            {
                "an index in an address"
            }
            _ => return Ok(action),
        };
        cursor.fail(
            mnemonic.span,
            format!("genAsm has no such thing as {reserved}, which is the specializer's to choose"),
        )
    }

    /// Reads exactly one operand.
    pub fn read_value(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Value> {
        let span = cursor.span();
        self.draft.operand(cursor)?;
        self.draft.args.pop().map_or_else(|| cursor.fail(span, "expected a value or a number"), Ok)
    }
}

enum Statement {
    Inst(Action),
    Exit(Exit),
}
