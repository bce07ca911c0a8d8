//! What to do about the usual troubles that clang's errors show.

pub const INSTALL: &str = "on Debian or Ubuntu, install clang, lld, wasi-libc and \
    libclang-rt-dev-wasm32 (for C++, libc++-dev-wasm32 and libc++abi-dev-wasm32 too); \
    elsewhere, install wasi-sdk and name its clang with --cc or BELTSIM_CC";

/// What a simulated program cannot have, with the headers and functions that it takes.
const IMPOSSIBLE: [(&str, &str); 6] = [
    (
        "processes",
        "fork vfork wait waitpid execl execlp execv execve execvp pipe dup dup2 kill posix_spawn spawn.h sys/ipc.h sys/shm.h sys/sem.h sys/msg.h",
    ),
    ("threads", "pthread.h omp.h pthread_create thrd_create __kmpc_fork_call"),
    ("sockets", "netdb.h socket bind listen connect getaddrinfo gethostbyname socketpair"),
    ("dynamic libraries", "dlfcn.h dlopen dlsym"),
    (
        "terminal, users or timer signals",
        "termios.h curses.h ncurses.h pwd.h grp.h alarm setitimer sigaction ucontext.h",
    ),
    (
        "instructions of another processor",
        "immintrin.h emmintrin.h xmmintrin.h x86intrin.h arm_neon.h cpuid.h",
    ),
];

/// For the first trouble that it knows.
pub fn on(errors: &str) -> Option<String> {
    let not_installed =
        ["crt1", "libclang_rt", "library -lc", "\"wasm-ld", "'stdio.h' file not found"];
    if not_installed.iter().any(|sign| errors.contains(sign))
        && !errors.contains("undefined symbol")
    {
        return Some(INSTALL.into());
    }
    let is_missing = |name: &&str| {
        errors.contains(&format!("'{name}' file not found"))
            || errors.contains(&format!("undefined symbol: {name}\n"))
    };
    for (what, names) in IMPOSSIBLE {
        if let Some(name) = names.split(' ').find(is_missing) {
            return Some(format!(
                "`{name}` cannot work, since a simulated program has no {what}; build the program without them"
            ));
        }
    }
    let others = [
        ("file not found", "name the folder that has the header with -I"),
        (
            "undefined symbol",
            "add the file that defines it with --link, or make it opaque with --opaque",
        ),
        (
            "unknown file type",
            "objects and archives must be built for WebAssembly, as `beltsim flags` says",
        ),
    ];
    others.iter().find(|(sign, _)| errors.contains(sign)).map(|(_, help)| (*help).into())
}
