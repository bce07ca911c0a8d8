//! Reads the actions that both languages have.

use super::write_action::has_one_type;
use super::{Cursor, Parsed, Span, Token, did_you_mean};
use crate::module::GlobalId;
use crate::ops::{Access, Action, Address, Base, Opcode, Type, Width};
use strum::IntoEnumIterator;

const NAMES: [&str; 8] = ["rd", "con", "wr", "pick", "check", "fault", "load", "store"];

/// The head of an operation, such as `divs.d?`.
pub struct Mnemonic {
    /// In lower case.
    pub name: String,
    pub ty: Option<Type>,
    pub speculative: bool,
    pub span: Span,
}

/// Reads a language's operands, and keeps them.
pub trait OperandReader<'a> {
    /// Whether a number is an operand too. If not, it is an immediate or a constant base.
    const TAKES_LITERALS: bool;

    fn operand(&mut self, cursor: &mut Cursor<'a>) -> Parsed<()>;

    /// Reads each further operand after its comma.
    fn further_operands(&mut self, cursor: &mut Cursor<'a>) -> Parsed<()> {
        while cursor.eat(",") {
            self.operand(cursor)?;
        }
        Ok(())
    }

    /// Reads all the operands up to a closing parenthesis, if there are any.
    fn operands(&mut self, cursor: &mut Cursor<'a>) -> Parsed<()> {
        if cursor.at(")") {
            return Ok(());
        }
        self.operand(cursor)?;
        self.further_operands(cursor)
    }
}

impl Mnemonic {
    pub fn read(cursor: &mut Cursor) -> Parsed<Mnemonic> {
        let start = cursor.span();
        let name = cursor.take(Token::Word, "an operation")?.to_ascii_lowercase();
        let ty = cursor.eat(".").then(|| cursor.ty()).transpose()?;
        let speculative = cursor.eat("?");
        let mnemonic = Mnemonic { name, ty, speculative, span: cursor.since(start) };
        if speculative && mnemonic.access("load").is_none() && mnemonic.opcode().is_none() {
            return cursor.fail(mnemonic.span, "this operation has no speculative form");
        }
        if ty.is_some() && !mnemonic.takes_type() {
            return cursor.fail(mnemonic.span, "this operation takes no type");
        }
        Ok(mnemonic)
    }

    fn takes_type(&self) -> bool {
        let untyped = ["wr", "pick", "check", "fault", "spill", "move", "rescue"];
        !untyped.contains(&self.name.as_str())
            && !["call", "br", "retn"].iter().any(|family| self.name.starts_with(family))
    }

    pub fn opcode(&self) -> Option<Opcode> {
        Opcode::iter().find(|opcode| opcode.name() == self.name)
    }

    /// The access of a load or a store, whichever `verb` is.
    pub fn access(&self, verb: &str) -> Option<Access> {
        let ty = self.ty.unwrap_or_default();
        let size = self.name.strip_prefix(verb)?;
        if size.is_empty() {
            return Some(Access::whole(ty));
        }
        let bits = if verb == "load" { size.strip_suffix(['s', 'u'])? } else { size };
        let widths = [("8", Width::One), ("16", Width::Two), ("32", Width::Four)];
        let (_, width) = widths.into_iter().find(|(name, _)| *name == bits)?;
        Some(Access { ty, width, signed: size.ends_with('s') })
    }

    /// Reads what lies between the parentheses. `others` are the language's own operations, to
    /// suggest if this one is unknown.
    pub fn action<'a, Reader: OperandReader<'a>>(
        &self,
        cursor: &mut Cursor<'a>,
        reader: &mut Reader,
        others: &[&str],
    ) -> Parsed<Action> {
        let (ty, speculative) = (self.ty.unwrap_or_default(), self.speculative);
        if let Some(opcode) = self.opcode() {
            let implied = if has_one_type(opcode) { opcode.operand_types()[0] } else { ty };
            reader.operand(cursor)?;
            let mut immediate = None;
            if !Reader::TAKES_LITERALS && cursor.at(",") && cursor.ahead().at_number() {
                cursor.advance();
                immediate = Some(cursor.integer("an immediate")?);
            } else {
                reader.further_operands(cursor)?;
            }
            let alu = opcode.on(self.ty.unwrap_or(implied));
            return Ok(Action::Alu { alu, immediate, speculative });
        }
        if let Some(access) = self.access("load") {
            let (address, mut delay) = (read_address(cursor, reader)?, 0);
            if cursor.eat(",") {
                cursor.expect("delay")?;
                delay = cursor.integer("a delay")?;
            }
            return Ok(Action::Load { access, address, delay, speculative });
        }
        if let Some(access) = self.access("store") {
            let address = read_address(cursor, reader)?;
            return reader.further_operands(cursor).map(|()| Action::Store { access, address });
        }
        match self.name.as_str() {
            "rd" if cursor.eat("none") => Ok(Action::None(ty)),
            "rd" if !cursor.at_number() && self.ty.is_some() => {
                cursor.fail(self.span, "a global and the memory's size have their own types")
            }
            "rd" if cursor.eat("pages") => Ok(Action::MemorySize),
            "rd" if !cursor.at_number() => read_global(cursor).map(Action::GetGlobal),
            "rd" | "con" => cursor.constant(ty).map(Action::Constant),
            "wr" => {
                let global = read_global(cursor)?;
                reader.further_operands(cursor).map(|()| Action::SetGlobal(global))
            }
            "pick" => reader.operands(cursor).map(|()| Action::Pick),
            "check" => reader.operands(cursor).map(|()| Action::Check),
            "fault" => cursor.keyword("a trap, such as `unreachable`").map(Action::Fault),
            name => {
                let known = Opcode::iter().map(Opcode::name).chain(NAMES);
                let narrow = ["load8u", "load8s", "load16u", "load16s", "store8", "store16"];
                let known: Vec<&str> = known.chain(narrow).collect();
                let hint = did_you_mean(name, known.iter().chain(others));
                cursor.fail(self.span, format!("unknown operation `{name:.40}`{hint}"))
            }
        }
    }
}

fn read_global(cursor: &mut Cursor) -> Parsed<GlobalId> {
    // The largest number is no id.
    let index = cursor.eat_numbered::<i32>('g').map(|index| GlobalId::from_u32(index as u32));
    index.map_or_else(|| cursor.expected("a global, such as `g0`"), Ok)
}

/// `[base + index * scale + offset]`, of which only the base must be there.
fn read_address<'a, Reader: OperandReader<'a>>(
    cursor: &mut Cursor<'a>,
    reader: &mut Reader,
) -> Parsed<Address> {
    let mut address = Address::plain(0);
    cursor.expect("[")?;
    if cursor.at_number() && !Reader::TAKES_LITERALS {
        address.base = Base::Constant(cursor.integer("an address")?);
    } else {
        reader.operand(cursor)?;
    }
    if cursor.at("+") && !cursor.ahead().at_number() {
        cursor.advance();
        reader.operand(cursor)?;
        address.shift = Some(0);
        if cursor.eat("*") {
            address.shift =
                (0..=Address::MAX_SHIFT).find(|shift| cursor.eat(&(1 << shift).to_string()));
            if address.shift.is_none() {
                return cursor.expected("a scale of 1, 2, 4 or 8");
            }
        }
    }
    if cursor.eat("+") {
        address.offset = cursor.integer("an offset")?;
    }
    cursor.expect("]").map(|()| address)
}
