//! The bytes of files. A granted file is read where it lies, and copied at its first change.

use super::{Files, Kind, Node, NodeId};
use crate::host::errno::{Failure, Outcome};
use crate::host::fill;
use std::io::SeekFrom;

impl Files<'_> {
    /// For a new descriptor.
    pub fn retain(&mut self, node: NodeId) -> Outcome {
        let Node { kind, source, descriptors, .. } = &mut self.nodes[node];
        if let (Kind::Granted { open: open @ None, .. }, Some(source)) = (kind, source) {
            *open = Some(source.folder.open(&source.path)?);
        }
        *descriptors += 1;
        Ok(())
    }

    pub fn release(&mut self, node: NodeId) {
        let Node { kind, descriptors, .. } = &mut self.nodes[node];
        *descriptors -= 1;
        if let (Kind::Granted { open, .. }, 0) = (kind, *descriptors) {
            *open = None;
        }
        self.free_if_unused(node);
    }

    /// The node must have been retained.
    pub fn read(&mut self, node: NodeId, at: u64, buffer: &mut [u8]) -> Outcome<usize> {
        match &mut self.nodes[node].kind {
            Kind::Granted { open: Some(file), .. } => {
                file.seek(SeekFrom::Start(at))?;
                Ok(fill(file, buffer)?)
            }
            Kind::Own(bytes) => {
                Ok(fill(&mut bytes.get(at as usize..).unwrap_or_default(), buffer)?)
            }
            Kind::Folder(_) => Err(Failure::IsFolder),
            _ => Ok(0),
        }
    }

    pub fn write(&mut self, node: NodeId, at: u64, new: &[u8]) -> Outcome {
        if new.is_empty() {
            return Ok(());
        }
        self.resize(node, at.saturating_add(new.len() as u64).max(self.status(node).bytes))?;
        if let Kind::Own(bytes) = &mut self.nodes[node].kind {
            bytes[at as usize..][..new.len()].copy_from_slice(new);
        }
        Ok(())
    }

    /// Makes the file the program's own, with this length.
    pub fn resize(&mut self, node: NodeId, length: u64) -> Outcome {
        let held = match &self.nodes[node].kind {
            Kind::Own(bytes) => bytes.len() as u64,
            Kind::Granted { .. } => 0,
            _ => return Ok(()),
        };
        self.reserve(length.saturating_sub(held))?;
        self.room += held.saturating_sub(length);
        if let Kind::Granted { bytes, .. } = self.nodes[node].kind {
            let mut copy = vec![0; bytes.min(length) as usize];
            self.read(node, 0, &mut copy).inspect_err(|_| self.room += length)?;
            self.nodes[node].kind = Kind::Own(copy);
        }
        if let Kind::Own(bytes) = &mut self.nodes[node].kind {
            let more = (length as usize).saturating_sub(bytes.len());
            bytes.try_reserve(more).map_err(|error| Failure::of_stream(error.into()))?;
            bytes.resize(length as usize, 0);
            bytes.shrink_to(2 * length as usize);
        }
        Ok(())
    }
}
