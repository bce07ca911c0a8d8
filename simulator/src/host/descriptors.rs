//! WASI's calls on open streams and files.

use super::errno::{Failure, Outcome};
use super::files::{FileType, Files, NodeId, Status};
use super::{Folder, fill};
use crate::state::Memory;
use beltsim_machine::ops::{Access, Type, Width};
use std::io::{self, Read, Write};

/// Fixed, and below the usual limit of a process, so that the host's limit never shows.
const MAX_OPEN: usize = 128;

pub const RIGHT_TO_READ: u64 = 1 << 1;
pub const RIGHT_TO_WRITE: u64 = 1 << 6;
const ALL_RIGHTS: u64 = (1 << 30) - 1;
const APPEND: u64 = 1;

pub enum Descriptor {
    Input,
    /// Standard output or standard error.
    Output(usize),
    Open(Open),
}

/// A file or a folder.
pub struct Open {
    pub node: NodeId,
    pub position: u64,
    /// Whether it may be read and written.
    pub rights: u64,
    /// WASI's `fdflags`.
    pub flags: u64,
    /// The path of a folder that the program got at its start.
    pub preopened: Option<String>,
    /// A folder's names, as of the last time that it was listed from the start.
    pub listing: Option<Vec<String>>,
}

/// A list of buffers in the program's memory, and where the number of bytes moved goes.
pub struct Buffers {
    pub list: u64,
    pub count: u64,
    pub result: u64,
}

pub struct Descriptors<'a> {
    open: Vec<Option<Descriptor>>,
    input: Box<dyn Read + 'a>,
    outputs: [Box<dyn Write + 'a>; 2],
    pub files: Files<'a>,
    /// The first few paths that led nowhere, each with the root that it started from.
    pub missed: Vec<(String, String)>,
}

impl Open {
    pub fn new(node: NodeId, rights: u64, flags: u64) -> Open {
        Open { node, position: 0, rights, flags, preopened: None, listing: None }
    }
}

impl<'a> Descriptors<'a> {
    pub fn new(
        input: Box<dyn Read + 'a>,
        outputs: [Box<dyn Write + 'a>; 2],
        folders: Vec<(String, &'a dyn Folder)>,
        file_bytes: u64,
    ) -> Descriptors<'a> {
        let files = Files::new(folders, file_bytes);
        let roots = files.roots().iter().map(|(path, root)| {
            Descriptor::Open(Open {
                preopened: Some(path.clone()),
                ..Open::new(*root, RIGHT_TO_READ, 0)
            })
        });
        let streams = [Descriptor::Input, Descriptor::Output(0), Descriptor::Output(1)];
        let open = streams.into_iter().chain(roots).map(Some).collect();
        Descriptors { open, input, outputs, files, missed: Vec::new() }
    }

    pub fn get(&mut self, descriptor: u64) -> Outcome<&mut Descriptor> {
        self.open
            .get_mut(descriptor as usize)
            .and_then(Option::as_mut)
            .ok_or(Failure::BadDescriptor)
    }

    /// The number that the next descriptor gets.
    pub fn next_free(&self) -> Outcome<usize> {
        let free = self.open.iter().position(Option::is_none).unwrap_or(self.open.len());
        if free < MAX_OPEN { Ok(free) } else { Err(Failure::TooManyOpen) }
    }

    pub fn put(&mut self, free: usize, open: Open) {
        self.open.resize_with(self.open.len().max(free + 1), || None);
        self.open[free] = Some(Descriptor::Open(open));
    }

    pub fn close(&mut self, descriptor: u64) -> Outcome {
        self.get(descriptor)?;
        if let Some(Descriptor::Open(Open { node, preopened: None, .. })) =
            self.open[descriptor as usize].take()
        {
            self.files.release(node);
        }
        Ok(())
    }

    pub fn renumber(&mut self, from: u64, to: u64) -> Outcome {
        self.get(from)?;
        if from != to {
            self.close(to)?;
            self.open.swap(from as usize, to as usize);
        }
        Ok(())
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.outputs.iter_mut().try_for_each(Write::flush)
    }

    /// At the descriptor's position, unless one is given.
    pub fn write(
        &mut self,
        memory: &mut Memory,
        descriptor: u64,
        buffers: Buffers,
        mut at: Option<u64>,
    ) -> Outcome {
        if let (Descriptor::Output(stream), None) = (self.get(descriptor)?, at) {
            let stream = *stream;
            // The two streams may lead to one terminal, where their order shows.
            self.outputs[1 - stream].flush().map_err(Failure::of_stream)?;
            return buffers.each(memory, |buffer| {
                self.outputs[stream].write_all(buffer).map_err(Failure::of_stream)?;
                Ok(buffer.len())
            });
        }
        let (open, files) = self.file(descriptor, RIGHT_TO_WRITE, at.is_some())?;
        if open.flags & APPEND != 0 && at.is_none() {
            open.position = files.status(open.node).bytes;
        }
        let position = at.as_mut().unwrap_or(&mut open.position);
        buffers.each(memory, |buffer| {
            files.write(open.node, *position, buffer)?;
            *position = position.saturating_add(buffer.len() as u64);
            Ok(buffer.len())
        })
    }

    /// At the descriptor's position, unless one is given.
    pub fn read(
        &mut self,
        memory: &mut Memory,
        descriptor: u64,
        buffers: Buffers,
        mut at: Option<u64>,
    ) -> Outcome {
        if let (Descriptor::Input, None) = (self.get(descriptor)?, at) {
            self.flush().map_err(Failure::of_stream)?;
            return buffers
                .each(memory, |buffer| fill(&mut self.input, buffer).map_err(Failure::of_stream));
        }
        let (open, files) = self.file(descriptor, RIGHT_TO_READ, at.is_some())?;
        let position = at.as_mut().unwrap_or(&mut open.position);
        buffers.each(memory, |buffer| {
            files.read(open.node, *position, buffer).inspect(|&count| *position += count as u64)
        })
    }

    pub fn seek(
        &mut self,
        memory: &mut Memory,
        descriptor: u64,
        offset: i64,
        whence: u64,
        result: u64,
    ) -> Outcome {
        let (open, files) = self.file(descriptor, 0, true)?;
        let start = match whence {
            _ if files.is_folder(open.node) => return Err(Failure::BadDescriptor),
            0 => 0,
            1 => open.position,
            2 => files.status(open.node).bytes,
            _ => return Err(Failure::Invalid),
        };
        let position = start.checked_add_signed(offset).filter(|&at| at <= i64::MAX as u64);
        open.position = position.ok_or(Failure::Invalid)?;
        Ok(memory.store(result, Width::Eight, open.position)?)
    }

    /// `length` is given the file's length now.
    pub fn resize(&mut self, descriptor: u64, length: impl Fn(u64) -> u64) -> Outcome {
        let (open, files) = self.file(descriptor, RIGHT_TO_WRITE, false)?;
        files.resize(open.node, length(files.status(open.node).bytes))
    }

    pub fn set_flags(&mut self, descriptor: u64, flags: u64) -> Outcome {
        if let Descriptor::Open(open) = self.get(descriptor)? {
            open.flags = flags;
        }
        Ok(())
    }

    fn file(
        &mut self,
        descriptor: u64,
        right: u64,
        seeks: bool,
    ) -> Outcome<(&mut Open, &mut Files<'a>)> {
        match self.open.get_mut(descriptor as usize).and_then(Option::as_mut) {
            Some(Descriptor::Open(open)) if open.rights & right == right => {
                Ok((open, &mut self.files))
            }
            Some(Descriptor::Input | Descriptor::Output(_)) if seeks => Err(Failure::NotSeekable),
            _ => Err(Failure::BadDescriptor),
        }
    }

    pub fn put_rights(&mut self, memory: &mut Memory, descriptor: u64, result: u64) -> Outcome {
        let kind = self.status(descriptor)?.kind;
        // A C library asks only for rights that the folder hands down.
        let (flags, rights, handed_down) = match self.get(descriptor)? {
            Descriptor::Input => (0, RIGHT_TO_READ, 0),
            Descriptor::Output(_) => (0, RIGHT_TO_WRITE, 0),
            Descriptor::Open(Open { flags, rights, .. }) => {
                let rights = ALL_RIGHTS & !(RIGHT_TO_READ | RIGHT_TO_WRITE) | *rights;
                (*flags, rights, if kind == FileType::Folder { ALL_RIGHTS } else { 0 })
            }
        };
        put_words(memory, result, &[kind as u64 | flags << 16, rights, handed_down])
    }

    pub fn status(&mut self, descriptor: u64) -> Outcome<Status> {
        Ok(match *self.get(descriptor)? {
            Descriptor::Open(Open { node, .. }) => self.files.status(node),
            _ => Status { names: 1, ..Status::default() },
        })
    }
}

impl Status {
    /// As WASI's `filestat`: device, inode, kind, links, size and three times.
    pub fn put(self, memory: &mut Memory, address: u64) -> Outcome {
        put_words(
            memory,
            address,
            &[0, self.inode, self.kind as u64, self.names, self.bytes, 0, 0, 0],
        )
    }
}

pub fn little_endian(words: &[u64]) -> impl Iterator<Item = u8> {
    words.iter().flat_map(|word| word.to_le_bytes())
}

pub fn put_words(memory: &mut Memory, address: u64, words: &[u64]) -> Outcome {
    Ok(memory.write(address, &little_endian(words).collect::<Vec<_>>())?)
}

impl Buffers {
    /// Reads or writes them up to the first that is cut short, and stores the total.
    fn each(
        self,
        memory: &mut Memory,
        mut transfer: impl FnMut(&mut [u8]) -> Outcome<usize>,
    ) -> Outcome {
        let mut total = 0;
        for index in 0..self.count {
            let pair = memory.load(self.list + 8 * index, Access::whole(Type::I64))?;
            let (address, len) = (Type::I32.truncate(pair), pair >> 32);
            if total + len > u64::from(u32::MAX) {
                break;
            }
            let done = match transfer(memory.slice(address, len)?) {
                Err(Failure::NoSpace) if total > 0 => 0,
                done => done? as u64,
            };
            total += done;
            if done < len {
                break;
            }
        }
        Ok(memory.store(self.result, Width::Four, total)?)
    }
}
