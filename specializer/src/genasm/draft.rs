//! A function as it is read: its values have ids, but not yet their types.

use crate::ssa::{BlockId, Function, Inst, Value, Values};
use beltsim_machine::conasm::Origin;
use beltsim_machine::ops::{Action, Type};
use beltsim_machine::text::{Cursor, Mnemonic, OperandReader, Parsed, Span, SpanTree, Token};
use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;
use smallvec::smallvec;

/// A number that stands as an operand. It becomes a constant once its type is known.
pub struct Literal<'a> {
    pub value: Value,
    pub text: &'a str,
    pub span: Span,
}

#[derive(Default)]
pub struct Draft<'a> {
    pub function: Function,
    /// Each type that the text states for a value, and where.
    pub stated: Vec<(Value, Type, Span)>,
    /// The instructions whose mnemonics leave their types to their operands.
    pub unmarked: Vec<(BlockId, usize, Mnemonic)>,
    /// Each literal with the instruction that gives it.
    pub literals: Vec<(BlockId, usize, Literal<'a>)>,
    /// By block: its label and instructions, and its exit.
    pub spans: PrimaryMap<BlockId, (SpanTree, SpanTree)>,

    names: FxHashMap<String, Value>,
    /// Where each named value is first used.
    first_uses: SecondaryMap<Value, Option<Span>>,
    defined: SecondaryMap<Value, bool>,

    /// The operands of the current statement, their spans, and the literals among them.
    pub args: Values,
    pub arg_spans: Vec<SpanTree>,
    pub new_literals: Vec<Literal<'a>>,
}

impl<'a> Draft<'a> {
    /// Gives ids to the values that are named by numbers, in the order of those numbers. Passes
    /// break ties by id, so a printed function must read back with its values in the same order.
    pub fn number_values(&mut self, mut scout: Cursor<'a>, params: &[String]) {
        let mut names: Vec<&str> = params.iter().map(String::as_str).collect();
        while scout.token() != Token::End && !scout.at("define") {
            names.extend((scout.token() == Token::Value).then(|| scout.text()));
            scout.advance();
        }
        names.sort_by_cached_key(|name| name[1..].parse().unwrap_or(u64::MAX));
        names.into_iter().for_each(|name| _ = self.named(name));
    }

    fn named(&mut self, name: &str) -> Value {
        self.names.get(name).copied().unwrap_or_else(|| {
            let value = self.function.types.push(Type::default());
            self.names.insert(name.into(), value);
            value
        })
    }

    pub fn define(&mut self, cursor: &Cursor, name: &str, span: Span) -> Parsed<Value> {
        let value = self.named(name);
        if std::mem::replace(&mut self.defined[value], true) {
            return cursor.fail(span, format!("`{name:.40}` is already defined"));
        }
        Ok(value)
    }

    pub fn read_definition(&mut self, cursor: &mut Cursor) -> Parsed<Value> {
        let span = cursor.span();
        let name = cursor.take(Token::Value, "a value, such as `%1`")?;
        self.define(cursor, name, span)
    }

    pub fn check_all_defined(&self, cursor: &Cursor) -> Parsed<()> {
        let missing = self.first_uses.iter().filter(|&(value, _)| !self.defined[value]);
        let first = missing.filter_map(|(_, span)| *span).min_by_key(|span| span.start);
        first.map_or(Ok(()), |span| cursor.fail(span, "this function defines no such value"))
    }

    /// Adds an instruction at the end of a block, and returns its index.
    pub fn push(&mut self, block: BlockId, inst: Inst, spans: SpanTree) -> usize {
        self.spans[block].0.parts.push(spans);
        self.function.blocks[block].insts.push(inst);
        self.function.blocks[block].insts.len() - 1
    }

    /// Adds the instructions that give these literals at the end of a block.
    pub fn push_literals(
        &mut self,
        block: BlockId,
        literals: Vec<Literal<'a>>,
        origin: Option<Origin>,
    ) {
        for literal in literals {
            let (action, results) = (Action::None(Type::default()), smallvec![literal.value]);
            let inst = Inst::new(action, &[], results, origin);
            let index = self.push(block, inst, SpanTree::leaf(literal.span));
            self.literals.push((block, index, literal));
        }
    }
}

impl<'a> OperandReader<'a> for Draft<'a> {
    const TAKES_LITERALS: bool = true;

    /// A value or a number, after an optional `in` and an optional type. `...` stands for nothing.
    fn operand(&mut self, cursor: &mut Cursor<'a>) -> Parsed<()> {
        if cursor.eat("...") {
            return Ok(());
        }
        cursor.eat("in");
        let ty = cursor.eat_keyword();
        let span = cursor.span();
        let value = if cursor.at_number() {
            let value = self.function.types.push(Type::default());
            self.new_literals.push(Literal { value, text: cursor.advance(), span });
            value
        } else {
            let value = self.named(cursor.take(Token::Value, "a value or a number")?);
            self.first_uses[value].get_or_insert(span);
            value
        };
        self.stated.extend(ty.map(|ty| (value, ty, span)));
        self.args.push(value);
        self.arg_spans.push(SpanTree::leaf(span));
        Ok(())
    }
}
