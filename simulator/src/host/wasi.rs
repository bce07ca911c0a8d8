//! WASI preview 1, deterministic: its table of calls, and those that concern no descriptor.

use super::descriptors::Descriptors;
use super::errno::{Failure, Outcome};
use super::{Host, scramble};
use crate::state::Memory;
use crate::{Cause, Error};
use beltsim_machine::module::Signature;
use beltsim_machine::ops::{Type, Width};

const MODULE: &str = "wasi_snapshot_preview1";
const PROGRAM_NAME: &str = "program";
const NANOSECONDS_PER_READING: u64 = 1_000_000_000;
const CLOCKS: u64 = 4;

pub type Handler = fn(&mut Wasi, &mut Memory, &[u64]) -> Outcome;

/// Each call's name, its parameters (`w` is 32 bits, `d` 64) and what it does.
#[rustfmt::skip]
const CALLS: &[(&str, &str, Handler)] = &[
    ("args_get",                "ww",        |w, m, a| put_strings(m, &w.arguments, a[0], a[1])),
    ("args_sizes_get",          "ww",        |w, m, a| put_sizes(m, &w.arguments, a[0], a[1])),
    ("environ_get",             "ww",        |_, m, a| put_strings(m, &[], a[0], a[1])),
    ("environ_sizes_get",       "ww",        |_, m, a| put_sizes(m, &[], a[0], a[1])),
    ("clock_res_get",           "ww",        |_, m, a| put_time(m, a[0], NANOSECONDS_PER_READING, a[1])),
    ("clock_time_get",          "wdw",       |w, m, a| put_time(m, a[0], w.read_clock(), a[2])),
    ("random_get",              "ww",        |w, m, a| w.put_random(m, a[0], a[1])),
    ("poll_oneoff",             "wwww",      |_, m, a| poll(m, a[0], a[1], a[2], a[3])),
    ("sched_yield",             "",          |_, _, _| Ok(())),
    ("proc_exit",               "w",         |_, _, a| Err(Failure::Stop(Cause::Exit(a[0] as u32)))),
    ("proc_raise",              "w",         |_, _, _| Err(Failure::NotImplemented)),
    ("fd_read",                 "wwww",      |w, m, a| w.descriptors.read(m, a[0], a[1], a[2], a[3])),
    ("fd_pread",                "wwwdw",     |w, m, a| w.descriptors.read_at(m, a[0], a[1], a[2], a[3], a[4])),
    ("fd_write",                "wwww",      |w, m, a| w.descriptors.write(m, a[0], a[1], a[2], a[3])),
    ("fd_seek",                 "wdww",      |w, m, a| w.descriptors.seek(m, a[0], a[1] as i64, a[2], a[3])),
    ("fd_tell",                 "ww",        |w, m, a| w.descriptors.seek(m, a[0], 0, 1, a[1])),
    ("fd_close",                "w",         |w, _, a| w.descriptors.close(a[0])),
    ("fd_renumber",             "ww",        |w, _, a| w.descriptors.renumber(a[0], a[1])),
    ("fd_fdstat_get",           "ww",        |w, m, a| w.descriptors.put_rights(m, a[0], a[1])),
    ("fd_filestat_get",         "ww",        |w, m, a| w.descriptors.put_status(m, a[0], a[1])),
    ("fd_prestat_get",          "ww",        |w, m, a| w.descriptors.put_grant(m, a[0], a[1])),
    ("fd_prestat_dir_name",     "www",       |w, m, a| w.descriptors.put_grant_name(m, a[0], a[1], a[2])),
    ("fd_readdir",              "wwwdw",     |w, m, a| w.descriptors.list(m, a[0], (a[1], a[2]), a[3], a[4])),
    ("path_open",               "wwwwwddww", |w, m, a| w.descriptors.open(m, a[0], (a[2], a[3]), a[4], a[5], a[8])),
    ("path_filestat_get",       "wwwww",     |w, m, a| w.descriptors.put_path_status(m, a[0], (a[2], a[3]), a[4])),
    ("path_readlink",           "wwwwww",    |w, m, a| w.descriptors.read_link(m, a[0], (a[1], a[2]))),
    ("fd_advise",               "wddw",      no_effect),
    ("fd_datasync",             "w",         no_effect),
    ("fd_sync",                 "w",         no_effect),
    ("fd_fdstat_set_flags",     "ww",        no_effect),
    ("fd_fdstat_set_rights",    "wdd",       no_effect),
    ("fd_allocate",             "wdd",       read_only),
    ("fd_filestat_set_size",    "wd",        read_only),
    ("fd_filestat_set_times",   "wddw",      read_only),
    ("fd_pwrite",               "wwwdw",     read_only),
    ("path_create_directory",   "www",       read_only),
    ("path_filestat_set_times", "wwwwddw",   read_only),
    ("path_link",               "wwwwwww",   read_only),
    ("path_remove_directory",   "www",       read_only),
    ("path_rename",             "wwwwww",    read_only),
    ("path_symlink",            "wwwww",     |w, m, a| read_only(w, m, &a[2..])),
    ("path_unlink_file",        "www",       read_only),
    ("sock_accept",             "www",       no_socket),
    ("sock_recv",               "wwwwww",    no_socket),
    ("sock_send",               "wwwww",     no_socket),
    ("sock_shutdown",           "ww",        no_socket),
];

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
    pub descriptors: Descriptors<'a>,
    nanoseconds: u64,
    random: u64,
}

impl<'a> Wasi<'a> {
    pub fn new(mut host: Host<'a>) -> Wasi<'a> {
        let mut arguments = std::mem::take(&mut host.arguments);
        arguments.insert(0, PROGRAM_NAME.into());
        Wasi { arguments, descriptors: Descriptors::new(host), nanoseconds: 0, random: 0 }
    }

    /// Time that followed the cycles would make a program do different work on each machine.
    fn read_clock(&mut self) -> u64 {
        self.nanoseconds = self.nanoseconds.wrapping_add(NANOSECONDS_PER_READING);
        self.nanoseconds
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

fn put_time(memory: &mut Memory, clock: u64, nanoseconds: u64, result: u64) -> Outcome {
    if clock >= CLOCKS {
        return Err(Failure::Invalid);
    }
    Ok(memory.store(result, Width::Eight, nanoseconds)?)
}

/// Everything that the program waits for has happened at once, so a sleep takes no time.
fn poll(memory: &mut Memory, subscriptions: u64, events: u64, count: u64, result: u64) -> Outcome {
    if count == 0 {
        return Err(Failure::Invalid);
    }
    for index in 0..count {
        let mut event = [0; 32];
        let subscription = memory.slice(subscriptions + 48 * index, 48)?;
        // The program's own word for it, and its kind.
        event[..8].copy_from_slice(&subscription[..8]);
        event[10] = subscription[8];
        memory.write(events + 32 * index, &event)?;
    }
    Ok(memory.store(result, Width::Four, count)?)
}

fn no_effect(wasi: &mut Wasi, _: &mut Memory, arguments: &[u64]) -> Outcome {
    wasi.descriptors.get(arguments[0]).map(drop)
}

fn read_only(wasi: &mut Wasi, memory: &mut Memory, arguments: &[u64]) -> Outcome {
    no_effect(wasi, memory, arguments).and(Err(Failure::ReadOnly))
}

fn no_socket(wasi: &mut Wasi, memory: &mut Memory, arguments: &[u64]) -> Outcome {
    no_effect(wasi, memory, arguments).and(Err(Failure::NotSocket))
}
