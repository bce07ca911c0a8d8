//! The one table of arithmetic operations.

use super::Trap;
use super::Type::{self, F32, F64, I32, I64};
use Opcode::*;
use Property::*;
use strum::EnumIter;

/// The functional unit that runs an operation, which sets its latency.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumIter)]
pub enum Unit {
    Alu,
    Shift,
    Multiply,
    Divide,
    Float,
    FloatDivide,
}

enum Property {
    Plain,
    /// It traps on some operands, and so has a speculative form.
    Fails,
    Commutes,
    /// It gives what this opcode gives with the two operands exchanged.
    Mirrors(Opcode),
}

struct Row {
    name: &'static str,
    arity: usize,
    operands: &'static [Type],
    /// `None` is the type of the operands.
    result: Option<Type>,
    unit: Unit,
    property: Property,
}

const INTS: &[Type] = &[I32, I64];
const FLOATS: &[Type] = &[F32, F64];
const SAME: Option<Type> = None;

macro_rules! opcodes {
    ($($opcode:ident $name:literal $arity:literal, $operands:expr, $result:expr, $unit:ident, $property:expr;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, EnumIter)]
        pub enum Opcode { $($opcode),* }

        const ROWS: &[Row] = &[$(
            Row {
                name: $name,
                arity: $arity,
                operands: $operands,
                result: $result,
                unit: Unit::$unit,
                property: $property,
            }
        ),*];

        impl Alu {
            /// [`Alu::apply`] compiled for this operation alone, for an interpreter to keep.
            pub fn function(self) -> fn(u64, u64) -> Result<u64, Trap> {
                match (self.opcode, self.ty) {$(
                    (Opcode::$opcode, I32) => |a, b| Opcode::$opcode.on(I32).apply(a, b),
                    (Opcode::$opcode, I64) => |a, b| Opcode::$opcode.on(I64).apply(a, b),
                    (Opcode::$opcode, F32) => |a, b| Opcode::$opcode.on(F32).apply(a, b),
                    (Opcode::$opcode, F64) => |a, b| Opcode::$opcode.on(F64).apply(a, b),
                )*}
            }
        }
    };
}

opcodes! {
    Add         "add"       2, INTS,   SAME,      Alu,         Commutes;
    Sub         "sub"       2, INTS,   SAME,      Alu,         Plain;
    Mul         "mul"       2, INTS,   SAME,      Multiply,    Commutes;
    MulHighS    "mulhs"     2, INTS,   SAME,      Multiply,    Commutes;
    MulHighU    "mulhu"     2, INTS,   SAME,      Multiply,    Commutes;
    DivS        "divs"      2, INTS,   SAME,      Divide,      Fails;
    DivU        "divu"      2, INTS,   SAME,      Divide,      Fails;
    RemS        "rems"      2, INTS,   SAME,      Divide,      Fails;
    RemU        "remu"      2, INTS,   SAME,      Divide,      Fails;
    And         "and"       2, INTS,   SAME,      Alu,         Commutes;
    Or          "or"        2, INTS,   SAME,      Alu,         Commutes;
    Xor         "xor"       2, INTS,   SAME,      Alu,         Commutes;
    Shl         "shl"       2, INTS,   SAME,      Shift,       Plain;
    ShrS        "shrs"      2, INTS,   SAME,      Shift,       Plain;
    ShrU        "shru"      2, INTS,   SAME,      Shift,       Plain;
    Rotl        "rotl"      2, INTS,   SAME,      Shift,       Plain;
    Rotr        "rotr"      2, INTS,   SAME,      Shift,       Plain;
    Clz         "clz"       1, INTS,   SAME,      Alu,         Plain;
    Ctz         "ctz"       1, INTS,   SAME,      Alu,         Plain;
    Popcnt      "popcnt"    1, INTS,   SAME,      Alu,         Plain;
    Eq          "eq"        2, INTS,   Some(I32), Alu,         Commutes;
    Ne          "ne"        2, INTS,   Some(I32), Alu,         Commutes;
    LtS         "lts"       2, INTS,   Some(I32), Alu,         Mirrors(GtS);
    LtU         "ltu"       2, INTS,   Some(I32), Alu,         Mirrors(GtU);
    LeS         "les"       2, INTS,   Some(I32), Alu,         Mirrors(GeS);
    LeU         "leu"       2, INTS,   Some(I32), Alu,         Mirrors(GeU);
    GtS         "gts"       2, INTS,   Some(I32), Alu,         Mirrors(LtS);
    GtU         "gtu"       2, INTS,   Some(I32), Alu,         Mirrors(LtU);
    GeS         "ges"       2, INTS,   Some(I32), Alu,         Mirrors(LeS);
    GeU         "geu"       2, INTS,   Some(I32), Alu,         Mirrors(LeU);
    Extend8     "ext8"      1, INTS,   SAME,      Alu,         Plain;
    Extend16    "ext16"     1, INTS,   SAME,      Alu,         Plain;
    Extend32    "ext32"     1, &[I64], SAME,      Alu,         Plain;
    Narrow      "narrow"    1, &[I64], Some(I32), Alu,         Plain;
    WidenS      "widens"    1, &[I32], Some(I64), Alu,         Plain;
    WidenU      "widenu"    1, &[I32], Some(I64), Alu,         Plain;
    FAdd        "fadd"      2, FLOATS, SAME,      Float,       Commutes;
    FSub        "fsub"      2, FLOATS, SAME,      Float,       Plain;
    FMul        "fmul"      2, FLOATS, SAME,      Float,       Commutes;
    FDiv        "fdiv"      2, FLOATS, SAME,      FloatDivide, Plain;
    FSqrt       "fsqrt"     1, FLOATS, SAME,      FloatDivide, Plain;
    FMin        "fmin"      2, FLOATS, SAME,      Float,       Commutes;
    FMax        "fmax"      2, FLOATS, SAME,      Float,       Commutes;
    FCeil       "fceil"     1, FLOATS, SAME,      Float,       Plain;
    FFloor      "ffloor"    1, FLOATS, SAME,      Float,       Plain;
    FTrunc      "ftrunc"    1, FLOATS, SAME,      Float,       Plain;
    FNearest    "fnearest"  1, FLOATS, SAME,      Float,       Plain;
    FAbs        "fabs"      1, FLOATS, SAME,      Alu,         Plain;
    FNeg        "fneg"      1, FLOATS, SAME,      Alu,         Plain;
    FCopySign   "fcopysign" 2, FLOATS, SAME,      Alu,         Plain;
    FEq         "feq"       2, FLOATS, Some(I32), Float,       Commutes;
    FNe         "fne"       2, FLOATS, Some(I32), Float,       Commutes;
    FLt         "flt"       2, FLOATS, Some(I32), Float,       Mirrors(FGt);
    FLe         "fle"       2, FLOATS, Some(I32), Float,       Mirrors(FGe);
    FGt         "fgt"       2, FLOATS, Some(I32), Float,       Mirrors(FLt);
    FGe         "fge"       2, FLOATS, Some(I32), Float,       Mirrors(FLe);
    ToI32S      "tows"      1, FLOATS, Some(I32), Float,       Fails;
    ToI32U      "towu"      1, FLOATS, Some(I32), Float,       Fails;
    ToI64S      "tods"      1, FLOATS, Some(I64), Float,       Fails;
    ToI64U      "todu"      1, FLOATS, Some(I64), Float,       Fails;
    SatI32S     "satws"     1, FLOATS, Some(I32), Float,       Plain;
    SatI32U     "satwu"     1, FLOATS, Some(I32), Float,       Plain;
    SatI64S     "satds"     1, FLOATS, Some(I64), Float,       Plain;
    SatI64U     "satdu"     1, FLOATS, Some(I64), Float,       Plain;
    ToF32S      "towfs"     1, INTS,   Some(F32), Float,       Plain;
    ToF32U      "towfu"     1, INTS,   Some(F32), Float,       Plain;
    ToF64S      "todfs"     1, INTS,   Some(F64), Float,       Plain;
    ToF64U      "todfu"     1, INTS,   Some(F64), Float,       Plain;
    Promote     "promote"   1, &[F32], Some(F64), Float,       Plain;
    Demote      "demote"    1, &[F64], Some(F32), Float,       Plain;
    BitsOfF32   "wbits"     1, &[F32], Some(I32), Alu,         Plain;
    BitsOfF64   "dbits"     1, &[F64], Some(I64), Alu,         Plain;
    F32OfBits   "wfloat"    1, &[I32], Some(F32), Alu,         Plain;
    F64OfBits   "dfloat"    1, &[I64], Some(F64), Alu,         Plain;
}

impl Opcode {
    #[inline]
    fn row(self) -> &'static Row {
        &ROWS[self as usize]
    }

    pub fn name(self) -> &'static str {
        self.row().name
    }

    pub fn arity(self) -> usize {
        self.row().arity
    }

    /// The types that it exists for. All operands of one operation have the same type.
    pub fn operand_types(self) -> &'static [Type] {
        self.row().operands
    }

    pub fn unit(self) -> Unit {
        self.row().unit
    }

    pub fn can_fail(self) -> bool {
        matches!(self.row().property, Fails)
    }

    /// The opcode that gives the same bits with the two operands exchanged.
    pub fn swapped(self) -> Option<Opcode> {
        match self.row().property {
            Commutes => Some(self),
            Mirrors(other) => Some(other),
            Plain | Fails => None,
        }
    }

    pub fn on(self, ty: Type) -> Alu {
        Alu { opcode: self, ty }
    }
}

/// An opcode at one operand type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Alu {
    pub opcode: Opcode,
    pub ty: Type,
}

impl Alu {
    #[inline]
    pub fn result(self) -> Type {
        self.opcode.row().result.unwrap_or(self.ty)
    }

    /// Every operation that exists.
    pub fn all() -> impl Iterator<Item = Alu> {
        <Opcode as strum::IntoEnumIterator>::iter()
            .flat_map(|opcode| opcode.operand_types().iter().map(move |&ty| opcode.on(ty)))
    }
}
