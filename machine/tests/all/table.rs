//! What the table says of each operation is what its meaning does.

use beltsim_machine::ops::{Alu, Type};

/// Zero, small numbers, the sign bit, a NaN, and all ones.
fn pairs(ty: Type) -> Vec<(u64, u64)> {
    let values =
        [0, 1, 7, 1 << (ty.bits() - 1), ty.canonical_nan(), u64::MAX].map(|bits| ty.truncate(bits));
    values.iter().flat_map(|&a| values.map(|b| (a, b))).collect()
}

#[test]
fn an_operation_fails_and_swaps_as_its_row_says() {
    for alu in Alu::all() {
        let pairs = pairs(alu.ty);
        let fails = pairs.iter().any(|&(a, b)| alu.apply(a, b).is_err());
        assert_eq!(fails, alu.opcode.can_fail(), "{alu:?}");
        if let Some(swapped) = alu.opcode.swapped().map(|opcode| opcode.on(alu.ty)) {
            assert!(pairs.iter().all(|&(a, b)| alu.apply(a, b) == swapped.apply(b, a)), "{alu:?}");
        }
    }
}
