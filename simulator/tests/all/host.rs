//! WASI, called as a program would. Numbers and layouts are those of wasi-libc's `wasi/api.h`.

use crate::support::{ideal, invoke, load, silver};
use beltsim_machine::conasm::Verified;
use beltsim_simulator::{Cause, Entry, Error, File, Folder, Host, Instance};
use std::io::{self, Cursor, ErrorKind, Read};

/// The calls that the tests make, under their own names. At 0 lies a list of one buffer, which is
/// the 5 bytes at 16. Paths lie at 32, 48, 64 and 80.
fn program() -> Verified {
    let calls = [
        "args_get (w, w)",
        "args_sizes_get (w, w)",
        "clock_time_get (w, d, w)",
        "random_get (w, w)",
        "fd_write (w, w, w, w)",
        "fd_read (w, w, w, w)",
        "fd_seek (w, d, w, w)",
        "fd_close (w)",
        "fd_prestat_get (w, w)",
        "fd_filestat_get (w, w)",
        "fd_readdir (w, w, w, d, w)",
        "path_open (w, w, w, w, w, d, d, w, w)",
        "path_unlink_file (w, w, w)",
        "poll_oneoff (w, w, w, w)",
        "sock_shutdown (w, w)",
    ];
    let imports = calls.map(|call| call.split_once(' ').unwrap()).map(|(name, params)| {
        format!(r#"import "{name}" {params} -> w from "wasi_snapshot_preview1" "{name}";"#)
    });
    let data = r#"memory 1; data 0 "\10\00\00\00\05"; data 16 "hello";
        data 32 "sub/../a.txt"; data 48 "../a.txt"; data 64 "/a.txt"; data 80 "new";
        data 408 "\01"; data 416 "\63";
        import "proc_exit" (w) from "wasi_snapshot_preview1" "proc_exit";
        F("main"); con(3), call0("proc_exit", b0), retn();"#;
    load(&(imports.concat() + data), &silver(""))
}

struct Process<'a> {
    program: &'a Verified,
    instance: Instance<'a>,
}

impl<'a> Process<'a> {
    fn new(program: &'a Verified, host: Host<'a>) -> Process<'a> {
        Process { program, instance: Instance::new(program, &ideal(), host).unwrap() }
    }

    fn call(&mut self, name: &str, arguments: &[u64]) -> u64 {
        invoke(&mut self.instance, self.program, name, arguments).unwrap()[0]
    }

    fn bytes(&self, address: usize, len: usize) -> &[u8] {
        &self.instance.memory()[address..][..len]
    }

    fn number(&self, address: usize, len: usize) -> u64 {
        self.bytes(address, len).iter().rev().fold(0, |sum, &byte| sum << 8 | u64::from(byte))
    }

    /// Opens a path in the first granted folder. The descriptor goes to 100.
    fn open(&mut self, (path, len): (u64, u64), flags: u64, rights: u64) -> u64 {
        self.call("path_open", &[3, 0, path, len, flags, rights, 0, 0, 100])
    }
}

#[test]
fn arguments_time_and_randomness_are_the_same_in_every_run() {
    let program = program();
    let memories = [(); 2].map(|()| {
        let mut process =
            Process::new(&program, Host { arguments: vec!["é".into()], ..Host::default() });
        assert_eq!(
            [process.call("args_sizes_get", &[100, 104]), process.call("args_get", &[108, 200])],
            [0, 0]
        );
        assert_eq!(
            [100, 104, 108, 112].map(|address| process.number(address, 4)),
            [2, 11, 200, 208]
        );
        assert_eq!(process.bytes(200, 11), "program\0é\0".as_bytes());
        process.call("clock_time_get", &[0, 0, 120]);
        process.call("random_get", &[300, 13]);
        assert!(process.number(305, 8) != 0 && process.number(313, 8) == 0);
        process.instance.memory().to_vec()
    });
    assert!(memories[0] == memories[1]);
}

#[test]
fn input_fills_the_buffer_in_whatever_pieces_it_comes() {
    let (program, mut output) = (program(), Vec::new());
    let stdin = Box::new(b"ab".chain(&b"cdef"[..]));
    let mut process =
        Process::new(&program, Host { stdin, stdout: Box::new(&mut output), ..Host::default() });
    for expected in [5, 1, 0] {
        assert_eq!(
            (process.call("fd_read", &[0, 0, 1, 100]), process.number(100, 4)),
            (0, expected)
        );
    }
    assert_eq!((process.call("fd_write", &[1, 0, 1, 100]), process.number(100, 4)), (0, 5));
    drop(process);
    assert_eq!(output, b"fbcde");
}

#[test]
fn calls_that_cannot_work_return_their_error() {
    let program = program();
    let mut process = Process::new(&program, Host::default());
    assert_eq!(process.call("fd_write", &[9, 0, 1, 100]), 8, "badf");
    assert_eq!(process.call("fd_write", &[1, 65535, 1, 100]), 21, "fault");
    assert_eq!(process.call("fd_seek", &[1, 0, 0, 100]), 70, "spipe");
    assert_eq!(process.call("sock_shutdown", &[1, 0]), 57, "notsock");
    assert_eq!(process.call("fd_prestat_get", &[6, 100]), 8, "only /, /tmp and /dev are there");
    assert_eq!(process.open((32, 12), 0, 2), 44, "noent");
}

#[test]
fn an_exit_or_a_failed_stream_stops_the_run() {
    let (program, mut full) = (program(), [0; 2]);
    let mut process =
        Process::new(&program, Host { stdout: Box::new(&mut full[..]), ..Host::default() });
    let mut cause = |name, arguments| {
        invoke(&mut process.instance, &program, name, arguments).unwrap_err().cause
    };
    assert_eq!(cause("fd_write", &[1, 0, 1, 100]), Cause::Host(ErrorKind::WriteZero));
    assert_eq!(cause("main", &[]), Cause::Exit(3));
}

#[test]
fn an_import_that_the_host_lacks_is_named() {
    let error = |import| {
        let program =
            load(&format!(r#"import "f" (w) from {import}; F("main"); retn();"#), &silver(""));
        Instance::new(&program, &ideal(), Host::default()).err()
    };
    assert_eq!(
        error(r#""env" "log""#),
        Some(Error::UnknownImport { module: "env".into(), name: "log".into() })
    );
    assert_eq!(
        error(r#""wasi_snapshot_preview1" "fd_read""#),
        Some(Error::ImportSignature { name: "fd_read".into() })
    );
}

/// Holds the file `a.txt` and the folder `sub`.
struct Sample;

impl Folder for Sample {
    fn entry(&self, path: &str) -> io::Result<Entry> {
        match path {
            "." | "sub" => Ok(Entry::Folder),
            "a.txt" => Ok(Entry::File { bytes: 10 }),
            _ => panic!("{path} reached the folder"),
        }
    }

    fn open(&self, _: &str) -> io::Result<Box<dyn File>> {
        Ok(Box::new(Cursor::new("0123456789")))
    }

    fn list(&self, path: &str) -> io::Result<Vec<String>> {
        Ok(if path == "." { vec!["sub".into(), "a.txt".into()] } else { Vec::new() })
    }
}

fn granted() -> Host<'static> {
    Host { folders: vec![("data".into(), &Sample)], ..Host::default() }
}

#[test]
fn a_granted_file_can_be_read() {
    let program = program();
    let mut process = Process::new(&program, granted());
    assert_eq!((process.call("fd_prestat_get", &[3, 100]), process.number(104, 4)), (0, 4));
    assert_eq!((process.open((32, 12), 0, 2), process.number(100, 4)), (0, 7));
    process.call("fd_filestat_get", &[7, 200]);
    assert_eq!(
        (process.number(216, 1), process.number(232, 8)),
        (4, 10),
        "a regular file and its size"
    );
    assert_eq!(
        (process.call("fd_seek", &[7, -7i64 as u64, 2, 100]), process.number(100, 8)),
        (0, 3)
    );
    process.call("fd_read", &[7, 0, 1, 100]);
    assert_eq!(process.bytes(16, 5), b"34567");
    assert_eq!([process.call("fd_close", &[7]), process.call("fd_close", &[7])], [0, 8]);
}

#[test]
fn a_folder_is_listed_in_sorted_order() {
    let program = program();
    let mut process = Process::new(&program, granted());
    // From the third entry, past `.` and `..`. Each has 24 bytes before its name.
    assert_eq!(
        (process.call("fd_readdir", &[3, 200, 100, 2, 100]), process.number(100, 4)),
        (0, 29 + 27)
    );
    assert_eq!((process.bytes(224, 5), process.number(220, 1)), (&b"a.txt"[..], 4));
    assert_eq!((process.bytes(253, 3), process.number(249, 1)), (&b"sub"[..], 3));
}

#[test]
fn no_path_leaves_the_folder() {
    let program = program();
    let mut process = Process::new(&program, granted());
    assert_eq!([process.open((48, 8), 0, 2), process.open((64, 6), 0, 2)], [76, 76], "notcapable");
    assert_eq!(process.open((80, 3), 0, 2), 44, "noent");
}

#[test]
fn waiting_for_a_descriptor_that_is_not_open_is_ebadf() {
    // At 400 lies a subscription to read descriptor 99.
    let program = program();
    assert_eq!(Process::new(&program, Host::default()).call("poll_oneoff", &[400, 500, 1, 600]), 8);
}
