//! The oracle, and what `explain` makes of it.

use crate::support::{Scratch, shared};

/// Each pass loads a number, multiplies it twice and stores it `apart` bytes on. It takes 1,000.
fn copying(apart: i32) -> String {
    format!(
        "memory 1;
        define function @main () () {{ call(@copy, 0, {apart}); retn(); }}
        define function @copy () (w, w) {{ br($loop(0));
        label $loop(%i): %twice = mul(%i, 2); %from = add(%0, %i); %to = add(%1, %twice);
            %a = load([%from]); %b = mul(%a, %a); %c = mul(%b, %b);
            store([%to], %c);
            %n = add(%i, 4); %more = ne(%n, 4000); brtr(%more, $loop(%n) 0.99, $end);
        label $end: retn(); }}"
    )
}

/// A thousand products, each of the one before. Nothing can hide their three cycles.
const CHAIN: &str = r#"(module
  (func $power (export "main") (result i32) (local $i i32) (local $x i32)
    (local.set $x (i32.const 3))
    (loop
      (local.set $x (i32.mul (local.get $x) (local.get $x)))
      (br_if 0 (i32.ne (i32.const 1000) (local.tee $i (i32.add (local.get $i) (i32.const 1))))))
    (i32.eqz (local.get $x))))"#;

#[test]
fn the_oracle_has_the_machines_latencies_and_is_given_for_functions_and_loops() {
    let scratch = Scratch::new();
    scratch.file("chain.wat", CHAIN);
    for (machine, latency) in [("tin", 3), ("gold:latency.multiply=7", 7), ("inorder", 3)] {
        let stats = scratch.stats(&format!("chain.wat -m {machine} --oracle"));
        // The test of the result comes after the loop.
        assert_eq!(stats["oracle"], 1000 * latency + 1, "{machine}");
        assert_eq!(stats["functions"][0]["oracle"], stats["oracle"]);
        assert_eq!(stats["loops"][0]["oracle"], 1000 * latency);
    }
    assert_eq!(scratch.stats("chain.wat").get("oracle"), None);
}

#[test]
fn no_transformation_changes_the_oracle() {
    let scratch = Scratch::new();
    let axis = "disable=none,all,simplify,fold-addresses,unroll,if-convert";
    scratch
        .beltsim(&format!("compare lz -m gold --oracle --vary {axis} --vary belt=12,32 -o all.csv"))
        .exits(0);
    let alone = scratch.stats("lz -m gold --oracle --ideal --profile-guided")["oracle"].to_string();
    assert!(scratch.csv("all.csv").iter().all(|row| row["oracle"] == alone));
    let narrow = scratch.stats("lz -m tin --oracle")["oracle"].as_u64().unwrap();
    assert!(narrow > alone.parse().unwrap());
}

#[test]
fn the_oracle_is_refused_where_it_can_mean_nothing() {
    let scratch = Scratch::new();
    scratch.file("p.conasm", r#"F("main"); retn();"#);
    scratch.beltsim("run p.conasm --oracle").exits(2).says("not yet scheduled");
    scratch.beltsim("compare p.conasm --oracle").exits(2).says("not yet scheduled");
    scratch.beltsim("explain p.conasm").exits(0).says("There is no oracle");
    scratch.beltsim("run sort --oracle --clock simulated").exits(2).says("--clock work");
    scratch.beltsim("trace sort --oracle").exits(2).says("no place for the oracle");
}

#[test]
fn a_dependence_is_called_false_only_if_it_never_occurred() {
    let scratch = Scratch::new();
    let explained = |apart| {
        scratch.file("copy.genasm", copying(apart));
        scratch
            .beltsim("explain copy.genasm -m gold --ideal --no-what-ifs --disable version-loops")
            .exits(0)
    };
    explained(8000).says("never occurred: loads wait for the store at copy.genasm:6");
    assert!(!explained(4).stdout.contains("never occurred"));
}

#[test]
#[ignore = "needs BELTSIM_SHARED and clang for WASI"]
fn outside_a_product_of_matrices_loses_little_on_ooo_if_they_may_overlap() {
    let (scratch, file) = (Scratch::new(), shared("cases/accumulate.c"));
    let cycles = |flags: &str| {
        scratch.stats(&format!("{} --entry product -m ooo {flags} -- 64", file.display()))["cycles"]
            .as_f64()
            .unwrap()
    };
    assert!(cycles("") < 1.3 * cycles("-D APART=restrict"));
}
