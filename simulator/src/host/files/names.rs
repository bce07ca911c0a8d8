//! Making, moving and removing names, with the errors that Linux gives.

use super::walk::MAX_PATH_BYTES;
use super::{Files, Found, Kind, Listing, NAME_BYTES, Node, NodeId};
use crate::host::errno::{Failure, Outcome};

impl Files<'_> {
    pub fn make_file(&mut self, at: Found) -> Outcome<NodeId> {
        if at.wants_folder {
            return Err(Failure::IsFolder);
        }
        self.make(at, Kind::Own(Vec::new()))
    }

    pub fn make_folder(&mut self, at: Found) -> Outcome {
        self.make(at, Kind::Folder(Listing::default())).map(drop)
    }

    pub fn make_link(&mut self, at: Found, target: &str) -> Outcome {
        if target.len() > MAX_PATH_BYTES {
            return Err(Failure::NameTooLong);
        }
        self.reserve(target.len() as u64)?;
        self.make(at, Kind::Link(target.into())).map(drop)
    }

    /// A second name for a file.
    pub fn make_alias(&mut self, at: Found, node: NodeId) -> Outcome {
        if self.is_folder(node) {
            return Err(Failure::NotPermitted);
        }
        self.name(at, node)
    }

    fn make(&mut self, at: Found, kind: Kind) -> Outcome<NodeId> {
        let node = self.add(kind, None);
        self.name(at, node).map(|()| node).inspect_err(|_| self.free_if_unused(node))
    }

    fn name(&mut self, at: Found, node: NodeId) -> Outcome {
        let (Some((folder, name)), None) = (at.place, at.node) else { return Err(Failure::Exists) };
        self.admit(folder, &name)?;
        self.attach(folder, name, node)
    }

    fn admit(&mut self, folder: NodeId, name: &str) -> Outcome {
        if self.nodes[folder].names == 0 {
            return Err(Failure::NotFound);
        }
        self.reserve(NAME_BYTES + name.len() as u64)
    }

    fn attach(&mut self, folder: NodeId, name: String, node: NodeId) -> Outcome {
        self.listing(folder)?.entries.insert(name, Some(node));
        self.nodes[node].names += 1;
        if let Kind::Folder(listing) = &mut self.nodes[node].kind {
            listing.parent = Some(folder);
        }
        Ok(())
    }

    fn detach(&mut self, folder: NodeId, name: &str, node: NodeId) -> Outcome {
        let is_hosts = self.is_in_place(folder, name, node);
        let listing = self.listing(folder)?;
        listing.entries.remove(name);
        match is_hosts {
            true => _ = listing.removed.insert(name.into()),
            false => self.room += NAME_BYTES + name.len() as u64,
        }
        self.nodes[node].names -= 1;
        if let Node { kind: Kind::Folder(listing), names: 0, .. } = &mut self.nodes[node] {
            listing.parent = None;
        }
        self.free_if_unused(node);
        Ok(())
    }

    /// Whether the host gave the node this name, and it has had it ever since.
    pub(super) fn is_in_place(&self, folder: NodeId, name: &str, node: NodeId) -> bool {
        let is_removed = matches!(&self.nodes[folder].kind, Kind::Folder(listing) if listing.removed.contains(name));
        self.nodes[node].inode == super::hash(self.nodes[folder].inode, name) && !is_removed
    }

    /// Removes an empty folder if `folder` is set, and else anything but a folder.
    pub fn remove(&mut self, at: Found, folder: bool) -> Outcome {
        let node = at.existing()?;
        self.require_removable(node, folder)?;
        let (parent, name) = at.place.ok_or(Failure::Invalid)?;
        self.detach(parent, &name, node)
    }

    fn require_removable(&mut self, node: NodeId, as_folder: bool) -> Outcome {
        match (self.is_folder(node), as_folder) {
            (true, false) => Err(Failure::IsFolder),
            (false, true) => Err(Failure::NotFolder),
            (true, true) if !self.listing(node)?.entries.is_empty() => Err(Failure::NotEmpty),
            _ => Ok(()),
        }
    }

    pub fn rename(&mut self, from: Found, to: Found) -> Outcome {
        let node = from.existing()?;
        let ((old_folder, old_name), (folder, name)) =
            from.place.zip(to.place).ok_or(Failure::Busy)?;
        if to.node == Some(node) {
            return Ok(());
        }
        if to.wants_folder && !self.is_folder(node) {
            return Err(Failure::NotFolder);
        }
        let mut around = Some(folder).filter(|_| self.is_folder(node));
        while let Some(inner) = around {
            if inner == node {
                return Err(Failure::Invalid);
            }
            around = self.listing(inner)?.parent;
        }
        to.node.map_or(Ok(()), |old| self.require_removable(old, self.is_folder(node)))?;
        self.admit(folder, &name)?;
        to.node.map_or(Ok(()), |old| self.detach(folder, &name, old))?;
        self.attach(folder, name, node)?;
        self.detach(old_folder, &old_name, node)
    }
}
