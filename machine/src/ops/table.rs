//! The one table of arithmetic operations.

use super::Trap;
use super::Type::{self, F32, F64, I32, I64};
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

struct Row {
    name: &'static str,
    arity: usize,
    operands: &'static [Type],
    /// `None` is the type of the operands.
    result: Option<Type>,
    unit: Unit,
}

const INTS: &[Type] = &[I32, I64];
const FLOATS: &[Type] = &[F32, F64];
const SAME: Option<Type> = None;

macro_rules! opcodes {
    ($($opcode:ident $name:literal $arity:literal, $operands:expr, $result:expr, $unit:ident;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, EnumIter)]
        pub enum Opcode { $($opcode),* }

        const ROWS: &[Row] = &[$(
            Row { name: $name, arity: $arity, operands: $operands, result: $result, unit: Unit::$unit }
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
    Add         "add"       2, INTS,   SAME,      Alu;
    Sub         "sub"       2, INTS,   SAME,      Alu;
    Mul         "mul"       2, INTS,   SAME,      Multiply;
    MulHighS    "mulhs"     2, INTS,   SAME,      Multiply;
    MulHighU    "mulhu"     2, INTS,   SAME,      Multiply;
    DivS        "divs"      2, INTS,   SAME,      Divide;
    DivU        "divu"      2, INTS,   SAME,      Divide;
    RemS        "rems"      2, INTS,   SAME,      Divide;
    RemU        "remu"      2, INTS,   SAME,      Divide;
    And         "and"       2, INTS,   SAME,      Alu;
    Or          "or"        2, INTS,   SAME,      Alu;
    Xor         "xor"       2, INTS,   SAME,      Alu;
    Shl         "shl"       2, INTS,   SAME,      Shift;
    ShrS        "shrs"      2, INTS,   SAME,      Shift;
    ShrU        "shru"      2, INTS,   SAME,      Shift;
    Rotl        "rotl"      2, INTS,   SAME,      Shift;
    Rotr        "rotr"      2, INTS,   SAME,      Shift;
    Clz         "clz"       1, INTS,   SAME,      Alu;
    Ctz         "ctz"       1, INTS,   SAME,      Alu;
    Popcnt      "popcnt"    1, INTS,   SAME,      Alu;
    Eq          "eq"        2, INTS,   Some(I32), Alu;
    Ne          "ne"        2, INTS,   Some(I32), Alu;
    LtS         "lts"       2, INTS,   Some(I32), Alu;
    LtU         "ltu"       2, INTS,   Some(I32), Alu;
    LeS         "les"       2, INTS,   Some(I32), Alu;
    LeU         "leu"       2, INTS,   Some(I32), Alu;
    GtS         "gts"       2, INTS,   Some(I32), Alu;
    GtU         "gtu"       2, INTS,   Some(I32), Alu;
    GeS         "ges"       2, INTS,   Some(I32), Alu;
    GeU         "geu"       2, INTS,   Some(I32), Alu;
    Extend8     "ext8"      1, INTS,   SAME,      Alu;
    Extend16    "ext16"     1, INTS,   SAME,      Alu;
    Extend32    "ext32"     1, &[I64], SAME,      Alu;
    Narrow      "narrow"    1, &[I64], Some(I32), Alu;
    WidenS      "widens"    1, &[I32], Some(I64), Alu;
    WidenU      "widenu"    1, &[I32], Some(I64), Alu;
    FAdd        "fadd"      2, FLOATS, SAME,      Float;
    FSub        "fsub"      2, FLOATS, SAME,      Float;
    FMul        "fmul"      2, FLOATS, SAME,      Float;
    FDiv        "fdiv"      2, FLOATS, SAME,      FloatDivide;
    FSqrt       "fsqrt"     1, FLOATS, SAME,      FloatDivide;
    FMin        "fmin"      2, FLOATS, SAME,      Float;
    FMax        "fmax"      2, FLOATS, SAME,      Float;
    FCeil       "fceil"     1, FLOATS, SAME,      Float;
    FFloor      "ffloor"    1, FLOATS, SAME,      Float;
    FTrunc      "ftrunc"    1, FLOATS, SAME,      Float;
    FNearest    "fnearest"  1, FLOATS, SAME,      Float;
    FAbs        "fabs"      1, FLOATS, SAME,      Alu;
    FNeg        "fneg"      1, FLOATS, SAME,      Alu;
    FCopySign   "fcopysign" 2, FLOATS, SAME,      Alu;
    FEq         "feq"       2, FLOATS, Some(I32), Float;
    FNe         "fne"       2, FLOATS, Some(I32), Float;
    FLt         "flt"       2, FLOATS, Some(I32), Float;
    FLe         "fle"       2, FLOATS, Some(I32), Float;
    FGt         "fgt"       2, FLOATS, Some(I32), Float;
    FGe         "fge"       2, FLOATS, Some(I32), Float;
    ToI32S      "tows"      1, FLOATS, Some(I32), Float;
    ToI32U      "towu"      1, FLOATS, Some(I32), Float;
    ToI64S      "tods"      1, FLOATS, Some(I64), Float;
    ToI64U      "todu"      1, FLOATS, Some(I64), Float;
    SatI32S     "satws"     1, FLOATS, Some(I32), Float;
    SatI32U     "satwu"     1, FLOATS, Some(I32), Float;
    SatI64S     "satds"     1, FLOATS, Some(I64), Float;
    SatI64U     "satdu"     1, FLOATS, Some(I64), Float;
    ToF32S      "towfs"     1, INTS,   Some(F32), Float;
    ToF32U      "towfu"     1, INTS,   Some(F32), Float;
    ToF64S      "todfs"     1, INTS,   Some(F64), Float;
    ToF64U      "todfu"     1, INTS,   Some(F64), Float;
    Promote     "promote"   1, &[F32], Some(F64), Float;
    Demote      "demote"    1, &[F64], Some(F32), Float;
    BitsOfF32   "wbits"     1, &[F32], Some(I32), Alu;
    BitsOfF64   "dbits"     1, &[F64], Some(I64), Alu;
    F32OfBits   "wfloat"    1, &[I32], Some(F32), Alu;
    F64OfBits   "dfloat"    1, &[I64], Some(F64), Alu;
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
        use Opcode::*;
        matches!(self, DivS | DivU | RemS | RemU | ToI32S | ToI32U | ToI64S | ToI64U)
    }

    /// The opcode that gives the same bits with the two operands exchanged.
    pub fn swapped(self) -> Option<Opcode> {
        use Opcode::*;
        Some(match self {
            Add | Mul | MulHighS | MulHighU | And | Or | Xor | Eq | Ne => self,
            FAdd | FMul | FMin | FMax | FEq | FNe => self,
            LtS => GtS,
            LtU => GtU,
            LeS => GeS,
            LeU => GeU,
            GtS => LtS,
            GtU => LtU,
            GeS => LeS,
            GeU => LeU,
            FLt => FGt,
            FLe => FGe,
            FGt => FLt,
            FGe => FLe,
            _ => return None,
        })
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
