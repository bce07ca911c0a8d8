//! Which operation each simple WebAssembly operator is.

use super::error::{Refusal, Result};
use super::sections::supported;
use beltsim_machine::ops::Type::{F32, F64, I32, I64};
use beltsim_machine::ops::{Access, Alu, Constant, Opcode, Width};
use wasmparser::{BlockType, MemArg, Operator, RefType};

/// Of references, only those to exceptions can be values, and the tables never change.
pub fn require_supported(operator: &Operator, offset: u64) -> Result<()> {
    use Operator::*;
    match *operator {
        TypedSelect { ty }
        | Block { blockty: BlockType::Type(ty) }
        | Loop { blockty: BlockType::Type(ty) }
        | If { blockty: BlockType::Type(ty) }
        | Try { blockty: BlockType::Type(ty) }
        | TryTable { try_table: wasmparser::TryTable { ty: BlockType::Type(ty), .. } } => {
            supported(ty, offset)
        }
        RefNull { hty } => {
            supported(RefType::new(true, hty).unwrap_or(RefType::FUNCREF).into(), offset)
        }
        RefFunc { .. }
        | TableGet { .. }
        | TableSet { .. }
        | TableGrow { .. }
        | TableSize { .. }
        | TableFill { .. }
        | TableCopy { .. }
        | TableInit { .. }
        | ElemDrop { .. } => Err(Refusal::of_references(offset)),
        _ => Ok(()),
    }
}

pub fn constant(operator: &Operator) -> Option<Constant> {
    Some(match *operator {
        Operator::I32Const { value } => Constant::new(I32, value as u64),
        Operator::I64Const { value } => Constant::new(I64, value as u64),
        Operator::F32Const { value } => Constant::new(F32, value.bits().into()),
        Operator::F64Const { value } => Constant::new(F64, value.bits()),
        Operator::RefNull { .. } => Constant::new(I64, 0),
        _ => return None,
    })
}

pub fn arithmetic(operator: &Operator) -> Option<Alu> {
    macro_rules! table {
        ($($opcode:ident: $($operator:ident $ty:ident),+;)*) => {
            match operator {
                $($(Operator::$operator => Some(Opcode::$opcode.on($ty)),)+)*
                _ => None,
            }
        };
    }
    table! {
        Add: I32Add I32, I64Add I64;
        Sub: I32Sub I32, I64Sub I64;
        Mul: I32Mul I32, I64Mul I64;
        DivS: I32DivS I32, I64DivS I64;
        DivU: I32DivU I32, I64DivU I64;
        RemS: I32RemS I32, I64RemS I64;
        RemU: I32RemU I32, I64RemU I64;
        And: I32And I32, I64And I64;
        Or: I32Or I32, I64Or I64;
        Xor: I32Xor I32, I64Xor I64;
        Shl: I32Shl I32, I64Shl I64;
        ShrS: I32ShrS I32, I64ShrS I64;
        ShrU: I32ShrU I32, I64ShrU I64;
        Rotl: I32Rotl I32, I64Rotl I64;
        Rotr: I32Rotr I32, I64Rotr I64;
        Clz: I32Clz I32, I64Clz I64;
        Ctz: I32Ctz I32, I64Ctz I64;
        Popcnt: I32Popcnt I32, I64Popcnt I64;
        Eq: I32Eq I32, I64Eq I64;
        Ne: I32Ne I32, I64Ne I64;
        LtS: I32LtS I32, I64LtS I64;
        LtU: I32LtU I32, I64LtU I64;
        LeS: I32LeS I32, I64LeS I64;
        LeU: I32LeU I32, I64LeU I64;
        GtS: I32GtS I32, I64GtS I64;
        GtU: I32GtU I32, I64GtU I64;
        GeS: I32GeS I32, I64GeS I64;
        GeU: I32GeU I32, I64GeU I64;
        Extend8: I32Extend8S I32, I64Extend8S I64;
        Extend16: I32Extend16S I32, I64Extend16S I64;
        Extend32: I64Extend32S I64;
        Narrow: I32WrapI64 I64;
        WidenS: I64ExtendI32S I32;
        WidenU: I64ExtendI32U I32;
        FAdd: F32Add F32, F64Add F64;
        FSub: F32Sub F32, F64Sub F64;
        FMul: F32Mul F32, F64Mul F64;
        FDiv: F32Div F32, F64Div F64;
        FSqrt: F32Sqrt F32, F64Sqrt F64;
        FMin: F32Min F32, F64Min F64;
        FMax: F32Max F32, F64Max F64;
        FCeil: F32Ceil F32, F64Ceil F64;
        FFloor: F32Floor F32, F64Floor F64;
        FTrunc: F32Trunc F32, F64Trunc F64;
        FNearest: F32Nearest F32, F64Nearest F64;
        FAbs: F32Abs F32, F64Abs F64;
        FNeg: F32Neg F32, F64Neg F64;
        FCopySign: F32Copysign F32, F64Copysign F64;
        FEq: F32Eq F32, F64Eq F64;
        FNe: F32Ne F32, F64Ne F64;
        FLt: F32Lt F32, F64Lt F64;
        FLe: F32Le F32, F64Le F64;
        FGt: F32Gt F32, F64Gt F64;
        FGe: F32Ge F32, F64Ge F64;
        ToI32S: I32TruncF32S F32, I32TruncF64S F64;
        ToI32U: I32TruncF32U F32, I32TruncF64U F64;
        ToI64S: I64TruncF32S F32, I64TruncF64S F64;
        ToI64U: I64TruncF32U F32, I64TruncF64U F64;
        SatI32S: I32TruncSatF32S F32, I32TruncSatF64S F64;
        SatI32U: I32TruncSatF32U F32, I32TruncSatF64U F64;
        SatI64S: I64TruncSatF32S F32, I64TruncSatF64S F64;
        SatI64U: I64TruncSatF32U F32, I64TruncSatF64U F64;
        ToF32S: F32ConvertI32S I32, F32ConvertI64S I64;
        ToF32U: F32ConvertI32U I32, F32ConvertI64U I64;
        ToF64S: F64ConvertI32S I32, F64ConvertI64S I64;
        ToF64U: F64ConvertI32U I32, F64ConvertI64U I64;
        Promote: F64PromoteF32 F32;
        Demote: F32DemoteF64 F64;
        BitsOfF32: I32ReinterpretF32 F32;
        BitsOfF64: I64ReinterpretF64 F64;
        F32OfBits: F32ReinterpretI32 I32;
        F64OfBits: F64ReinterpretI64 I64;
    }
}

pub fn load(operator: &Operator) -> Option<(Access, MemArg)> {
    let (ty, width, signed, memarg) = match *operator {
        Operator::I32Load { memarg } => (I32, Width::Four, false, memarg),
        Operator::I32Load8S { memarg } => (I32, Width::One, true, memarg),
        Operator::I32Load8U { memarg } => (I32, Width::One, false, memarg),
        Operator::I32Load16S { memarg } => (I32, Width::Two, true, memarg),
        Operator::I32Load16U { memarg } => (I32, Width::Two, false, memarg),
        Operator::I64Load { memarg } => (I64, Width::Eight, false, memarg),
        Operator::I64Load8S { memarg } => (I64, Width::One, true, memarg),
        Operator::I64Load8U { memarg } => (I64, Width::One, false, memarg),
        Operator::I64Load16S { memarg } => (I64, Width::Two, true, memarg),
        Operator::I64Load16U { memarg } => (I64, Width::Two, false, memarg),
        Operator::I64Load32S { memarg } => (I64, Width::Four, true, memarg),
        Operator::I64Load32U { memarg } => (I64, Width::Four, false, memarg),
        Operator::F32Load { memarg } => (F32, Width::Four, false, memarg),
        Operator::F64Load { memarg } => (F64, Width::Eight, false, memarg),
        _ => return None,
    };
    Some((Access { ty, width, signed }, memarg))
}

pub fn store(operator: &Operator) -> Option<(Access, MemArg)> {
    let (ty, width, memarg) = match *operator {
        Operator::I32Store { memarg } => (I32, Width::Four, memarg),
        Operator::I32Store8 { memarg } => (I32, Width::One, memarg),
        Operator::I32Store16 { memarg } => (I32, Width::Two, memarg),
        Operator::I64Store { memarg } => (I64, Width::Eight, memarg),
        Operator::I64Store8 { memarg } => (I64, Width::One, memarg),
        Operator::I64Store16 { memarg } => (I64, Width::Two, memarg),
        Operator::I64Store32 { memarg } => (I64, Width::Four, memarg),
        Operator::F32Store { memarg } => (F32, Width::Four, memarg),
        Operator::F64Store { memarg } => (F64, Width::Eight, memarg),
        _ => return None,
    };
    Some((Access { ty, width, signed: false }, memarg))
}
