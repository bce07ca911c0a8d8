//! Random loops for a dynamic core, as conAsm.

use fastrand::Rng;

const LIVE: &str = "r0, r1, r2, r3, r4, r5, r6, r7, r19, r20";
const PASSES: u32 = 120;

/// `r0` to `r7` hold data, `r19` counts, and `r20` scatters addresses and decides branches.
pub fn random(rng: &mut Rng) -> String {
    let setup: String =
        (0..8).map(|register| format!("con({}) r{register};", rng.u32(..100_000))).collect();
    let mut text = format!(
        r#"memory 32; F("main"); save(r19); save(r20); {setup} rd(0) r19; con(12345) r20; br($b0);"#
    );
    let (blocks, reach) = (rng.usize(1..6), [0xf8, 0xff, 0x3ffc, 0x1fffc, 0xffffc][rng.usize(..5)]);
    for block in 0..blocks {
        text += &format!("L($b{block}) {LIVE};");
        (0..rng.usize(1..16)).for_each(|_| text += &statement(rng, reach));
        let predicate = if rng.bool() { 20 } else { rng.u8(..8) };
        text += &format!(
            "and(r{predicate}, {}) r8; brtr(r8, $b{}); br($b{});",
            1 << rng.u8(..10),
            rng.usize(block + 1..=blocks),
            block + 1
        );
    }
    let values = "r0, r1, r2, r3, r4, r5, r6, r7";
    let call = if rng.bool() {
        format!(r#"call8("leaf", {values}) {};"#, values.replace(',', ""))
    } else {
        String::new()
    };
    text + &format!(
        r#"L($b{blocks}) {LIVE}; {call} mul(r20, 1021) r20; add(r20, 77) r20; add(r19, 1) r19; ne(r19, {PASSES}) r8; brtr(r8, $b0); br($end);
        L($end); restore(r19); restore(r20); retn();
        F("leaf") {values} -> (w, w, w, w, w, w, w, w); {} retn({values});"#,
        statement(rng, reach)
    )
}

/// `reach` masks its addresses.
fn statement(rng: &mut Rng, reach: u32) -> String {
    let [to, a, b, c] = [(); 4].map(|()| format!("r{}", rng.u8(..8)));
    let address = format!("con({reach}) r9; and({a}, r9) r9;");
    match rng.u8(..16) {
        0..4 => format!("add({a}, {b}) {to};"),
        4 => format!("xor({a}, {}) {to};", rng.u32(..2000)),
        5 => format!("shru({a}, 1) {to};"),
        6 => format!("mul({a}, 1237) {to};"),
        7 => format!("or({b}, 1) r9; divu({a}, r9) r9; add(r9, {c}) {to};"),
        8 => format!("pick({a}, {b}, {c}) {to};"),
        9 => format!("move({a}) {to};"),
        10..13 => format!(
            "{address} {}([r9]) r9; add(r9, {b}) {to};",
            ["load", "load8u", "load16u"][rng.usize(..3)]
        ),
        13 => format!("load([{}]) {to}; add({to}, {a}) {to};", 4 * rng.u8(..4)),
        14 => format!("store([{}], {a});", 4 * rng.u8(..4)),
        _ => format!("{address} {}([r9], {b});", ["store", "store8"][rng.usize(..2)]),
    }
}
