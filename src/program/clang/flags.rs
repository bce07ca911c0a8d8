//! The flags that build a program for beltsim, whether beltsim runs clang or a project's own build does.

use super::Driver;
use super::runtime::{self, Part};
use crate::program::language::Language;
use crate::{ProgramSpec, files};
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};

/// As much stack as Linux gives. With it below the globals, an overflow traps instead of
/// overwriting them.
pub const STACK: &str = "-Wl,--stack-first,-z,stack-size=8388608";

/// wasi-libc has `clock`, `getrusage`, `signal`, `mmap` and `getpid` only on request, each part
/// under a macro and in a library of its own. A program that uses none of them gets no code of theirs.
const EMULATED: [&str; 4] = ["process-clocks", "signal", "mman", "getpid"];

/// Without it, printing a `long double` aborts. With it, printing any other number is slower.
pub const LONG_DOUBLE: &str = "-lc-printscan-long-double";

/// C of before 1999, which newer releases of clang refuse by default.
const OLD_C: [&str; 7] = [
    "implicit-function-declaration",
    "implicit-int",
    "int-conversion",
    "incompatible-function-pointer-types",
    "incompatible-pointer-types",
    "return-type",
    "return-mismatch",
];

/// Apart from the target. `runtime` is where the runtime is installed.
pub fn for_compiling(driver: &Driver, runtime: &Path, language: Language) -> Vec<String> {
    let at = |name: &str| runtime.join(name).to_string_lossy().into_owned();
    let mut flags: Vec<String> = ["-mllvm", "-wasm-enable-sjlj"].map(String::from).into();
    match language {
        Language::LlvmIr => return [flags, vec!["-Wno-override-module".into()]].concat(),
        Language::Cpp => flags.push("-fwasm-exceptions".into()),
        Language::C => {
            flags.extend(
                ["-Wno-unknown-warning-option", "-Wno-deprecated-non-prototype"].map(String::from),
            );
            flags.extend(OLD_C.map(|warning| format!("-Wno-error={warning}")));
        }
    }
    flags.extend(
        EMULATED.map(|part| format!("-D_WASI_EMULATED_{}", part.replace('-', "_").to_uppercase())),
    );
    // libc++'s headers must come before all those of C, ours included.
    let (cpp, c): (Vec<_>, Vec<_>) =
        driver.header_folders(language).iter().cloned().partition(|folder| folder.contains("c++"));
    flags.push("-nostdinc".into());
    let folders = cpp.into_iter().chain([at("include")]).chain(c).chain([at("fallback")]);
    flags.extend(folders.map(|folder| format!("-isystem{folder}")));
    flags.push(format!("-include{}", at("prelude.h")));
    flags
}

pub fn libraries() -> [String; 4] {
    EMULATED.map(|part| format!("-lwasi-emulated-{part}"))
}

/// What a project's own build needs. Each list starts with the target.
pub struct ProjectFlags {
    pub compiler: String,
    pub compiling: Vec<String>,
    pub linking: Vec<String>,
}

impl ProjectFlags {
    /// Installs the runtime in the user's cache, and builds it there.
    pub fn new(compiler: Option<String>, is_cpp: bool) -> Result<ProjectFlags> {
        let spec = ProgramSpec { compiler, ..ProgramSpec::default() };
        let driver = Driver::new(&spec)?;
        let toolchain = files::short_hash(blake3::hash(driver.version()?.as_bytes()));
        let folder = cache()?.join(format!("runtime-{}-{}", runtime::version(), &toolchain[..8]));
        runtime::install(&folder)?;
        let flags_for = |language| for_compiling(&driver, &folder, language);
        let mut linking = vec![driver.target().into(), STACK.into()];
        for part in Part::ALL.into_iter().filter(|&part| is_cpp || part != Part::Exceptions) {
            linking.push(
                part.build(&driver, &folder, &flags_for(part.language()))?.to_string_lossy().into(),
            );
        }
        linking.extend(libraries().into_iter().chain([LONG_DOUBLE.into()]));
        let general =
            [driver.target(), "-Qunused-arguments", "-gline-tables-only"].map(String::from);
        let compiling =
            [general.into(), flags_for(if is_cpp { Language::Cpp } else { Language::C })].concat();
        Ok(ProjectFlags { compiler: driver.name(), compiling, linking })
    }
}

fn cache() -> Result<PathBuf> {
    let named = ["XDG_CACHE_HOME", "LOCALAPPDATA"]
        .into_iter()
        .filter_map(std::env::var_os)
        .map(PathBuf::from);
    let folder = named
        .chain(std::env::home_dir().map(|home| home.join(".cache")))
        .find(|folder| folder.is_absolute());
    Ok(folder.context("there is no folder for caches; set XDG_CACHE_HOME")?.join("beltsim"))
}
