//! C and C++ as people have it: old habits, non-local control, and projects with their own builds.

use crate::support::Scratch;

#[test]
#[ignore = "needs clang for WASI"]
fn old_c_builds_and_runs_as_it_stands() {
    let scratch = Scratch::new();
    let main = r#"#include <malloc.h>
        #include <stdio.h>
        #include <sys/times.h>
        #include <sys/wait.h>
        int shared;
        main(argc, argv) char **argv; {
            volatile char frame[7000000];
            struct tms t;
            FILE *scratch = tmpfile();
            frame[argc] = 0, times(&t), srand(1), bump(40);
            fputc('x', scratch), rewind(scratch);
            printf("%d %c %d %d %.1Lf", shared, fgetc(scratch), (int)memalign(256, 9) % 256, system("ls"), 1.5L);
            return !fopen(tmpnam(0), "w");
        }"#;
    scratch.file("main.c", main);
    scratch.file("other.c", "int shared = 2; void bump(by) { shared += by; }");
    scratch.beltsim("run main.c other.c").exits(0).prints("42 x 0 -1 1.5");
    scratch.file("wider.c", "int shared[9]; void bump(by) {}");
    scratch.beltsim("run main.c wider.c").exits(2).says("duplicate symbol: shared");
}

#[test]
#[ignore = "needs clang for WASI"]
fn what_cannot_work_is_named_and_the_hosts_headers_stay_out() {
    let scratch = Scratch::new();
    for (source, cause) in [
        ("#include <unistd.h>\nint main(void) { return fork(); }", "has no processes"),
        ("#include <netdb.h>", "has no sockets"),
        (
            "#include <pthread.h>\nint main(void) { return pthread_create(0, 0, 0, 0); }",
            "has no threads",
        ),
        ("#include <gnu/libc-version.h>", "'gnu/libc-version.h' file not found"),
        ("#include <linux/limits.h>", "'linux/limits.h' file not found"),
    ] {
        scratch.file("p.c", source);
        scratch.beltsim("run p.c").exits(2).says(cause);
    }
}

#[test]
#[ignore = "needs clang for WASI"]
fn longjmp_returns_to_the_right_setjmp_and_costs_by_the_frame() {
    let scratch = Scratch::new();
    let source = r#"#include <setjmp.h>
        #include <stdio.h>
        #include <stdlib.h>
        static jmp_buf outer, inner;
        volatile int sink;
        __attribute__((noinline)) static void dive(int depth, jmp_buf to, int value) {
            if (!depth) longjmp(to, value);
            dive(depth - 1, to, value), sink++;
        }
        __attribute__((noinline)) static void middle(int depth) {
            for (volatile int i = 0; i < 3; i++) switch (setjmp(inner)) { case 0: dive(2, inner, 0); case 1: putchar('i'); }
            dive(depth, outer, 7);
        }
        int main(int argc, char **argv) { int got = setjmp(outer); if (!got) middle(atoi(argv[1])); printf("%d", got); }"#;
    scratch.file("j.c", source);
    scratch.beltsim("specialize j.c -o j.wasm").exits(0);
    let counts = ["step", "jit", "auto"].map(|engine| {
        scratch
            .beltsim(&format!("run j.wasm --engine {engine} --stats s.json -- 3000"))
            .exits(0)
            .prints("iii7");
        scratch.read("s.json")
    });
    assert!(counts[0] == counts[1] && counts[0] == counts[2]);
    let unwinding = |depth| {
        let functions = scratch.stats(&format!("j.wasm -- {depth}"))["functions"].take();
        functions.as_array().unwrap().iter().find(|f| f["name"] == "exception.unwind").unwrap()["instructions"].as_u64().unwrap()
    };
    assert!(unwinding(2000) - unwinding(1000) >= 32 * 1000);
}

#[test]
#[ignore = "needs clang for WASI"]
fn cpp_exceptions_are_caught_as_a_native_build_catches_them() {
    let scratch = Scratch::new();
    let source = r#"#include <cstdio>
        #include <exception>
        #include <stdexcept>
        #include <string>
        struct Noisy { const char *name; ~Noisy() { std::printf("~%s ", name); } };
        struct Left { int l = 1; virtual ~Left() { std::printf("~left "); } };
        struct Right { int r = 2; virtual ~Right() {} };
        struct Both : Left, Right {};
        __attribute__((noinline)) void raise(int kind) {
            Noisy guard{"guard"};
            static Both both;
            switch (kind) {
            case 0: throw 42;
            case 1: throw Both();
            case 2: throw std::out_of_range(std::string(30, 'x'));
            case 3: throw &both;
            case 4: throw 2.5;
            }
        }
        int main() {
            std::exception_ptr saved;
            for (int kind = 0; kind < 6; kind++)
                try {
                    try { Noisy inner{"inner"}; raise(kind); }
                    catch (int n) { std::printf("int %d ", n); throw; }
                    catch (const Right &right) { std::printf("right %d ", right.r); }
                } catch (const std::logic_error &e) { std::printf("%s ", e.what()); }
                catch (Right *right) { std::printf("pointer %d ", right->r); }
                catch (...) { saved = std::current_exception(); }
            try { std::rethrow_exception(saved); } catch (double d) { std::printf("%g ", d); }
        }"#;
    scratch.file("e.cpp", source);
    let native = scratch.shell("g++ e.cpp -o native && ./native").exits(0).stdout;
    scratch.beltsim("run e.cpp").exits(0).prints(&native);
    scratch.file("u.cpp", "int main() { throw 1; }");
    scratch.beltsim("run u.cpp").exits(134).says("uncaught exception");
}

fn project() -> Scratch {
    let scratch = Scratch::new();
    scratch
        .file("lib/jump.c", "#include <setjmp.h>\njmp_buf b; void jump(void) { longjmp(b, 5); }");
    let main = "#include <setjmp.h>\nextern jmp_buf b; void jump(void);
        int main(void) { switch (setjmp(b)) { case 0: jump(); case 5: return 5; } }";
    scratch.file("main.c", main);
    scratch
}

#[test]
#[ignore = "needs clang for WASI and cmake"]
fn a_projects_own_build_can_use_the_printed_flags() {
    let scratch = project();
    let shell = |line: &str| scratch.shell(&format!("export XDG_CACHE_HOME=$PWD/cache; {line}"));
    scratch.file("Makefile", "main: main.o lib/jump.o");
    shell(r#"make CC=clang CFLAGS="-O2 $(beltsim flags compile)" LDFLAGS="$(beltsim flags link)""#)
        .exits(0);
    scratch.beltsim("run ./main").exits(5);
    shell("llvm-ar rc libjump.a lib/jump.o && beltsim run main.o libjump.a").exits(5);
    scratch.beltsim("run main.c --link libjump.a").exits(5);

    scratch.file(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.21)\nproject(p C)\nadd_executable(p main.c lib/jump.c)",
    );
    shell("beltsim flags cmake > b.cmake && cmake -B build --toolchain $PWD/b.cmake && cmake --build build").exits(0);
    scratch.beltsim("run build/p").exits(5);
}

#[test]
#[ignore = "needs clang for WASI"]
fn studies_take_patterns_and_commands_take_groups() {
    let scratch = super::programs();
    let names = |args: &str| {
        scratch.beltsim(&format!("compare -m tin --ideal -o n.csv {args}")).exits(0);
        scratch.csv("n.csv").iter().map(|row| row["program"].clone()).collect::<Vec<_>>()
    };
    assert_eq!(names("crypto saturation"), ["chacha", "sha256", "saturation"]);
    scratch.file("in/s.ron", r#"(programs: [(each: "../[cs]*.wat")])"#);
    assert_eq!(names("--study in/s.ron"), ["cat", "squares"]);
    scratch.file("in/s.ron", r#"(programs: [(each: "*.wat")])"#);
    scratch.beltsim("compare --study in/s.ron").exits(2).says("no file matches");
    let scratch = project();
    scratch.file("s.ron", r#"(programs: [(name: "p", sources: ["**/*.c"], status: 5)])"#);
    scratch.beltsim("sweep --study s.ron -o out").exits(0);
    scratch.beltsim("sweep --study out/study.ron -o out").exits(0).says("0 of 1 points");
}
