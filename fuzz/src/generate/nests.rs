//! Random nests of two counted loops over arrays, as the tests of ranges, promotion and jamming look
//! for. The arrays may overlap, run backwards, wrap around or end past the memory.

use super::one_of;
use fastrand::Rng;

/// Statements for a function of [`kernels`](super::kernels), outside its loops.
pub fn nest(rng: &mut Rng) -> String {
    let set = |name: &str, value: String| format!("(local.set ${name} {value})");
    let add = |name: &str, step: &str| set(name, format!("(i32.add (local.get ${name}) {step})"));
    let number = |number: i32| format!("(i32.const {number})");
    let unknown = |rng: &mut Rng, mask: u32| {
        format!("(i32.and (local.get $v{}) (i32.const {mask}))", rng.u8(1..5))
    };
    let base = |rng: &mut Rng, own: i32| {
        let start = one_of(rng, &[own, own, own, own, own, own, own, 400, 65_400, -8]);
        format!("(i32.add {} (i32.const {start}))", unknown(rng, 28))
    };
    let stride = |rng: &mut Rng| match rng.u8(..6) {
        0 => unknown(rng, 12),
        1 if rng.bool() => format!("(i32.sub (i32.const 4) {})", unknown(rng, 8)),
        _ => number(one_of(rng, &[4, 4, 4, 8, 12, 16, 0, 1, -4])),
    };
    let span = |rng: &mut Rng, step| {
        format!("(i32.mul (i32.add {} (i32.const 1)) (i32.const {step}))", unknown(rng, 15))
    };
    let (outer, inner) = (one_of(rng, &[1, 1, 2, -1]), one_of(rng, &[1, 1, 2, 3, -4]));

    // `p1` is each outer iteration's own place, and `q1` its row. `p2` and `q2` walk in the inner loop.
    let (offset, walks) = (one_of(rng, &[0, 0, 4, 16]), rng.u8(..4) == 0);
    let product = format!(
        "(i32.xor (i32.load offset={offset} (local.get $p2)) (i32.{} (local.get $q2)))",
        one_of(rng, &["load", "load8_u"])
    );
    let next = |sum: &str| format!("(i32.add (i32.mul {sum} (local.get $v1)) {product})");
    let (cell, keep) =
        ("(i32.load (local.get $p1))", "(i32.store (local.get $p1) (local.get $v0))");
    let (before, body, after) = match rng.u8(..4) {
        _ if walks => (String::new(), format!("(i32.store (local.get $p2) {})", next(cell)), ""),
        0 => (String::new(), format!("(i32.store (local.get $p1) {})", next(cell)), ""),
        1 => (set("v0", cell.into()), set("v0", next("(local.get $v0)")) + keep, ""),
        _ => (set("v0", "(local.get $i1)".into()), set("v0", next("(local.get $v0)")), keep),
    };
    let goes_on =
        |level, test| format!("(br_if 0 (i32.{test} (local.get $i{level}) (local.get $n{level})))");
    let inner_test = if inner > 0 { one_of(rng, &["ne", "lt_s", "lt_u"]) } else { "ne" };
    let inner_loop = [
        set("i2", number(0)),
        set("p2", "(local.get $q1)".into()),
        set("q2", "(local.get $q0)".into()),
        "(loop".into(),
        body,
        add("p2", &stride(rng)),
        add("q2", &stride(rng)),
        add("i2", &number(inner)),
        goes_on(2, inner_test),
        ")".into(),
    ]
    .concat();
    [
        set("p1", base(rng, 100)),
        set("q1", base(rng, 700)),
        set("q0", base(rng, 1300)),
        set("n1", span(rng, outer)),
        set("n2", span(rng, inner)),
        set("i1", number(0)),
        set("n0", unknown(rng, 3)),
        "(loop".into(),
        before,
        if rng.bool() { inner_loop } else { format!("(if (local.get $n0) (then {inner_loop}))") },
        after.into(),
        add("p1", &stride(rng)),
        add("q1", &stride(rng)),
        add("i1", &number(outer)),
        goes_on(1, "ne"),
        ")".into(),
    ]
    .concat()
}
