//! A folder of the host that a program may read. cap-std keeps every path inside it.

use super::Grant;
use anyhow::{Context, Result};
use beltsim_simulator::{Entry, File, Folder};
use cap_std::fs::Dir;
use std::io;
use std::path::PathBuf;

pub struct Granted {
    pub guest: String,
    host: PathBuf,
    dir: Dir,
}

impl Granted {
    pub fn open(grant: &Grant) -> Result<Granted> {
        let dir = Dir::open_ambient_dir(&grant.host, cap_std::ambient_authority())
            .with_context(|| format!("cannot open the folder {}", grant.host.display()))?;
        Ok(Granted { guest: grant.guest.clone(), host: grant.host.clone(), dir })
    }

    /// Hashes every name and byte that the program could see.
    pub fn hash(&self) -> Result<blake3::Hash> {
        let mut hasher = blake3::Hasher::new();
        hasher.update(blake3::hash(self.guest.as_bytes()).as_bytes());
        let mut pending = vec![String::from(".")];
        while let Some(path) = pending.pop() {
            let contents = self.visit(&path, &mut pending).with_context(|| {
                format!("cannot read {}", self.host.join(path.trim_start_matches("./")).display())
            })?;
            hasher.update(path.as_bytes()).update(&[0]).update(contents.as_bytes());
        }
        Ok(hasher.finalize())
    }

    /// A link is hashed as its text, since what it can reach is in the folder too.
    fn visit(&self, path: &str, pending: &mut Vec<String>) -> io::Result<blake3::Hash> {
        let kind = self.dir.symlink_metadata(path)?.file_type();
        let mut hasher = blake3::Hasher::new();
        hasher.update(&[kind.is_dir(), kind.is_file(), kind.is_symlink()].map(u8::from));
        if kind.is_dir() {
            let mut names = self.list(path)?;
            names.sort();
            pending.extend(names.iter().map(|name| format!("{path}/{name}")));
        } else if kind.is_file() {
            hasher.update_reader(self.dir.open(path)?)?;
        } else if kind.is_symlink() {
            hasher.update(self.dir.read_link_contents(path)?.as_os_str().as_encoded_bytes());
        }
        Ok(hasher.finalize())
    }
}

impl Folder for Granted {
    /// Devices, pipes and sockets are refused: they could block, or differ from run to run.
    fn entry(&self, path: &str) -> io::Result<Entry> {
        match self.dir.symlink_metadata(path)? {
            found if found.is_symlink() => {
                let target = self.dir.read_link_contents(path)?;
                Ok(Entry::Link { target: target.to_string_lossy().into() })
            }
            found if found.is_dir() => Ok(Entry::Folder),
            found if found.is_file() => Ok(Entry::File { bytes: found.len() }),
            _ => Err(io::ErrorKind::PermissionDenied.into()),
        }
    }

    fn open(&self, path: &str) -> io::Result<Box<dyn File>> {
        self.entry(path)?;
        Ok(Box::new(self.dir.open(path)?))
    }

    /// WASI has no way to name a file whose name is not UTF-8.
    fn list(&self, path: &str) -> io::Result<Vec<String>> {
        let names = self.dir.read_dir(path)?.map(|entry| Ok(entry?.file_name().into_string().ok()));
        names.filter_map(Result::transpose).collect()
    }
}
