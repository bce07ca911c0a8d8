//! WASI's calls on paths and folders.

use super::descriptors::{
    Descriptor, Descriptors, Open, RIGHT_TO_READ, RIGHT_TO_WRITE, little_endian,
};
use super::errno::{Failure, Outcome};
use super::files::{FileType, Found, Status};
use crate::state::Memory;
use beltsim_machine::ops::Width;

const OPEN_CREATE: u64 = 1;
const OPEN_FOLDER: u64 = 2;
const OPEN_EXCLUSIVE: u64 = 4;
const OPEN_TRUNCATE: u64 = 8;
/// So many paths that led nowhere are kept, for advice.
const MAX_MISSED: usize = 64;

/// An address and a length in the program's memory.
type Span = (u64, u64);

/// A path, with the descriptor of the folder that it starts from.
#[derive(Clone, Copy)]
pub struct Path {
    pub start: u64,
    pub text: Span,
    /// Whether a link at its end is followed.
    pub follows: bool,
}

/// WASI's `oflags`, rights and `fdflags`.
pub struct Opening {
    pub how: u64,
    pub rights: u64,
    pub flags: u64,
}

pub fn text(memory: &mut Memory, (address, len): Span) -> Outcome<&str> {
    str::from_utf8(memory.slice(address, len)?).map_err(|_| Failure::BadText)
}

impl Descriptors<'_> {
    fn folder(&mut self, descriptor: u64) -> Outcome<&mut Open> {
        let is_folder = self.status(descriptor)?.kind == FileType::Folder;
        match self.get(descriptor)? {
            Descriptor::Open(open) if is_folder => Ok(open),
            _ => Err(Failure::NotFolder),
        }
    }

    pub fn find(&mut self, memory: &mut Memory, path: Path) -> Outcome<Found> {
        let start = self.folder(path.start)?.node;
        self.files.find(start, text(memory, path.text)?, path.follows)
    }

    /// Notes the path if the call failed for want of it.
    fn noting<T>(&mut self, memory: &mut Memory, path: Path, outcome: Outcome<T>) -> Outcome<T> {
        if let Err(Failure::NotFound | Failure::NotGranted) = outcome
            && self.missed.len() < MAX_MISSED
            && let Ok(root) = self.grant(path.start)
        {
            let missed = (root.to_owned(), text(memory, path.text)?.to_owned());
            self.missed.extend((!self.missed.contains(&missed)).then_some(missed));
        }
        outcome
    }

    fn grant(&mut self, descriptor: u64) -> Outcome<&str> {
        match self.get(descriptor)? {
            Descriptor::Open(Open { preopened: Some(path), .. }) => Ok(path),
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
        buffer: Span,
    ) -> Outcome {
        let name = self.grant(descriptor)?;
        if name.len() as u64 > buffer.1 {
            return Err(Failure::NameTooLong);
        }
        Ok(memory.write(buffer.0, name.as_bytes())?)
    }

    pub fn path_status(&mut self, memory: &mut Memory, path: Path) -> Outcome<Status> {
        let node = self.find(memory, path).and_then(|found| found.existing());
        self.noting(memory, path, node).map(|node| self.files.status(node))
    }

    pub fn read_link(
        &mut self,
        memory: &mut Memory,
        path: Path,
        buffer: Span,
        result: u64,
    ) -> Outcome {
        let node = self.find(memory, path)?.existing()?;
        let target = self.files.link_target(node).ok_or(Failure::Invalid)?.as_bytes();
        let target = &target[..target.len().min(buffer.1 as usize)];
        memory.write(buffer.0, target)?;
        Ok(memory.store(result, Width::Four, target.len() as u64)?)
    }

    pub fn make_folder(&mut self, memory: &mut Memory, path: Path) -> Outcome {
        let at = self.find(memory, path)?;
        self.files.make_folder(at)
    }

    pub fn make_link(&mut self, memory: &mut Memory, target: Span, path: Path) -> Outcome {
        let at = self.find(memory, path)?;
        self.files.make_link(at, text(memory, target)?)
    }

    pub fn make_alias(&mut self, memory: &mut Memory, old: Path, new: Path) -> Outcome {
        let (node, at) = (self.find(memory, old)?.existing()?, self.find(memory, new)?);
        self.files.make_alias(at, node)
    }

    pub fn remove(&mut self, memory: &mut Memory, path: Path, folder: bool) -> Outcome {
        let at = self.find(memory, path)?;
        self.files.remove(at, folder)
    }

    pub fn rename(&mut self, memory: &mut Memory, old: Path, new: Path) -> Outcome {
        let (from, to) = (self.find(memory, old)?, self.find(memory, new)?);
        self.files.rename(from, to)
    }

    pub fn open(
        &mut self,
        memory: &mut Memory,
        path: Path,
        opening: Opening,
        result: u64,
    ) -> Outcome {
        memory.slice(result, 4)?;
        let free = self.next_free()?;
        let open = self.open_node(memory, path, opening);
        let open = self.noting(memory, path, open)?;
        self.put(free, open);
        Ok(memory.store(result, Width::Four, free as u64)?)
    }

    fn open_node(&mut self, memory: &mut Memory, path: Path, opening: Opening) -> Outcome<Open> {
        let has = |flag| opening.how & flag != 0;
        let must_be_new = has(OPEN_CREATE) && has(OPEN_EXCLUSIVE);
        if has(OPEN_CREATE) && has(OPEN_FOLDER) {
            return Err(Failure::Invalid);
        }
        let found = self.find(memory, Path { follows: path.follows && !must_be_new, ..path })?;
        let node = match found.node {
            None if has(OPEN_CREATE) => self.files.make_file(found)?,
            Some(_) if must_be_new => return Err(Failure::Exists),
            _ => found.existing()?,
        };
        let rights = opening.rights & (RIGHT_TO_READ | RIGHT_TO_WRITE);
        let changes = has(OPEN_CREATE | OPEN_TRUNCATE) || rights & RIGHT_TO_WRITE != 0;
        match self.files.status(node).kind {
            FileType::Folder if changes => return Err(Failure::IsFolder),
            FileType::Folder => {}
            _ if has(OPEN_FOLDER) => return Err(Failure::NotFolder),
            FileType::Link => return Err(Failure::Loop),
            _ if has(OPEN_TRUNCATE) => self.files.resize(node, 0)?,
            _ => {}
        }
        self.files.retain(node)?;
        Ok(Open::new(
            node,
            if rights == 0 { RIGHT_TO_READ } else { rights },
            opening.flags & 0xffff,
        ))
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
        let open = self.folder(descriptor)?;
        let folder = open.node;
        let names = match open.listing.take().filter(|_| first > 0) {
            Some(names) => names,
            None => [vec![".".into(), "..".into()], self.files.names_in(folder)?].concat(),
        };
        let mut bytes = Vec::new();
        for (index, name) in names.iter().enumerate().skip(first as usize) {
            if bytes.len() as u64 >= buffer.1 {
                break;
            }
            let status = match self.files.find(folder, name, false).map(|found| found.node) {
                Ok(Some(node)) => self.files.status(node),
                Ok(None) => continue,
                Err(_) if name == ".." => self.files.status(folder),
                Err(_) => Status { inode: 1, ..Status::default() },
            };
            // The next entry's number, the inode, the name's length with the kind, and the name.
            let header =
                [index as u64 + 1, status.inode, (status.kind as u64) << 32 | name.len() as u64];
            bytes.extend(little_endian(&header).chain(name.bytes()));
        }
        self.folder(descriptor)?.listing = Some(names);
        bytes.truncate(buffer.1 as usize);
        memory.write(buffer.0, &bytes)?;
        Ok(memory.store(result, Width::Four, bytes.len() as u64)?)
    }
}
