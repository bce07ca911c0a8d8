//! `run`, `specialize`, `verify` and `machine`.

use super::{programs, returning};
use crate::support::{Scratch, shared};
use serde_json::Value;

fn counts<const N: usize>(stats: &Value, names: [&str; N]) -> [u64; N] {
    names.map(|name| stats[name].as_u64().unwrap_or_else(|| panic!("no {name} in {stats}")))
}

const CONTRACT: [&str; 6] = ["cycles", "instructions", "operations", "spills", "fills", "rescues"];

#[test]
#[ignore = "needs BELTSIM_SHARED"]
fn outside_the_published_listings_give_the_published_counts() {
    let folder = shared("published");
    let scratch = Scratch::new();
    for name in ["saturation-short-belt.conasm", "saturation-silver.conasm", "saturation.genasm"] {
        std::fs::copy(folder.join(name), scratch.path(name)).unwrap();
    }
    let short = scratch.stats("saturation-short-belt.conasm -m tin --set belt=13 --ideal");
    assert_eq!(counts(&short, CONTRACT), [21, 21, 33, 2, 2, 2]);
    let silver = scratch.stats("saturation-silver.conasm --ideal");
    assert_eq!(counts(&silver, CONTRACT), [12, 12, 27, 0, 0, 0]);
    let rejected = scratch.beltsim("run saturation-short-belt.conasm -m tin").exits(2);
    rejected.says("saturation-short-belt.conasm:23:").says("b8").says("13");
    assert_eq!(scratch.stats("saturation.genasm -m tin --ideal")["cycles"], 19);
}

#[test]
fn saturation_makes_as_many_calls_as_asked() {
    let scratch = Scratch::new();
    assert_eq!(scratch.stats("saturation")["opaque_calls"], 18);
    assert_eq!(scratch.stats("SATURATION -m TIN -- 40")["opaque_calls"], 80);
    scratch.beltsim("run saturation -- 0").exits(2).says("from 1 to");
}

#[test]
fn stats_add_up_and_are_the_same_bytes_on_both_engines() {
    let scratch = programs();
    let stats = scratch.stats("squares.wat --set belt=5 --engine step");
    let step = scratch.read("stats.json");
    scratch.stats("./squares.wat --set belt=5 --engine jit");
    assert_eq!(step, scratch.read("stats.json"));

    assert_eq!((&stats["schema"], &stats["machine"]["belt"]), (&1.into(), &5.into()));
    let stalls =
        stats["stalls"].as_object().unwrap().values().map(|cycles| cycles.as_u64().unwrap());
    let [cycles, instructions] = counts(&stats, ["cycles", "instructions"]);
    assert!(cycles > instructions);
    assert_eq!(cycles, instructions + stalls.sum::<u64>());
    for name in CONTRACT {
        let parts =
            stats["functions"].as_array().unwrap().iter().map(|f| f[name].as_u64().unwrap());
        assert_eq!(stats[name], parts.sum::<u64>(), "{name}");
    }
}

#[test]
fn the_exit_status_is_the_programs_own_only_from_main_or_proc_exit() {
    let scratch = Scratch::new();
    scratch.file("main.wat", returning("main", 7));
    scratch.file("start.wat", returning("_start", 7));
    let exit = r#"(module (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
        (func (export "_start") (call $exit (i32.const 9))))"#;
    scratch.file("exit.wat", exit);
    scratch.beltsim("run main.wat").exits(7).prints("");
    scratch.beltsim("run exit.wat").exits(9);
    scratch.beltsim("run start.wat").exits(0).prints("");
    scratch.beltsim("run main.wat --entry main").exits(0).prints("7\n");
}

#[test]
fn an_entry_takes_its_parameters_and_prints_its_results() {
    let scratch = programs();
    let reverse = r#"(module (func (export "f") (param i32 i64 f64) (result f64 i64 i32)
        (local.get 2) (local.get 1) (local.get 0)))"#;
    scratch.file("reverse.wat", reverse);
    scratch.file("reverse.wasm", wat::parse_str(reverse).unwrap());
    scratch.beltsim("run reverse.wasm --entry f -- 4294967295 -5 2.5").prints("2.5\n-5\n-1\n");
    scratch.beltsim("run reverse.wasm --entry f -- 1").exits(2).says("3 parameters");
    scratch.beltsim("run reverse.wasm --entry f -- 1 x 2").exits(2).says("`x`");
    scratch.beltsim("run reverse.wasm").exits(2).says("--entry");
    scratch.beltsim("run by-hand.conasm --entry _start").exits(0).prints("42\n");
    scratch.beltsim("run squares.wat --entry summ").exits(2).says("did you mean `sum`?");
}

#[test]
fn a_trap_and_the_cycle_limit_name_the_place_and_keep_the_counts() {
    let scratch = programs();
    let trap = scratch.beltsim("run divide.wat --stats trap.json").exits(134);
    trap.says("division by zero in divide, at instruction").says("the counts so far");
    assert!(scratch.json("trap.json")["cycles"].as_u64().unwrap() > 0);
    scratch.beltsim("run forever.wat --max-cycles 1e4").exits(124).says("10000 reached in spin");
    scratch.file("deep.wat", r#"(module (func $deep (export "_start") (call $deep)))"#);
    scratch.beltsim("run deep.wat").exits(134).says("stack overflow in deep");
}

#[test]
fn standard_input_comes_from_the_shell_or_a_file() {
    let scratch = programs();
    scratch.file("input", "from a file");
    scratch.shell("echo piped | beltsim run cat.wat").exits(0).prints("piped\n");
    scratch.shell("echo twice | beltsim run cat.wat --profile-guided").exits(0).prints("twice\n");
    scratch.beltsim("run cat.wat --stdin input").exits(0).prints("from a file");
}

#[test]
fn measuring_counts_one_function_and_its_callees() {
    let scratch = programs();
    let whole = scratch.stats("squares.wat --ideal");
    let functions = whole["functions"].as_array().unwrap();
    let inside = functions.iter().filter(|function| function["name"] != "main");
    let inside: u64 = inside.map(|function| function["cycles"].as_u64().unwrap()).sum();
    assert_eq!(scratch.stats("squares.wat --ideal --measure sum")["cycles"], inside);
    scratch.beltsim("run squares.wat --measure unused").exits(2).says("never entered");
    scratch.beltsim("compare squares.wat --measure unused").exits(1).says("never entered");
    scratch.beltsim("compare squares.wat --measure absent").exits(2).says("no function `absent`");
}

#[test]
fn printed_conasm_and_genasm_run_with_the_same_counts() {
    let scratch = programs();
    let direct = counts(&scratch.stats("squares.wat -m tin"), CONTRACT);
    scratch.beltsim("specialize squares.wat -m tin -o out.conasm").exits(0).prints("");
    scratch.shell("beltsim specialize squares.wat --emit genasm --no-opt > out.genasm").exits(0);
    assert_eq!(counts(&scratch.stats("out.conasm -m tin"), CONTRACT), direct);
    assert_eq!(counts(&scratch.stats("out.genasm -m tin"), CONTRACT), direct);
    scratch.beltsim("specialize out.conasm --emit genasm").exits(2).says("no SSA form");
}

#[test]
fn the_specializers_options_are_recorded() {
    let scratch = programs();
    let stats = scratch.stats("squares.wat --disable pipeline,unroll --profile-guided");
    assert_eq!(stats["specializer"]["disabled"], serde_json::json!(["unroll", "pipeline"]));
    assert_eq!(stats["profile_guided"], true);
    scratch.beltsim("run squares.wat --disable magic").exits(2).says("pipeline");
}

#[test]
fn a_printed_machine_reads_back_as_users_save_it() {
    let scratch = programs();
    let printed = scratch.beltsim("machine gold --set belt=24").exits(0).stdout;
    scratch
        .file("my machine é.RON", format!("\u{feff}// mine\r\n{}", printed.replace('\n', "\r\n")));
    scratch.shell("beltsim machine 'my machine é.RON'").exits(0).prints(&printed);
    scratch.beltsim("machine gold:belt=24").prints(&printed);
}

#[test]
fn mistakes_exit_with_2_and_say_what_was_meant() {
    let scratch = programs();
    scratch.file("broken.genasm", "define external function @f w () {\nlabel $0:\n  retn(%9);\n}");
    scratch.file("broken.wasm", b"\0asm\x01\0\0\0\x7f");
    for (args, message) in [
        ("saturatoin", "did you mean `saturation`?"),
        ("absent.wasm", "cannot read absent.wasm"),
        ("notes.txt", ".genasm"),
        ("broken.genasm", "broken.genasm:3:"),
        ("broken.wasm", "broken.wasm"),
        ("squares.wat 100", "after `--`"),
        ("squares.wat -D N=1", "for C files"),
        ("squares.wat -m sliver", "did you mean `silver`?"),
        ("squares.wat --set slots.exo=2", "did you mean `slots.exu`?"),
        ("squares.wat --set pipelin=off", "did you mean `pipeline`?"),
        ("squares.wat --set belt=2", "impossible machine"),
        ("squares.wat --set belt", "KEY=VALUE"),
    ] {
        scratch.beltsim(&format!("run {args}")).exits(2).says(message);
    }
}

#[test]
fn verify_gives_static_counts_or_a_diagnostic() {
    let scratch = programs();
    scratch.beltsim("verify by-hand.conasm").exits(0).says("legal on silver");
    scratch.shell("beltsim verify by-hand.conasm --json > good.json").exits(0);
    assert_eq!(counts(&scratch.json("good.json"), ["instructions", "operations"]), [3, 4]);
    assert!(scratch.json("good.json")["code_bytes"].as_u64().unwrap() > 0);

    scratch.edit("by-hand.conasm", "b1 %1", "b2 %1");
    scratch.shell("beltsim verify by-hand.conasm --json > bad.json").exits(2);
    let diagnostic = &scratch.json("bad.json")["diagnostics"][0];
    assert_eq!(counts(diagnostic, ["line", "column"]), [4, 7]);
    assert_eq!(diagnostic["rule"], "name");
}
