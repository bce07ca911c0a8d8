//! The files of one run: a tree in memory, which fills from the granted folders as the program
//! looks around. Whatever the program changes, it changes here, so the host is never written to.

mod contents;
mod names;
mod walk;
mod written;

pub use walk::Found;
pub use written::{Change, Written};

use super::errno::{Failure, Outcome};
use super::{Entry, File, Folder, scramble};
use cranelift_entity::{PrimaryMap, entity_impl};
use std::collections::{BTreeMap, BTreeSet};

/// What a name counts towards the limit on a run's files, besides its own length.
const NAME_BYTES: u64 = 256;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct NodeId(u32);
entity_impl!(NodeId);

pub struct Files<'a> {
    nodes: PrimaryMap<NodeId, Node<'a>>,
    /// Nodes that have no name and no descriptor any more.
    spare: Vec<NodeId>,
    /// The folders that the program starts with, each with the path that it knows it by.
    roots: Vec<(String, NodeId)>,
    /// How many more bytes the program may keep.
    room: u64,
    nodes_made: u64,
}

struct Node<'a> {
    kind: Kind,
    /// Where it lies on the host, unless the program made it.
    source: Option<Source<'a>>,
    inode: u64,
    names: u32,
    descriptors: u32,
}

#[derive(Clone)]
struct Source<'a> {
    folder: &'a dyn Folder,
    path: String,
}

enum Kind {
    Folder(Listing),
    /// A file of the host that the program has not changed. It is open while a descriptor is.
    Granted {
        bytes: u64,
        open: Option<Box<dyn File>>,
    },
    Own(Vec<u8>),
    Link(String),
    /// `/dev/null`.
    Null,
}

#[derive(Default)]
struct Listing {
    /// `None` at a root.
    parent: Option<NodeId>,
    /// Whether the host's names have been read.
    is_complete: bool,
    /// `None` for a name of the host's that nothing has asked about yet.
    entries: BTreeMap<String, Option<NodeId>>,
    /// The host's names that the program has removed or replaced.
    removed: BTreeSet<String>,
}

/// WASI's `filetype`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FileType {
    /// A standard stream, which is never a terminal.
    #[default]
    Unknown = 0,
    Device = 2,
    Folder = 3,
    File = 4,
    Link = 7,
}

/// All that the program learns of a file. Its times are zero.
#[derive(Clone, Copy, Default)]
pub struct Status {
    pub kind: FileType,
    pub inode: u64,
    pub names: u64,
    pub bytes: u64,
}

impl<'a> Files<'a> {
    /// The granted folders come first. Then a working folder, `/tmp` and `/dev` follow, each unless
    /// it would hide something that was granted.
    pub fn new(grants: Vec<(String, &'a dyn Folder)>, room: u64) -> Files<'a> {
        let mut files = Files {
            nodes: PrimaryMap::new(),
            spare: Vec::new(),
            roots: Vec::new(),
            room,
            nodes_made: 0,
        };
        // A C library matches paths without their leading `/` or `./`.
        let bare = |path: &str| {
            path.split('/').filter(|part| !["", "."].contains(part)).collect::<Vec<_>>().join("/")
        };
        let is_granted = |own: &str| {
            grants.iter().any(|(path, folder)| {
                bare(path) == own || bare(path).is_empty() && folder.entry(own).is_ok()
            })
        };
        let own: Vec<_> = ["", "tmp", "dev"].into_iter().filter(|own| !is_granted(own)).collect();
        for (path, folder) in grants {
            let inode = hash(0, &path);
            let root = files
                .add(Kind::Folder(Listing::default()), Some(Source { folder, path: ".".into() }));
            (files.nodes[root].inode, files.nodes[root].names) = (hash(inode, "."), 1);
            files.roots.push((path, root));
        }
        for name in own {
            let null = (name == "dev").then(|| files.add(Kind::Null, None));
            let entries = null.map(|null| ("null".into(), Some(null))).into_iter().collect();
            let root = files.add(Kind::Folder(Listing { entries, ..Listing::default() }), None);
            null.into_iter().chain([root]).for_each(|node| files.nodes[node].names = 1);
            files.roots.push((format!("/{name}"), root));
        }
        files
    }

    pub fn roots(&self) -> &[(String, NodeId)] {
        &self.roots
    }

    pub fn status(&self, node: NodeId) -> Status {
        let Node { kind, inode, names, .. } = &self.nodes[node];
        let (kind, bytes) = match kind {
            Kind::Folder(_) => (FileType::Folder, 0),
            Kind::Granted { bytes, .. } => (FileType::File, *bytes),
            Kind::Own(bytes) => (FileType::File, bytes.len() as u64),
            Kind::Link(target) => (FileType::Link, target.len() as u64),
            Kind::Null => (FileType::Device, 0),
        };
        Status { kind, inode: *inode, names: (*names).into(), bytes }
    }

    pub fn is_folder(&self, node: NodeId) -> bool {
        matches!(self.nodes[node].kind, Kind::Folder(_))
    }

    pub fn link_target(&self, node: NodeId) -> Option<&str> {
        if let Kind::Link(target) = &self.nodes[node].kind { Some(target) } else { None }
    }

    /// In order, without `.` and `..`.
    pub fn names_in(&mut self, folder: NodeId) -> Outcome<Vec<String>> {
        Ok(self.listing(folder)?.entries.keys().cloned().collect())
    }

    /// What has this name in the folder.
    pub fn child(&mut self, folder: NodeId, name: &str) -> Outcome<Option<NodeId>> {
        match self.listing(folder)?.entries.get(name) {
            Some(None) => self.fetch(folder, name).map(Some),
            known => Ok(known.copied().flatten()),
        }
    }

    fn fetch(&mut self, parent: NodeId, name: &str) -> Outcome<NodeId> {
        let Source { folder, path } =
            self.nodes[parent].source.clone().expect("the name is the host's");
        let path = if path == "." { name.into() } else { format!("{path}/{name}") };
        let kind = match folder.entry(&path)? {
            Entry::Folder => Kind::Folder(Listing { parent: Some(parent), ..Listing::default() }),
            Entry::File { bytes } => Kind::Granted { bytes, open: None },
            Entry::Link { target } => Kind::Link(target),
        };
        let node = self.add(kind, Some(Source { folder, path }));
        // The host's own number would differ from copy to copy.
        (self.nodes[node].inode, self.nodes[node].names) =
            (hash(self.nodes[parent].inode, name), 1);
        self.listing(parent)?.entries.insert(name.into(), Some(node));
        Ok(node)
    }

    fn listing(&mut self, folder: NodeId) -> Outcome<&mut Listing> {
        let Node { kind: Kind::Folder(listing), source, .. } = &mut self.nodes[folder] else {
            return Err(Failure::NotFolder);
        };
        if let Some(Source { folder, path }) = source.as_ref().filter(|_| !listing.is_complete) {
            listing.entries = folder.list(path)?.into_iter().map(|name| (name, None)).collect();
        }
        listing.is_complete = true;
        Ok(listing)
    }

    fn add(&mut self, kind: Kind, source: Option<Source<'a>>) -> NodeId {
        self.nodes_made += u64::from(source.is_none());
        let node = Node { kind, source, inode: self.nodes_made, names: 0, descriptors: 0 };
        match self.spare.pop() {
            Some(id) => {
                self.nodes[id] = node;
                id
            }
            None => self.nodes.push(node),
        }
    }

    fn reserve(&mut self, bytes: u64) -> Outcome {
        self.room = self.room.checked_sub(bytes).ok_or(Failure::NoSpace)?;
        Ok(())
    }

    fn free_if_unused(&mut self, id: NodeId) {
        let node = &mut self.nodes[id];
        if node.names == 0 && node.descriptors == 0 {
            self.room += match std::mem::replace(&mut node.kind, Kind::Null) {
                Kind::Own(bytes) => bytes.len() as u64,
                Kind::Link(target) if node.source.is_none() => target.len() as u64,
                _ => 0,
            };
            self.spare.push(id);
        }
    }
}

fn hash(seed: u64, text: &str) -> u64 {
    text.bytes().fold(seed, |hash, byte| scramble(hash ^ u64::from(byte)))
}
