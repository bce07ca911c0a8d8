//! Keeps a command's outputs from replacing what the user would miss.

use crate::program::kind_of_source;
use crate::{Machine, MachineSpec, Program, files};
use anyhow::{Result, bail, ensure};
use same_file::{Handle, is_same_file};
use std::path::{Path, PathBuf};

/// The files that a command is about to write. Every check comes before the work that fills them.
pub struct Outputs(Vec<PathBuf>);

impl Outputs {
    /// For reports, which replace no program, machine, study or baseline.
    pub fn new<'a>(files: impl IntoIterator<Item = &'a PathBuf>) -> Result<Outputs> {
        Outputs::of_kind(files, "")
    }

    /// For a command that writes programs or RON files, which may replace those of its own kind.
    pub fn of_kind<'a>(files: impl IntoIterator<Item = &'a PathBuf>, own: &str) -> Result<Outputs> {
        let mut checked = Outputs(Vec::new());
        // Standard output, devices and pipes are written to and never replaced.
        let is_stream = |file: &Path| file == "-" || files::is_stream(file);
        for file in files.into_iter().filter(|file| !is_stream(file)) {
            let (name, folder) = (file.display(), files::folder_of(file));
            ensure!(
                folder.is_dir(),
                "cannot write {name}: there is no folder {}",
                folder.display()
            );
            ensure!(!file.is_dir(), "cannot write {name}: it is a folder");
            if let Some(kind) = kind_to_keep(file).filter(|&kind| kind != own) {
                bail!("will not replace {name}, which is {kind}; name another file");
            }
            checked.spare_new([file])?;
            checked.0.push(file.clone());
        }
        checked.without_own_files()
    }

    /// For the files that a simulated program wrote, which may be of any kind, but replace no
    /// program, machine, study or baseline.
    pub fn of_program(files: Vec<PathBuf>) -> Result<Outputs> {
        if let Some((file, kind)) = files.iter().find_map(|file| Some((file, kind_to_keep(file)?)))
        {
            bail!("will not replace {}, which is {kind}; name another folder", file.display());
        }
        Outputs(files).without_own_files()
    }

    /// Refuses if an output is also among these, which may not exist yet.
    pub fn spare_new<'a>(&self, others: impl IntoIterator<Item = &'a PathBuf>) -> Result<()> {
        for other in others {
            let is_alike = |file: &PathBuf| {
                is_same_file(file, other).unwrap_or(false)
                    || files::resolve(file)
                        .is_ok_and(|file| files::resolve(other).is_ok_and(|o| o == file))
            };
            ensure!(
                !self.0.iter().any(is_alike),
                "two outputs would be written to {}",
                other.display()
            );
        }
        Ok(())
    }

    /// Refuses if an output is one of these files or already lies in one of these folders, by
    /// whatever path or link.
    pub fn spare(&self, inputs: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<()> {
        let existing: Vec<_> =
            self.0.iter().filter_map(|file| Some((file, file.canonicalize().ok()?))).collect();
        for input in inputs.into_iter().filter(|input| !files::is_stream(input.as_ref())) {
            for (file, real) in &existing {
                let is_read = real.ancestors().any(|at| is_same_file(at, &input).unwrap_or(false));
                ensure!(!is_read, is_an_input(file));
            }
        }
        Ok(())
    }

    pub fn spare_program(&self, program: &Program) -> Result<()> {
        self.spare(program.inputs())
    }

    pub fn spare_machines(&self, machines: &[MachineSpec]) -> Result<()> {
        self.spare(machines.iter().filter_map(MachineSpec::path))
    }

    /// Spares the executable, and the file that standard input comes from.
    fn without_own_files(self) -> Result<Outputs> {
        self.spare(std::env::current_exe())?;
        let stdin = Handle::stdin().ok();
        let is_stdin = |file: &&PathBuf| {
            file.is_file() && stdin.is_some() && Handle::from_path(file).ok() == stdin
        };
        match self.0.iter().find(is_stdin) {
            Some(file) => bail!(is_an_input(file)),
            None => Ok(self),
        }
    }
}

fn is_an_input(file: &Path) -> String {
    format!("will not replace {}, which this command reads; name another file", file.display())
}

pub const MACHINE: &str = "a machine file";
pub const OTHER_RON: &str = "a RON file";

/// What a file is, if people write or build such files themselves.
fn kind_to_keep(file: &Path) -> Option<&'static str> {
    /// Far above any machine file, so that a large report is not read to find out.
    const MACHINE_BYTES: u64 = 64 << 10;
    let file = file.canonicalize().ok()?;
    let bytes = file.metadata().ok()?.len();
    let is_machine = bytes <= MACHINE_BYTES
        && files::read_text(&file).is_ok_and(|text| Machine::from_ron(&text).is_ok());
    match files::extension(&file).as_str() {
        _ if bytes == 0 => None,
        _ if is_machine => Some(MACHINE),
        "ron" => Some(OTHER_RON),
        _ => kind_of_source(&file),
    }
}
