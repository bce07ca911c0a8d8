//! What `run` and `explain` say of where a program stopped, and of the lines that its cycles go to.

use crate::support::Scratch;

fn with_source(source: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.file("p.c", source);
    scratch
}

#[test]
#[ignore = "needs clang for WASI"]
fn a_trap_names_its_line_and_its_callers_on_every_machine() {
    let source = "#include <stdio.h>
        int divisors[64], quotients[64];
        static int part(int i) {
          return 1000 / divisors[i];
        }
        __attribute__((noinline)) void all(int n) {
          for (int i = 0; i < n; i++)
            quotients[i] = part(i);
        }
        int main(int argc, char **argv) {
          for (int i = 0; i < 64; i++) divisors[i] = 40 + argc - i;
          printf(\"first\\n\"), printf(\"last %d\", argc);
          all(63 + argc);
          return 0;
        }";
    let scratch = with_source(source);
    for machine in ["tin", "gold", "vliw"] {
        let ran =
            scratch.beltsim(&format!("run p.c -m {machine}")).exits(134).prints("first\nlast 1");
        ran.says("division by zero in part at p.c:4\n")
            .says("  in all at p.c:8\n  in main at p.c:13\n");
    }
    scratch.beltsim("explain p.c").exits(134).says("in part at p.c:4").says("last 1");
}

#[test]
#[ignore = "needs clang for WASI"]
fn a_failed_assertion_is_quoted() {
    let source = "#include <assert.h>\nint main(int argc, char **argv) {\n assert(argc == 2); }";
    let scratch = with_source(source);
    for command in ["run", "explain", "compare -m tin"] {
        let ran = scratch.beltsim(&format!("{command} p.c"));
        ran.says("Assertion failed: argc == 2").says("called from main at p.c:3");
    }
}

#[test]
#[ignore = "needs clang for WASI"]
fn a_stack_overflow_is_called_one_and_has_no_bound() {
    let recursion = "int main(int argc, char **argv) { volatile char big[4096]; big[argc] = 1;
        return main(argc, argv) + big[2]; }";
    let leaf =
        "int main(int argc, char **argv) { volatile char big[99000000]; return big[argc] = 0; }";
    let calls = "volatile int v; int main(int argc, char **argv) { return main(argc, argv) + v; }";
    for source in [recursion, leaf, calls] {
        let scratch = with_source(source);
        for command in ["run", "explain"] {
            let ran = scratch.beltsim(&format!("{command} p.c")).exits(134).says("stack overflow");
            assert!(!ran.stdout.contains("above the bound") && ran.stderr.len() < 3000, "{ran:?}");
        }
    }
    let scratch = with_source("int main(void) { return *(volatile int *)0xfffffff0; }");
    scratch.beltsim("run p.c").exits(134).says("out of bounds");
}

#[test]
#[ignore = "needs clang for WASI"]
fn waiting_is_charged_to_the_slow_operation_and_the_shares_add_up() {
    let source = "__attribute__((noinline)) unsigned chain(unsigned x, unsigned d, int n) {
          while (n--) {
            x = x % d;
            x = x ^ 987654321;
          }
          return x;
        }
        int main(int argc, char **argv) { return !chain(argc, argc + 10, 5000 + argc); }";
    let scratch = with_source(source);
    let text = scratch.beltsim("explain p.c --ideal").exits(0).says("chain, p.c:2").stdout;
    let table = text.split("\n\n").find(|table| table.starts_with("line")).unwrap();
    let share = |row: &str| {
        row.split_whitespace().find_map(|word| word.strip_suffix('%')?.parse::<f64>().ok())
    };
    let rows: Vec<_> = table.lines().filter_map(|row| Some((row, share(row)?))).collect();
    assert!(rows[0].0.starts_with("p.c:3") && rows[0].1 > 60.0, "{table}");
    assert!((rows.iter().map(|row| row.1).sum::<f64>() - 100.0).abs() < 0.5, "{table}");
    assert!(text.contains("Only a divide latency of 8 helps"), "{text}");
}

#[test]
#[ignore = "needs clang for WASI"]
fn idle_slots_are_not_called_the_limit() {
    let source = "char text[9000];
        int main(int argc, char **argv) {
          text[8999] = 1, text[argc] = 2;
          int n = 0;
          while (text[n] != 1) n++;
          return n != 8999;
        }";
    let scratch = with_source(source);
    let text = scratch.beltsim("explain p.c -m gold --ideal --disable widen").exits(0).stdout;
    assert!(!text.lines().next().unwrap().contains("slots"), "{text}");
}

#[test]
fn the_functions_bounds_add_up_to_the_runs() {
    let stats = super::programs().stats("squares.wat");
    let bounds =
        stats["functions"].as_array().unwrap().iter().map(|f| f["bound"].as_u64().unwrap());
    assert_eq!(bounds.sum::<u64>(), stats["bound"].as_u64().unwrap());
}
