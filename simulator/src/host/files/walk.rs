//! Follows a path one name at a time, as a kernel does, so that `..` after a link leads to the
//! parent of its target, and nothing leads out of a root.

use super::{Files, NodeId};
use crate::host::errno::{Failure, Outcome};

/// Linux's limits.
const MAX_LINKS: usize = 40;
const MAX_NAME_BYTES: usize = 255;
pub const MAX_PATH_BYTES: usize = 4095;

/// The end of a path.
pub struct Found {
    /// The folder and the name in it, unless the path ends in `.` or `..`.
    pub place: Option<(NodeId, String)>,
    /// `None` if the folder has no such name.
    pub node: Option<NodeId>,
    /// Whether the path ends in a slash.
    pub wants_folder: bool,
}

impl Found {
    pub fn existing(&self) -> Outcome<NodeId> {
        self.node.ok_or(Failure::NotFound)
    }
}

impl Files<'_> {
    /// A link at the end of the path is followed only on request.
    pub fn find(&mut self, mut folder: NodeId, path: &str, follow: bool) -> Outcome<Found> {
        let (mut pending, mut wants_folder) = (Vec::new(), path.ends_with('/'));
        push_names(&mut pending, path)?;
        let mut links = 0;
        while let Some(name) = pending.pop() {
            let parent = self.listing(folder)?.parent;
            match &*name {
                "." => continue,
                ".." => {
                    folder = parent.ok_or(Failure::NotGranted)?;
                    continue;
                }
                _ => {}
            }
            let (node, is_last) = (self.child(folder, &name)?, pending.is_empty());
            match node.and_then(|node| self.link_target(node)) {
                Some(_) if links == MAX_LINKS => return Err(Failure::Loop),
                Some(target) if !is_last || follow || wants_folder => {
                    links += 1;
                    wants_folder |= is_last && target.ends_with('/');
                    push_names(&mut pending, target)?;
                }
                _ if !is_last => folder = node.ok_or(Failure::NotFound)?,
                _ if wants_folder && node.is_some_and(|node| !self.is_folder(node)) => {
                    return Err(Failure::NotFolder);
                }
                _ => return Ok(Found { place: Some((folder, name)), node, wants_folder }),
            }
        }
        Ok(Found { place: None, node: Some(folder), wants_folder })
    }
}

/// The first name ends up last.
fn push_names(pending: &mut Vec<String>, path: &str) -> Outcome {
    let names = path.rsplit('/').filter(|name| !name.is_empty());
    match path {
        "" => return Err(Failure::NotFound),
        _ if path.starts_with('/') => return Err(Failure::NotGranted),
        _ if path.contains('\0') => return Err(Failure::Invalid),
        _ if path.len() > MAX_PATH_BYTES
            || names.clone().any(|name| name.len() > MAX_NAME_BYTES) =>
        {
            return Err(Failure::NameTooLong);
        }
        _ => pending.extend(names.map(String::from)),
    }
    Ok(())
}
