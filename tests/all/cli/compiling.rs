//! Programs that go through clang, and the folders that they read.

use crate::support::{Ran, Scratch};
use std::process::Command;

const SORTED: &str = r#"
#include <stdio.h>
#include <stdlib.h>
static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}
int main(int argc, char **argv) {
    int n = atoi(argv[argc - 1]);
    double *values = malloc(n * sizeof *values);
    for (unsigned i = 0, seed = 1; i < n; i++) values[i] = (seed = seed * 69069 + 1) / 7e3;
    qsort(values, n, sizeof *values, ascending);
    for (int i = 0; i < n; i += 37) printf("%4d %12.4f %e\n", i, values[i], values[i]);
    return 3;
}"#;

const WORDS: &str = r#"
#include <cstdio>
#include <map>
#include <string>
struct Greeter { Greeter() { std::puts("constructed"); } } greeter;
int main() {
    std::map<std::string, int> seen;
    for (const char *word : {"b", "a", "b", "c", "b"}) seen[word]++;
    for (auto &entry : seen) std::printf("%s%d", entry.first.c_str(), entry.second);
}"#;

/// Prints the first line of each file that it is given, or tries to write to one after `-w`.
const HEAD: &str = r#"
#include <stdio.h>
#include <string.h>
int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        char line[40] = "";
        FILE *file = strcmp(argv[i], "-w") ? fopen(argv[i], "r") : fopen(argv[++i], "w");
        if (file) fgets(line, sizeof line, file);
        puts(file ? line : "refused");
    }
}"#;

#[test]
#[ignore = "needs clang for WASI"]
fn c_with_printf_malloc_and_qsort_prints_what_its_native_build_prints() {
    let scratch = Scratch::new();
    scratch.file("sorted.c", SORTED);
    scratch.shell("cc -O2 sorted.c -o native").exits(0);
    let native = Ran::from(Command::new(scratch.path("native")).arg("500")).exits(3);
    scratch.beltsim("run sorted.c -m tin -- 500").exits(3).prints(&native.stdout);
}

#[test]
#[ignore = "needs clang for WASI"]
fn cpp_runs_with_its_constructors_and_library() {
    let scratch = Scratch::new();
    scratch.file("words.cpp", WORDS);
    scratch.beltsim("run words.cpp").exits(0).prints("constructed\na1b3c1");
}

#[test]
#[ignore = "needs clang for WASI"]
fn cpp_that_may_throw_runs_until_it_does() {
    let scratch = Scratch::new();
    let source = "#include <vector>
            int main(int n, char **) {
                try { return std::vector<int>{4, 5}.at(n); } catch (...) { throw; }
            }";
    scratch.file("at.cpp", source);
    scratch.beltsim("specialize at.cpp -o at.wasm").exits(0);
    scratch.beltsim("run at.wasm").exits(5);
    scratch
        .beltsim("run at.wasm -- more")
        .exits(134)
        .says("uncaught exception in main at at.cpp:3");
}

#[test]
#[ignore = "needs clang for WASI"]
fn a_benchmark_may_time_itself_and_catch_signals() {
    let scratch = Scratch::new();
    let source = "#include <signal.h>
            #include <sys/resource.h>
            #include <time.h>
            int main(void) {
                signal(SIGINT, SIG_IGN);
                clock_t start = clock();
                return clock() > start;
            }";
    scratch.file("timed.c", source);
    scratch.beltsim("run timed.c").exits(1).says("timed on silver");
}

#[test]
#[ignore = "needs rustc for WebAssembly"]
fn rust_gives_the_result_of_the_same_function_run_here() {
    let scratch = Scratch::new();
    let source = r#"#[no_mangle]
        pub extern "C" fn digits(n: u32) -> u32 {
            (0..n).map(|i| i.to_string().len() as u32).sum()
        }"#;
    scratch.file("lib.rs", source);
    // The toolchain in use may lack the target, and the system's own have it.
    let build = "-O --target wasm32-unknown-unknown --crate-type cdylib lib.rs";
    scratch.shell(&format!("rustc {build} || /usr/bin/rustc {build}")).exits(0);
    let digits: usize = (0..1234).map(|i| i.to_string().len()).sum();
    let ran = scratch.beltsim("run lib.wasm -m tin --entry digits -- 1234");
    ran.exits(0).prints(&format!("{digits}\n"));
}

#[test]
#[ignore = "needs clang for WASI"]
fn several_files_includes_and_defines_make_one_program() {
    let scratch = Scratch::new();
    scratch.file("inc/part.h", "int part(void);");
    scratch.file("Main.c", "#include \"part.h\"\nint main(void) { return part() + A; }");
    scratch.file("part.c", "int part(void) { return B; }");
    scratch.beltsim("run Main.c part.c -I inc -D A=2 --cflags -DB=40").exits(42);
    scratch.beltsim("compare Main.c --link part.c -Iinc -DA=2 -DB=3 --expect-status 5").exits(0);
    scratch
        .beltsim("run Main.c -I inc -D A=2")
        .exits(2)
        .says("Main.c: undefined symbol: part")
        .says("--link");
    scratch.beltsim("run Main.c").exits(2).says("'part.h' file not found").says("with -I");
    scratch.beltsim("run part.c -D B=4").exits(2).says("--entry");
    scratch.beltsim("run part.c -D B=4 --entry part").exits(0).prints("4\n");
    scratch
        .file("triple.ll", "define i32 @triple(i32 %x) {\n  %y = mul i32 %x, 3\n  ret i32 %y\n}");
    scratch.beltsim("run triple.ll --entry triple -- -4").exits(0).prints("-12\n");
}

#[test]
fn a_missing_compiler_is_named_with_what_to_install() {
    let scratch = Scratch::new();
    scratch.file("a.c", "int main(void) {}");
    scratch.beltsim("run a.c --cc no-such-clang").exits(2).says("no-such-clang").says("wasi-libc");
}

#[test]
#[ignore = "needs clang for WASI"]
fn c_with_its_own_start_and_opaque_calls_has_nothing_added() {
    let scratch = Scratch::new();
    let source =
        "int foo(); int bar(int); int _start(int argc, char **argv) { return bar(foo()); }";
    scratch.file("start.c", source);
    // Two calls and a return, on one flow slot.
    let stats = scratch.stats("start.c --opaque foo --opaque bar -m tin --ideal");
    assert_eq!((&stats["cycles"], &stats["opaque_calls"]), (&3.into(), &2.into()));
}

#[test]
#[ignore = "needs clang for WASI"]
fn an_entry_that_prints_is_flushed_and_a_large_local_leaves_globals_alone() {
    let scratch = Scratch::new();
    let source = r#"#include <stdio.h>
            volatile int global = 7;
            int f(int n) {
                volatile char local[80000];
                for (int i = 0; i < n; i++) local[i] = 1;
                printf("one\ntwo ");
                return global;
            }"#;
    scratch.file("f.c", source);
    scratch.beltsim("run f.c --entry f -- 80000").exits(0).prints("one\ntwo 7\n");
}

#[test]
#[ignore = "needs clang for WASI"]
fn a_measured_function_is_not_inlined_away() {
    let scratch = Scratch::new();
    let source = "static int next(int x) { return x + 1; } int main(int n, char **v) { return next(n) - 2; }";
    scratch.file("next.c", source);
    let stats = scratch.stats("next.c --measure next");
    assert_eq!(stats["functions"][0]["name"], "next");
    for parameters in ["void", "int n, char **v"] {
        scratch.file("main.c", format!("int main({parameters}) {{ return 0; }}"));
        let functions = scratch.stats("main.c --measure main")["functions"].clone();
        assert_eq!(functions.as_array().unwrap().len(), 1, "{functions}");
    }
}

#[test]
#[ignore = "needs clang for WASI"]
fn a_granted_folder_can_be_read_and_the_host_stays_as_it_is() {
    let scratch = Scratch::new();
    scratch.file("head.c", HEAD);
    scratch.file("data/deep/in.txt", "inside");
    scratch.file("other.txt", "outside");
    scratch.shell("ln -s ../other.txt data/out && ln -s deep/in.txt data/link").exits(0);
    let files =
        "data/deep/in.txt data/link other.txt data/../other.txt data/out -w data/link -w data/new";
    let ran = scratch.beltsim(&format!("run head.c --dir data -- {files}")).exits(0);
    assert!(ran.stdout.starts_with(&("inside\n".repeat(2) + &"refused\n".repeat(3))), "{ran:?}");
    ran.says("could not open other.txt; --dir . grants it");
    assert_eq!(scratch.read("data/deep/in.txt"), "inside");
    assert!(!scratch.path("data/new").exists());

    let sweep = "sweep head.c --dir data/deep::/input -o out -- /input/in.txt";
    scratch.beltsim(sweep).exits(0).says("1 of 1 points");
    scratch.beltsim(sweep).exits(0).says("0 of 1 points");
    scratch.file("data/deep/in.txt", "edited");
    scratch.beltsim(sweep).exits(0).says("1 of 1 points");
    scratch.beltsim("sweep head.c --dir . -o new/out").exits(2).says("which a program reads");
}

#[test]
#[ignore = "needs clang for WASI"]
fn a_baseline_of_c_moves_with_its_sources_and_tells_program_from_compiler() {
    let scratch = Scratch::new();
    let source = "#include <stdio.h>\n#include <n.h>\nint main(void) { for (volatile int i = 0; i < N; i++); puts(__FILE__); }";
    scratch.file("old/src/count.c", source);
    scratch.file("old/inc/n.h", "#define N 10");
    scratch.shell("cd old && beltsim bless src/base.ron $PWD/src/count.c --cflags -Iinc").exits(0);
    scratch.shell("mv old moved && beltsim check moved/src/base.ron").exits(0);

    let other = "#!/bin/sh\n[ \"$1\" = --version ] && exec echo other 1.0\nexec clang \"$@\" -O0\n";
    scratch.file("other-clang", other);
    let check = "chmod +x other-clang && BELTSIM_CC=./other-clang beltsim check moved/src/base.ron";
    scratch.shell(check).exits(1).says("the compiler changed").says("to `other 1.0`");
    scratch.file("moved/inc/n.h", "#define N 20");
    scratch.beltsim("check moved/src/base.ron").exits(1).says("the program changed");
}
