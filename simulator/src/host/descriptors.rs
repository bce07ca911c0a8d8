//! WASI's calls on open streams and files.

use super::errno::{Failure, Outcome};
use super::paths::OpenFolder;
use super::{Entry, File, Host};
use crate::state::Memory;
use beltsim_machine::ops::{Access, Type, Width};
use std::io::{self, Read, SeekFrom, Write};

/// Fixed, and below the usual limit of a process, so that the host's limit never shows.
const MAX_OPEN: usize = 128;

pub const RIGHT_TO_READ: u64 = 1 << 1;
pub const RIGHT_TO_WRITE: u64 = 1 << 6;
const ALL_RIGHTS: u64 = (1 << 30) - 1;

pub enum Descriptor<'a> {
    Input,
    /// Standard output or standard error.
    Output(usize),
    File {
        file: Box<dyn File>,
        status: Status,
    },
    Folder(OpenFolder<'a>),
}

/// All that the program learns of a file. Its times are zero.
#[derive(Clone, Copy, Default)]
pub struct Status {
    /// `None` for a stream, which is never a terminal.
    pub entry: Option<Entry>,
    pub inode: u64,
}

pub struct Descriptors<'a> {
    open: Vec<Option<Descriptor<'a>>>,
    input: Box<dyn Read + 'a>,
    outputs: [Box<dyn Write + 'a>; 2],
}

impl<'a> Descriptors<'a> {
    pub fn new(host: Host<'a>) -> Descriptors<'a> {
        let streams = [Descriptor::Input, Descriptor::Output(0), Descriptor::Output(1)];
        let folders = host
            .folders
            .into_iter()
            .map(|(name, root)| Descriptor::Folder(OpenFolder::granted(name, root)));
        let open = streams.into_iter().chain(folders).map(Some).collect();
        Descriptors { open, input: host.stdin, outputs: [host.stdout, host.stderr] }
    }

    pub fn get(&mut self, descriptor: u64) -> Outcome<&mut Descriptor<'a>> {
        self.open
            .get_mut(descriptor as usize)
            .and_then(Option::as_mut)
            .ok_or(Failure::BadDescriptor)
    }

    pub fn add(&mut self, descriptor: Descriptor<'a>) -> Outcome<u64> {
        let free = self.open.iter().position(Option::is_none).unwrap_or(self.open.len());
        if free >= MAX_OPEN {
            return Err(Failure::TooManyOpen);
        }
        self.open.resize_with(self.open.len().max(free + 1), || None);
        self.open[free] = Some(descriptor);
        Ok(free as u64)
    }

    pub fn close(&mut self, descriptor: u64) -> Outcome {
        self.get(descriptor)?;
        self.open[descriptor as usize] = None;
        Ok(())
    }

    pub fn renumber(&mut self, from: u64, to: u64) -> Outcome {
        self.get(from)?;
        self.get(to)?;
        self.open[to as usize] = self.open[from as usize].take();
        Ok(())
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.outputs.iter_mut().try_for_each(Write::flush)
    }

    pub fn write(
        &mut self,
        memory: &mut Memory,
        descriptor: u64,
        list: u64,
        count: u64,
        result: u64,
    ) -> Outcome {
        let Descriptor::Output(stream) = *self.get(descriptor)? else {
            return Err(Failure::BadDescriptor);
        };
        // The two streams may lead to one terminal, where their order shows.
        self.outputs[1 - stream].flush().map_err(Failure::of_stream)?;
        each_buffer(memory, list, count, result, |buffer| {
            self.outputs[stream].write_all(buffer).map_err(Failure::of_stream)?;
            Ok(buffer.len())
        })
    }

    pub fn read(
        &mut self,
        memory: &mut Memory,
        descriptor: u64,
        list: u64,
        count: u64,
        result: u64,
    ) -> Outcome {
        match self.get(descriptor)? {
            Descriptor::Input => {
                self.flush().map_err(Failure::of_stream)?;
                each_buffer(memory, list, count, result, |buffer| {
                    fill(&mut self.input, buffer).map_err(Failure::of_stream)
                })
            }
            Descriptor::File { file, .. } => {
                each_buffer(memory, list, count, result, |buffer| Ok(fill(file, buffer)?))
            }
            Descriptor::Folder(_) => Err(Failure::IsFolder),
            Descriptor::Output(_) => Err(Failure::BadDescriptor),
        }
    }

    pub fn read_at(
        &mut self,
        memory: &mut Memory,
        descriptor: u64,
        list: u64,
        count: u64,
        offset: u64,
        result: u64,
    ) -> Outcome {
        let file = self.file(descriptor)?;
        let position = file.stream_position()?;
        file.seek(SeekFrom::Start(offset))?;
        let outcome = each_buffer(memory, list, count, result, |buffer| Ok(fill(file, buffer)?));
        file.seek(SeekFrom::Start(position))?;
        outcome
    }

    pub fn seek(
        &mut self,
        memory: &mut Memory,
        descriptor: u64,
        offset: i64,
        whence: u64,
        result: u64,
    ) -> Outcome {
        let position = self.file(descriptor)?.seek(match whence {
            0 if offset >= 0 => SeekFrom::Start(offset as u64),
            1 => SeekFrom::Current(offset),
            2 => SeekFrom::End(offset),
            _ => return Err(Failure::Invalid),
        })?;
        Ok(memory.store(result, Width::Eight, position)?)
    }

    fn file(&mut self, descriptor: u64) -> Outcome<&mut Box<dyn File>> {
        match self.get(descriptor)? {
            Descriptor::File { file, .. } => Ok(file),
            Descriptor::Folder(_) => Err(Failure::BadDescriptor),
            _ => Err(Failure::NotSeekable),
        }
    }

    pub fn put_rights(&mut self, memory: &mut Memory, descriptor: u64, result: u64) -> Outcome {
        let descriptor = self.get(descriptor)?;
        // A C library asks only for rights that the folder hands down. With all of them on offer,
        // opening a file for writing fails at once, with the true reason.
        let (rights, handed_down) = match descriptor {
            Descriptor::Input => (RIGHT_TO_READ, 0),
            Descriptor::Output(_) => (RIGHT_TO_WRITE, 0),
            Descriptor::File { .. } => (ALL_RIGHTS & !RIGHT_TO_WRITE, 0),
            Descriptor::Folder(_) => (ALL_RIGHTS & !RIGHT_TO_WRITE, ALL_RIGHTS),
        };
        put_words(memory, result, &[descriptor.status().kind(), rights, handed_down])
    }

    pub fn put_status(&mut self, memory: &mut Memory, descriptor: u64, result: u64) -> Outcome {
        self.get(descriptor)?.status().put(memory, result)
    }
}

impl Descriptor<'_> {
    fn status(&self) -> Status {
        match self {
            Descriptor::Input | Descriptor::Output(_) => Status::default(),
            Descriptor::File { status, .. } => *status,
            Descriptor::Folder(folder) => folder.status(),
        }
    }
}

impl Status {
    /// WASI's `filetype`.
    pub fn kind(self) -> u64 {
        match self.entry {
            None => 0,
            Some(Entry::Folder) => 3,
            Some(Entry::File { .. }) => 4,
        }
    }

    /// As WASI's `filestat`: device, inode, kind, links, size and three times.
    pub fn put(self, memory: &mut Memory, address: u64) -> Outcome {
        let bytes = if let Some(Entry::File { bytes }) = self.entry { bytes } else { 0 };
        put_words(memory, address, &[0, self.inode, self.kind(), 1, bytes, 0, 0, 0])
    }
}

pub fn little_endian(words: &[u64]) -> impl Iterator<Item = u8> {
    words.iter().flat_map(|word| word.to_le_bytes())
}

fn put_words(memory: &mut Memory, address: u64, words: &[u64]) -> Outcome {
    Ok(memory.write(address, &little_endian(words).collect::<Vec<_>>())?)
}

/// Reads or writes a list of buffers up to the first that is cut short, and stores the total.
fn each_buffer(
    memory: &mut Memory,
    list: u64,
    count: u64,
    result: u64,
    mut transfer: impl FnMut(&mut [u8]) -> Outcome<usize>,
) -> Outcome {
    let mut total = 0;
    for index in 0..count {
        let pair = memory.load(list + 8 * index, Access::whole(Type::I64))?;
        let (address, len) = (Type::I32.truncate(pair), pair >> 32);
        if total + len > u64::from(u32::MAX) {
            break;
        }
        let done = transfer(memory.slice(address, len)?)? as u64;
        total += done;
        if done < len {
            break;
        }
    }
    Ok(memory.store(result, Width::Four, total)?)
}

/// Comes short only at the end of the input, so that the pieces in which a pipe delivers it cannot
/// change the counts.
fn fill(source: &mut impl Read, mut buffer: &mut [u8]) -> io::Result<usize> {
    Ok(io::copy(&mut source.take(buffer.len() as u64), &mut buffer)? as usize)
}
