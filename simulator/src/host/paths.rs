//! WASI's calls on granted folders, which are read-only.

use super::descriptors::{Descriptor, Descriptors, RIGHT_TO_WRITE, Status, little_endian};
use super::errno::{Failure, Outcome};
use super::{Entry, Folder, scramble};
use crate::state::Memory;
use beltsim_machine::ops::Width;

const OPEN_CREATE: u64 = 1;
const OPEN_FOLDER: u64 = 2;
const OPEN_EXCLUSIVE: u64 = 4;
const OPEN_TRUNCATE: u64 = 8;

/// An address and a length in the program's memory.
type Span = (u64, u64);

pub struct OpenFolder<'a> {
    root: &'a dyn Folder,
    /// The name under which the root was granted.
    grant: String,
    /// From the root to here.
    names: Vec<String>,
    /// Whether the program got this descriptor at its start.
    preopened: bool,
    /// Its sorted names, once they are asked for.
    listing: Option<Vec<String>>,
}

impl<'a> OpenFolder<'a> {
    pub fn granted(grant: String, root: &'a dyn Folder) -> Self {
        OpenFolder { root, grant, names: Vec::new(), preopened: true, listing: None }
    }

    pub fn status(&self) -> Status {
        Status { entry: Some(Entry::Folder), inode: self.inode(&self.names) }
    }

    /// A hash of the path, since the host's own number would differ from copy to copy.
    fn inode(&self, names: &[String]) -> u64 {
        let bytes = self.grant.bytes().chain(join(names).into_bytes());
        bytes.fold(0, |hash, byte| scramble(hash ^ u64::from(byte)))
    }

    /// The names that lead from the root to a path relative to this folder, and what lies there.
    fn resolve(&self, path: &str) -> Outcome<(Vec<String>, Status)> {
        if path.starts_with('/') {
            return Err(Failure::NotGranted);
        }
        let mut names = self.names.clone();
        for name in path.split('/') {
            match name {
                "" | "." => {}
                ".." => drop(names.pop().ok_or(Failure::NotGranted)?),
                _ => names.push(name.into()),
            }
        }
        match self.root.entry(&join(&names))? {
            _ if path.is_empty() => Err(Failure::NotFound),
            Entry::File { .. } if path.ends_with('/') => Err(Failure::NotFolder),
            entry => {
                let inode = self.inode(&names);
                Ok((names, Status { entry: Some(entry), inode }))
            }
        }
    }
}

fn join(names: &[String]) -> String {
    if names.is_empty() { ".".into() } else { names.join("/") }
}

impl<'a> Descriptors<'a> {
    fn folder(&mut self, descriptor: u64) -> Outcome<&mut OpenFolder<'a>> {
        match self.get(descriptor)? {
            Descriptor::Folder(folder) => Ok(folder),
            _ => Err(Failure::NotFolder),
        }
    }

    fn resolve(
        &mut self,
        memory: &mut Memory,
        descriptor: u64,
        path: Span,
    ) -> Outcome<(Vec<String>, Status)> {
        let path = str::from_utf8(memory.slice(path.0, path.1)?).map_err(|_| Failure::BadText)?;
        self.folder(descriptor)?.resolve(path)
    }

    fn grant(&mut self, descriptor: u64) -> Outcome<&str> {
        match self.get(descriptor)? {
            Descriptor::Folder(folder) if folder.preopened => Ok(&folder.grant),
            _ => Err(Failure::BadDescriptor),
        }
    }

    pub fn put_grant(&mut self, memory: &mut Memory, descriptor: u64, result: u64) -> Outcome {
        // A zero, which says that it is a folder, and the length of its name.
        Ok(memory.store(result, Width::Eight, (self.grant(descriptor)?.len() as u64) << 32)?)
    }

    pub fn put_grant_name(
        &mut self,
        memory: &mut Memory,
        descriptor: u64,
        buffer: u64,
        len: u64,
    ) -> Outcome {
        let name = self.grant(descriptor)?;
        if name.len() as u64 > len {
            return Err(Failure::NameTooLong);
        }
        Ok(memory.write(buffer, name.as_bytes())?)
    }

    pub fn put_path_status(
        &mut self,
        memory: &mut Memory,
        descriptor: u64,
        path: Span,
        result: u64,
    ) -> Outcome {
        self.resolve(memory, descriptor, path)?.1.put(memory, result)
    }

    /// The program sees what a link leads to, so nothing is a link.
    pub fn read_link(&mut self, memory: &mut Memory, descriptor: u64, path: Span) -> Outcome {
        self.resolve(memory, descriptor, path).and(Err(Failure::Invalid))
    }

    pub fn open(
        &mut self,
        memory: &mut Memory,
        descriptor: u64,
        path: Span,
        flags: u64,
        rights: u64,
        result: u64,
    ) -> Outcome {
        let (names, status) = match self.resolve(memory, descriptor, path) {
            Err(Failure::NotFound) if flags & OPEN_CREATE != 0 => return Err(Failure::ReadOnly),
            other => other?,
        };
        let folder = self.folder(descriptor)?;
        let opened = match status.entry {
            _ if flags & OPEN_EXCLUSIVE != 0 => return Err(Failure::Exists),
            Some(Entry::Folder) => {
                let grant = folder.grant.clone();
                Descriptor::Folder(OpenFolder {
                    names,
                    preopened: false,
                    ..OpenFolder::granted(grant, folder.root)
                })
            }
            _ if flags & OPEN_FOLDER != 0 => return Err(Failure::NotFolder),
            _ if flags & OPEN_TRUNCATE != 0 || rights & RIGHT_TO_WRITE != 0 => {
                return Err(Failure::ReadOnly);
            }
            _ => Descriptor::File { file: folder.root.open(&join(&names))?, status },
        };
        memory.slice(result, 4)?;
        Ok(memory.store(result, Width::Four, self.add(opened)?)?)
    }

    /// Fills the buffer with entries from the one numbered `first`. The last may be cut short.
    pub fn list(
        &mut self,
        memory: &mut Memory,
        descriptor: u64,
        buffer: Span,
        first: u64,
        result: u64,
    ) -> Outcome {
        let folder = self.folder(descriptor)?;
        if folder.listing.is_none() {
            let mut names = folder.root.list(&join(&folder.names))?;
            names.sort_unstable();
            folder.listing = Some([".".into(), "..".into()].into_iter().chain(names).collect());
        }
        let mut bytes = Vec::new();
        for (index, name) in folder.listing.iter().flatten().enumerate().skip(first as usize) {
            if bytes.len() as u64 >= buffer.1 {
                break;
            }
            let status = match folder.resolve(name) {
                Ok((_, status)) => status,
                Err(_) if name == ".." => folder.status(),
                Err(_) => Status { entry: None, inode: 1 },
            };
            // The next entry's number, the inode, the name's length with the kind, and the name.
            let header = [index as u64 + 1, status.inode, status.kind() << 32 | name.len() as u64];
            bytes.extend(little_endian(&header).chain(name.bytes()));
        }
        bytes.truncate(buffer.1 as usize);
        memory.write(buffer.0, &bytes)?;
        Ok(memory.store(result, Width::Four, bytes.len() as u64)?)
    }
}
