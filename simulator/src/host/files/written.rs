//! How the files at the end of a run differ from those that it was granted.

use super::{Files, Kind, NodeId};
use crate::host::errno::Outcome;
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// A name that the program changed, or a folder that leads to such names.
#[derive(Clone, Debug, PartialEq)]
pub struct Written {
    /// The index of its folder in the same list, which is lower than its own. A root has none.
    pub parent: Option<usize>,
    /// For a root, the whole path.
    pub name: String,
    pub change: Change,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Folder,
    /// The names of one file share its bytes.
    File(Arc<[u8]>),
    Link(String),
    Removed,
}

impl Files<'_> {
    /// In the order of the roots, and then of the names. It leaves the files empty.
    pub fn take_written(&mut self) -> Outcome<Vec<Written>> {
        // Each with whether it is a change in itself.
        let mut all = Vec::<(Written, bool)>::new();
        let mut taken = FxHashMap::<NodeId, Arc<[u8]>>::default();
        let roots = self.roots.iter().rev().map(|(path, root)| (None, path.clone(), *root, false));
        let mut pending: Vec<_> = roots.collect();
        while let Some((parent, name, node, is_moved)) = pending.pop() {
            let change = match &self.nodes[node].kind {
                Kind::Folder(_) => Change::Folder,
                Kind::Link(target) if is_moved => Change::Link(target.clone()),
                Kind::Granted { .. } | Kind::Link(_) if !is_moved => continue,
                Kind::Null => continue,
                _ if taken.contains_key(&node) => Change::File(taken[&node].clone()),
                _ => {
                    let bytes = self.take_bytes(node)?;
                    Change::File(taken.entry(node).or_insert(bytes).clone())
                }
            };
            let (index, is_folder) = (Some(all.len()), change == Change::Folder);
            all.push((Written { parent, name, change }, is_moved || !is_folder));
            if is_moved && is_folder {
                // All that lies in a folder has moved with it.
                self.names_in(node)?
                    .iter()
                    .try_for_each(|name| self.child(node, name).map(drop))?;
            }
            let Kind::Folder(listing) = &self.nodes[node].kind else { continue };
            let gone = listing
                .removed
                .iter()
                .filter(|name| !is_moved && !listing.entries.contains_key(*name));
            all.extend(gone.map(|name| {
                (Written { parent: index, name: name.clone(), change: Change::Removed }, true)
            }));
            let known =
                listing.entries.iter().rev().filter_map(|(name, child)| Some((name, (*child)?)));
            pending.extend(known.map(|(name, child)| {
                (index, name.clone(), child, is_moved || !self.is_in_place(node, name, child))
            }));
        }
        Ok(without_idle_folders(all))
    }

    fn take_bytes(&mut self, node: NodeId) -> Outcome<Arc<[u8]>> {
        if let Kind::Own(bytes) = &mut self.nodes[node].kind {
            return Ok(std::mem::take(bytes).into());
        }
        let mut bytes = vec![0; self.status(node).bytes as usize];
        self.retain(node)?;
        let read = self.read(node, 0, &mut bytes);
        self.release(node);
        read.map(|_| bytes.into())
    }
}

fn without_idle_folders(mut all: Vec<(Written, bool)>) -> Vec<Written> {
    for index in (0..all.len()).rev() {
        if let (Written { parent: Some(parent), .. }, true) = all[index] {
            all[parent].1 = true;
        }
    }
    let (mut kept, mut new_index) = (Vec::new(), Vec::new());
    for (written, is_needed) in all {
        new_index.push(kept.len());
        let parent = written.parent.map(|parent| new_index[parent]);
        kept.extend(is_needed.then_some(Written { parent, ..written }));
    }
    kept
}
