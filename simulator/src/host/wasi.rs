//! WASI preview 1, deterministic: its table of calls, and those that concern no descriptor.

use super::descriptors::{Buffers, Descriptors};
use super::errno::{Failure, Outcome};
use super::paths::{Opening, Path};
use super::scramble;
use super::time::{Time, put_time};
use crate::state::Memory;
use crate::{Cause, Error};
use beltsim_machine::module::Signature;
use beltsim_machine::ops::{Type, Width};

const MODULE: &str = "wasi_snapshot_preview1";
const PROGRAM_NAME: &str = "program";
/// The calls that need to know the time.
pub const TIMED: [&str; 2] = ["clock_time_get", "poll_oneoff"];

pub type Handler = fn(&mut Wasi, &mut Memory, &[u64]) -> Outcome;

/// Each call's name, its parameters (`w` is 32 bits, `d` 64) and what it does.
#[rustfmt::skip]
const CALLS: &[(&str, &str, Handler)] = &[
    ("args_get",                "ww",        |w, m, a| put_strings(m, &w.arguments, a[0], a[1])),
    ("args_sizes_get",          "ww",        |w, m, a| put_sizes(m, &w.arguments, a[0], a[1])),
    ("environ_get",             "ww",        |w, m, a| put_strings(m, &w.environment, a[0], a[1])),
    ("environ_sizes_get",       "ww",        |w, m, a| put_sizes(m, &w.environment, a[0], a[1])),
    ("clock_res_get",           "ww",        |_, m, a| put_time(m, a[0], 1, a[1])),
    ("clock_time_get",          "wdw",       |w, m, a| put_time(m, a[0], w.time.now(), a[2])),
    ("poll_oneoff",             "wwww",      |w, m, a| w.time.poll(&mut w.open, m, a)),
    ("random_get",              "ww",        |w, m, a| w.put_random(m, a[0], a[1])),
    ("sched_yield",             "",          |_, _, _| Ok(())),
    ("proc_exit",               "w",         |_, _, a| Err(Failure::Stop(Cause::Exit(a[0] as u32)))),
    ("proc_raise",              "w",         |_, _, _| Err(Failure::NotImplemented)),
    ("fd_read",                 "wwww",      |w, m, a| w.open.read(m, a[0], buffers(a), None)),
    ("fd_pread",                "wwwdw",     |w, m, a| w.open.read(m, a[0], buffers(a), Some(a[3]))),
    ("fd_write",                "wwww",      |w, m, a| w.open.write(m, a[0], buffers(a), None)),
    ("fd_pwrite",               "wwwdw",     |w, m, a| w.open.write(m, a[0], buffers(a), Some(a[3]))),
    ("fd_seek",                 "wdww",      |w, m, a| w.open.seek(m, a[0], a[1] as i64, a[2], a[3])),
    ("fd_tell",                 "ww",        |w, m, a| w.open.seek(m, a[0], 0, 1, a[1])),
    ("fd_allocate",             "wdd",       |w, _, a| w.open.resize(a[0], |now| now.max(a[1].saturating_add(a[2])))),
    ("fd_filestat_set_size",    "wd",        |w, _, a| w.open.resize(a[0], |_| a[1])),
    ("fd_close",                "w",         |w, _, a| w.open.close(a[0])),
    ("fd_renumber",             "ww",        |w, _, a| w.open.renumber(a[0], a[1])),
    ("fd_fdstat_get",           "ww",        |w, m, a| w.open.put_rights(m, a[0], a[1])),
    ("fd_fdstat_set_flags",     "ww",        |w, _, a| w.open.set_flags(a[0], a[1] & 0xffff)),
    ("fd_filestat_get",         "ww",        |w, m, a| w.open.status(a[0])?.put(m, a[1])),
    ("fd_prestat_get",          "ww",        |w, m, a| w.open.put_grant(m, a[0], a[1])),
    ("fd_prestat_dir_name",     "www",       |w, m, a| w.open.put_grant_name(m, a[0], (a[1], a[2]))),
    ("fd_readdir",              "wwwdw",     |w, m, a| w.open.list(m, a[0], (a[1], a[2]), a[3], a[4])),
    ("path_open",               "wwwwwddww", |w, m, a| w.open.open(m, flagged(a), Opening { how: a[4], rights: a[5], flags: a[7] }, a[8])),
    ("path_filestat_get",       "wwwww",     |w, m, a| w.open.path_status(m, flagged(a))?.put(m, a[4])),
    ("path_filestat_set_times", "wwwwddw",   |w, m, a| w.open.path_status(m, flagged(a)).map(drop)),
    ("path_readlink",           "wwwwww",    |w, m, a| w.open.read_link(m, path(a), (a[3], a[4]), a[5])),
    ("path_create_directory",   "www",       |w, m, a| w.open.make_folder(m, path(a))),
    ("path_link",               "wwwwwww",   |w, m, a| w.open.make_alias(m, flagged(a), path(&a[4..]))),
    ("path_symlink",            "wwwww",     |w, m, a| w.open.make_link(m, (a[0], a[1]), path(&a[2..]))),
    ("path_rename",             "wwwwww",    |w, m, a| w.open.rename(m, path(a), path(&a[3..]))),
    ("path_remove_directory",   "www",       |w, m, a| w.open.remove(m, path(a), true)),
    ("path_unlink_file",        "www",       |w, m, a| w.open.remove(m, path(a), false)),
    ("fd_advise",               "wddw",      no_effect),
    ("fd_datasync",             "w",         no_effect),
    ("fd_sync",                 "w",         no_effect),
    ("fd_fdstat_set_rights",    "wdd",       no_effect),
    ("fd_filestat_set_times",   "wddw",      no_effect),
    ("sock_accept",             "www",       no_socket),
    ("sock_recv",               "wwwwww",    no_socket),
    ("sock_send",               "wwwww",     no_socket),
    ("sock_shutdown",           "ww",        no_socket),
];

/// From a descriptor, the list, its length, and last the place for the result.
fn buffers(arguments: &[u64]) -> Buffers {
    Buffers { list: arguments[1], count: arguments[2], result: arguments[arguments.len() - 1] }
}

/// From a descriptor, an address and a length.
fn path(arguments: &[u64]) -> Path {
    Path { start: arguments[0], text: (arguments[1], arguments[2]), follows: false }
}

/// The same with WASI's `lookupflags` after the descriptor.
fn flagged(arguments: &[u64]) -> Path {
    Path { start: arguments[0], follows: arguments[1] & 1 != 0, ..path(&arguments[1..]) }
}

pub fn link(module: &str, name: &str, signature: &Signature) -> Result<Handler, Error> {
    let call = CALLS.iter().find(|call| module == MODULE && call.0 == name);
    let unknown = || Error::UnknownImport { module: module.into(), name: name.into() };
    let &(_, params, handler) = call.ok_or_else(unknown)?;
    let results: &[Type] = if name == "proc_exit" { &[] } else { &[Type::I32] };
    let declared: String = signature.params.iter().map(Type::to_string).collect();
    let fits = declared == params && signature.results == results;
    fits.then_some(handler).ok_or_else(|| Error::ImportSignature { name: name.into() })
}

pub struct Wasi<'a> {
    arguments: Vec<String>,
    environment: Vec<String>,
    pub open: Descriptors<'a>,
    pub time: Time,
    random: u64,
}

impl<'a> Wasi<'a> {
    pub fn new(
        mut arguments: Vec<String>,
        environment: Vec<String>,
        open: Descriptors<'a>,
    ) -> Wasi<'a> {
        arguments.insert(0, PROGRAM_NAME.into());
        Wasi { arguments, environment, open, time: Time::default(), random: 0 }
    }

    fn put_random(&mut self, memory: &mut Memory, address: u64, len: u64) -> Outcome {
        for chunk in memory.slice(address, len)?.chunks_mut(8) {
            self.random = scramble(self.random);
            chunk.copy_from_slice(&self.random.to_le_bytes()[..chunk.len()]);
        }
        Ok(())
    }
}

fn put_sizes(memory: &mut Memory, strings: &[String], count: u64, bytes: u64) -> Outcome {
    memory.store(count, Width::Four, strings.len() as u64)?;
    Ok(memory.store(bytes, Width::Four, strings.iter().map(|text| text.len() as u64 + 1).sum())?)
}

fn put_strings(memory: &mut Memory, strings: &[String], pointers: u64, mut buffer: u64) -> Outcome {
    for (index, text) in (0..).zip(strings) {
        memory.store(pointers + 4 * index, Width::Four, buffer)?;
        memory.write(buffer, &[text.as_bytes(), &[0]].concat())?;
        buffer += text.len() as u64 + 1;
    }
    Ok(())
}

fn no_effect(wasi: &mut Wasi, _: &mut Memory, arguments: &[u64]) -> Outcome {
    wasi.open.get(arguments[0]).map(drop)
}

fn no_socket(wasi: &mut Wasi, memory: &mut Memory, arguments: &[u64]) -> Outcome {
    no_effect(wasi, memory, arguments).and(Err(Failure::NotSocket))
}
