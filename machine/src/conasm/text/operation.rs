//! Parses one operation of conAsm.

use super::parse::FunctionReader;
use crate::conasm::{Label, Name, Note, Operand, Operation, Output, Place};
use crate::module::Signature;
use crate::ops::{Action, Phase, Storage, Type};
use crate::text::{Cursor, Mnemonic, OperandReader, Parsed, SpanTree, Token};
use smallvec::SmallVec;

const NAMES: &[&str] = &[
    "fill", "spill", "move", "rescue", "call0", "call1", "br", "brtr", "brfl", "brtab", "retn",
    "retntr", "retnfl", "nop", "scratchf", "framef", "save", "restore",
];

#[derive(Default)]
struct Operands {
    list: SmallVec<[Operand; 3]>,
    spans: SmallVec<[SpanTree; 3]>,
}

impl OperandReader<'_> for Operands {
    const TAKES_LITERALS: bool = false;

    fn operand(&mut self, cursor: &mut Cursor) -> Parsed<()> {
        let start = cursor.span();
        let Some(place) = read_place(cursor) else {
            return cursor.expected("a position, such as `b0` or `r0`");
        };
        self.list.push(Operand { place, name: read_name(cursor)? });
        self.spans.push(SpanTree::leaf(cursor.since(start)));
        Ok(())
    }
}

impl<'a> FunctionReader<'a, '_> {
    pub(super) fn read_operation(
        &mut self,
        cursor: &mut Cursor<'a>,
    ) -> Parsed<(Operation, SpanTree)> {
        let mnemonic = Mnemonic::read(cursor)?;
        let call_results = mnemonic.name.strip_prefix("call").and_then(|n| n.parse::<u8>().ok());
        let mut operands = Operands::default();
        cursor.expect("(")?;
        let action = match call_results {
            Some(results) => self.read_call(cursor, results.into(), &mut operands)?,
            None => self.read_action(cursor, &mnemonic, &mut operands)?,
        };
        cursor.expect(")")?;

        let mut results = SmallVec::new();
        while let Some(output) = read_output(cursor)? {
            results.push(output);
        }
        let span = cursor.since(mnemonic.span);
        let count = match action {
            Action::Call(_) => call_results.unwrap_or(0).into(),
            Action::Rescue => operands.list.len(),
            Action::Branch { .. } | Action::Table(_) => results.len(),
            _ => usize::from(action.phase() != Phase::Writer),
        };
        if results.is_empty() {
            results.resize(count, Output::default());
        } else if results.len() != count {
            return cursor.fail(
                span,
                format!("the number of results must be {count}, not {}", results.len()),
            );
        }
        let operation =
            Operation { action, operands: operands.list, results, note: Note::read(cursor)? };
        Ok((operation, SpanTree { span, parts: operands.spans.into_vec() }))
    }

    fn read_call(
        &mut self,
        cursor: &mut Cursor,
        results: usize,
        operands: &mut Operands,
    ) -> Parsed<Action> {
        let callee = self.module.callee(cursor)?;
        operands.further_operands(cursor)?;
        let words = |count| vec![Type::I32; count];
        self.module.infer(callee, || Signature {
            params: words(operands.list.len()),
            results: words(results),
        });
        Ok(Action::Call(callee))
    }

    fn read_action(
        &mut self,
        cursor: &mut Cursor<'a>,
        mnemonic: &Mnemonic,
        operands: &mut Operands,
    ) -> Parsed<Action> {
        let name = mnemonic.name.as_str();
        let when = (name.ends_with("tr") || name.ends_with("fl")).then(|| name.ends_with("tr"));
        if matches!(name, "brtr" | "brfl" | "brtab") {
            operands.operand(cursor)?;
            cursor.expect(",")?;
        }
        let mut label = |cursor: &mut Cursor<'a>| self.labels.mention(cursor).map(Label::from_u32);
        let action = match name {
            "fill" => {
                Action::Fill { from: read_storage(cursor)?, ty: mnemonic.ty.unwrap_or_default() }
            }
            "spill" => Action::Spill(read_storage(cursor)?),
            "br" | "brtr" | "brfl" => Action::Branch { when, target: label(cursor)? },
            "brtab" => {
                Action::Table(cursor.expect("[").and_then(|()| cursor.list("]", label))?.into())
            }
            "save" | "restore" => {
                let Some(register) = cursor.eat_numbered('r') else {
                    return cursor.expected("a register");
                };
                return Ok(if name == "save" {
                    Action::Save(register)
                } else {
                    Action::Restore(register)
                });
            }
            "move" => operands.operands(cursor).map(|()| Action::Move)?,
            "rescue" => operands.operands(cursor).map(|()| Action::Rescue)?,
            "retn" | "retntr" | "retnfl" => {
                operands.operands(cursor).map(|()| Action::Return { when })?
            }
            _ => return read_shared_action(cursor, mnemonic, operands),
        };
        operands.further_operands(cursor).map(|()| action)
    }
}

fn read_shared_action(
    cursor: &mut Cursor,
    mnemonic: &Mnemonic,
    operands: &mut Operands,
) -> Parsed<Action> {
    let action = mnemonic.action(cursor, operands, NAMES)?;
    // The value decides the slot, so the wrong mnemonic would mislead.
    match action {
        Action::Constant(constant) if constant.is_popular() != (mnemonic.name == "rd") => cursor
            .fail(mnemonic.span, "write `rd` for 0, 1 and -1, and `con` for any other constant"),
        _ => Ok(action),
    }
}

pub(super) fn read_place(cursor: &mut Cursor) -> Option<Place> {
    let kinds =
        [('b', Place::Belt as fn(u16) -> Place), ('r', Place::Register), ('i', Place::InFlight)];
    kinds.into_iter().find_map(|(letter, place)| cursor.eat_numbered(letter).map(place))
}

pub(super) fn read_name(cursor: &mut Cursor) -> Parsed<Option<Name>> {
    if cursor.token() != Token::Value {
        return Ok(None);
    }
    let Some(number) = cursor.text()[1..].parse().ok().filter(|&number| number < u32::MAX) else {
        return cursor.expected("a name made of `%` and a number");
    };
    cursor.advance();
    Ok(Some(Name::from_u32(number)))
}

pub(super) fn read_output(cursor: &mut Cursor) -> Parsed<Option<Output>> {
    let output = Output { register: cursor.eat_numbered('r'), name: read_name(cursor)? };
    Ok((output != Output::default() || cursor.eat("_")).then_some(output))
}

pub(super) fn read_storage(cursor: &mut Cursor) -> Parsed<Storage> {
    let kinds = [
        ("s", Storage::Scratch as fn(u32) -> Storage),
        ("f", Storage::Frame),
        ("in", Storage::Incoming),
        ("out", Storage::Outgoing),
    ];
    let Some((_, storage)) = kinds.into_iter().find(|(word, _)| cursor.eat(word)) else {
        return cursor.expected("`s[`, `f[`, `in[` or `out[`");
    };
    cursor.expect("[")?;
    let address = cursor.integer("an address")?;
    cursor.expect("]").map(|()| storage(address))
}
