//! Running the `beltsim` command in a scratch folder, and finding what tests need from outside.

use serde_json::Value;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

pub const BELTSIM: &str = env!("CARGO_BIN_EXE_beltsim");

/// A path in the folder of outside material. The names of the tests that use it begin with
/// `outside_`, so that `.ci/run` can leave them out where there is none.
pub fn shared(path: &str) -> PathBuf {
    let folder = env::var_os("BELTSIM_SHARED").expect("BELTSIM_SHARED is set");
    Path::new(&folder).join(path).canonicalize().unwrap()
}

pub struct Scratch(tempfile::TempDir);

/// A command that has ended.
#[derive(Debug)]
pub struct Ran {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub type Row = BTreeMap<String, String>;

impl Scratch {
    pub fn new() -> Scratch {
        Scratch(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn file(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// Replaces the first occurrence.
    pub fn edit(&self, name: &str, from: &str, to: &str) {
        let text = self.read(name);
        assert!(text.contains(from), "{name} has no `{from}`:\n{text}");
        self.file(name, text.replacen(from, to, 1));
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    pub fn csv(&self, name: &str) -> Vec<Row> {
        csv::Reader::from_path(self.path(name)).unwrap().deserialize().map(Result::unwrap).collect()
    }

    /// `beltsim` with these arguments, which are split at spaces.
    pub fn command(&self, args: &str) -> Command {
        let mut command = Command::new(BELTSIM);
        command.current_dir(&self.0).args(args.split_whitespace()).env_remove("CLICOLOR_FORCE");
        command
    }

    pub fn beltsim(&self, args: &str) -> Ran {
        Ran::from(&mut self.command(args))
    }

    /// A line of `sh`, with `beltsim` on the path.
    pub fn shell(&self, line: &str) -> Ran {
        let own = Path::new(BELTSIM).parent().unwrap().to_owned();
        let path = env::var_os("PATH").unwrap_or_default();
        let path = env::join_paths([own].into_iter().chain(env::split_paths(&path))).unwrap();
        Ran::from(Command::new("sh").current_dir(&self.0).env("PATH", path).args(["-c", line]))
    }

    /// What `run --stats` writes for a run that succeeds.
    #[track_caller]
    pub fn stats(&self, args: &str) -> Value {
        self.beltsim(&format!("run --stats stats.json {args}")).exits(0);
        self.json("stats.json")
    }
}

impl From<&mut Command> for Ran {
    fn from(command: &mut Command) -> Ran {
        let output = command.output().unwrap();
        let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
        Ran {
            status: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, status: i32) -> Ran {
        assert_eq!(self.status, Some(status), "\n{}{}", self.stdout, self.stderr);
        self
    }

    /// Standard output is exactly this.
    #[track_caller]
    pub fn prints(self, expected: &str) -> Ran {
        assert_eq!(self.stdout, expected, "\n{}", self.stderr);
        self
    }

    /// Either stream contains this.
    #[track_caller]
    pub fn says(self, text: &str) -> Ran {
        let Ran { stdout, stderr, .. } = &self;
        assert!(
            stdout.contains(text) || stderr.contains(text),
            "no `{text}` in:\n{stdout}{stderr}"
        );
        self
    }
}
