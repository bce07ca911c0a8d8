//! `beltsim flags`.

use super::Exit;
use super::terminal::emit_text;
use crate::program::clang::{HEADER, ProjectFlags};
use anyhow::{Result, ensure};

/// Print what a project's own build needs to make a module for beltsim
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  make CC=clang CFLAGS=\"-O2 $(beltsim flags compile)\" LDFLAGS=\"$(beltsim flags link)\"
  beltsim flags cmake > beltsim.cmake && cmake -B build --toolchain beltsim.cmake
  beltsim flags header > beltsim.h")]
pub struct Flags {
    #[arg(value_enum, ignore_case = true)]
    what: What,
    /// For C++ instead of C
    #[arg(long = "c++", alias = "cpp", alias = "cxx")]
    cpp: bool,
    /// The clang that the build runs [default: $BELTSIM_CC, or clang]
    #[arg(long, value_name = "CLANG")]
    cc: Option<String>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum What {
    /// The compiler's flags
    Compile,
    /// The linker's flags, for clang to pass on
    Link,
    /// A toolchain file. With --c++ it serves both languages
    Cmake,
    /// beltsim.h, which a native build needs too
    Header,
}

impl Flags {
    pub fn run(self) -> Result<Exit> {
        let flags = |cpp| ProjectFlags::new(self.cc.clone(), cpp);
        let text = match self.what {
            What::Compile => line(&flags(self.cpp)?.compiling) + "\n",
            What::Link => line(&flags(self.cpp)?.linking) + "\n",
            What::Cmake => {
                let mut text = format!("{TOOLCHAIN}{}", language("C", &flags(false)?));
                text += &if self.cpp { language("CXX", &flags(true)?) } else { String::new() };
                text
            }
            What::Header => {
                ensure!(
                    !self.cpp && self.cc.is_none(),
                    "the header is the same for every compiler and language"
                );
                HEADER.into()
            }
        };
        emit_text(None, &text).map(|()| Exit::Success)
    }
}

/// Nothing is quoted that need not be, so that `$(beltsim flags link)` works in a shell too.
fn line(flags: &[String]) -> String {
    flags.iter().map(|flag| super::quoted(flag)).collect::<Vec<_>>().join(" ")
}

const TOOLCHAIN: &str = "# Written by `beltsim flags cmake`.
set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_SYSTEM_PROCESSOR wasm32)
set(UNIX 1)
";

fn language(name: &str, flags: &ProjectFlags) -> String {
    let driver = if name == "CXX" { "--driver-mode=g++ " } else { "" };
    let values = [
        ("COMPILER", flags.compiler.clone()),
        ("COMPILER_TARGET", flags.compiling[0].trim_start_matches("--target=").into()),
        ("FLAGS_INIT", line(&flags.compiling)),
        ("STANDARD_LIBRARIES", format!("{driver}{}", line(&flags.linking))),
    ];
    values.map(|(key, value)| format!("set(CMAKE_{name}_{key} [==[{value}]==])\n")).concat()
}
