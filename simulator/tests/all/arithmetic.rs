//! Holds each operation's Cranelift lowering to its meaning, for every row of the table.

use crate::support::{ideal, invoke, load, silver};
use beltsim_machine::ops::{Alu, Trap, Type};
use beltsim_simulator::{Cause, Host, Instance, Options};

/// The values at which operations change their behaviour.
fn edge_values(ty: Type) -> Vec<u64> {
    let powers = [0, 1, 5, 6, 7, 8, 15, 16, 24, 31, 32, 53, 63, 64];
    let mut values: Vec<u64> = if ty.is_float() {
        let sizes = powers.map(|power| 2f64.powi(power)).into_iter().chain([
            0.,
            0.5,
            1.5,
            2.5,
            1e-40,
            1e-310,
            1e300,
            f64::INFINITY,
        ]);
        let bits = |x: f64| if ty == Type::F32 { (x as f32).to_bits().into() } else { x.to_bits() };
        // The neighbour above infinity is a signalling NaN, and the one below zero a quiet one.
        sizes.flat_map(|size| [bits(size), bits(-size)]).chain([ty.canonical_nan()]).collect()
    } else {
        let sizes = powers
            .map(|power| 1u64.unbounded_shl(power as u32))
            .into_iter()
            .chain([0x0123_4567_89ab_cdef]);
        sizes.flat_map(|size| [size, size.wrapping_neg()]).collect()
    };
    values = values
        .iter()
        .flat_map(|x| [x.wrapping_sub(1), *x, x.wrapping_add(1)])
        .map(|x| ty.truncate(x))
        .collect();
    values.sort_unstable();
    values.dedup();
    values
}

/// Runs `operation` on each pair, where `b1` is the first and `b0` the second.
fn compare(alu: Alu, operation: &str, pairs: &[(u64, u64)]) {
    let (ty, result) = (alu.ty, alu.result());
    let text = format!(r#"F("main") %0:{ty} %1:{ty} -> {result}; {operation}, retn(b0);"#);
    let machine =
        silver("latency.multiply=1 latency.divide=1 latency.float=1 latency.float_divide=1");
    let program = load(&text, &machine);
    for engine in crate::support::ENGINES {
        let mut instance =
            Instance::new(&program, &Options { engine, ..ideal() }, Host::default()).unwrap();
        for &(a, b) in pairs {
            let found = invoke(&mut instance, &program, "main", &[a, b]);
            let expected = alu.apply(a, b).map_err(|trap: Trap| Cause::Trap(trap));
            let found = found.map(|results| results[0]).map_err(|stop| stop.cause);
            assert_eq!(found, expected, "{operation} of {a:#x} and {b:#x} on {engine}");
        }
    }
}

#[test]
fn every_operation_computes_its_meaning() {
    // With this much stack at hand, the `jit` need not map its own for each invocation.
    stacker::grow(256 << 20, compare_every_operation);
}

fn compare_every_operation() {
    for alu in Alu::all() {
        let (values, binary) = (edge_values(alu.ty), alu.opcode.arity() == 2);
        let seconds = if binary { &values[..] } else { &[0] };
        let pairs: Vec<_> =
            values.iter().flat_map(|&a| seconds.iter().map(move |&b| (a, b))).collect();
        let (name, operands) = (alu.opcode.name(), if binary { "b1, b0" } else { "b1" });
        compare(alu, &format!("{name}.{}({operands})", alu.ty), &pairs);
        if alu.opcode.can_fail() {
            compare(alu, &format!("{name}.{}?({operands})", alu.ty), &pairs);
        }
    }
}

#[test]
fn an_immediate_is_extended_by_its_sign() {
    for alu in Alu::all().filter(|alu| alu.opcode.arity() == 2 && !alu.ty.is_float()) {
        for immediate in [-128, -1, 0, 1, 7, 32, 255] {
            let second = alu.ty.truncate(i64::from(immediate) as u64);
            let pairs: Vec<_> = edge_values(alu.ty).iter().map(|&a| (a, second)).collect();
            compare(alu, &format!("{}.{}(b1, {immediate})", alu.opcode.name(), alu.ty), &pairs);
        }
    }
}
