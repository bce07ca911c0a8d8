//! The program's memory.

use crate::Error;
use beltsim_machine::conasm::Module;
use beltsim_machine::module::{Body, PAGE_BYTES};
use beltsim_machine::ops::{Access, Bits, Trap, Width};
use std::ops::Range;

/// A program that starts with more is refused, and `memory.grow` fails past it.
pub const MAX_MEMORY_BYTES: u64 = 1 << 30;

pub struct Memory {
    /// The padding, the memory, and room to grow.
    buffer: Vec<u8>,
    len: u64,
    max_len: u64,
}

impl Memory {
    /// Before address 0, so that a load of any width can read a whole word.
    const PADDING: usize = 16;

    pub fn new(module: &Module) -> Result<Memory, Error> {
        let declared = &module.interface.memory;
        let bytes = u64::from(declared.pages) * PAGE_BYTES;
        if bytes > MAX_MEMORY_BYTES {
            return Err(Error::MemoryLimit { bytes });
        }
        let grows = module.bodies.values().any(|body| matches!(body, Body::MemoryGrow));
        let max_pages = if grows { declared.max_pages.unwrap_or(u32::MAX) } else { 0 };
        let max_len = u64::from(max_pages) * PAGE_BYTES;
        // These come from the system already zeroed, so they cost nothing until they are used.
        let buffer = bytemuck::allocation::try_zeroed_vec(Memory::PADDING + bytes as usize);
        let buffer = buffer.or(Err(Error::OutOfMemory))?;
        Ok(Memory { buffer, len: bytes, max_len: max_len.clamp(bytes, MAX_MEMORY_BYTES) })
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn max_len(&self) -> u64 {
        self.max_len
    }

    pub fn pages(&self) -> u32 {
        (self.len / PAGE_BYTES) as u32
    }

    pub fn can_grow(&self) -> bool {
        self.len < self.max_len
    }

    /// The former number of pages, or -1 past the limit. `None` if the host has no memory left.
    pub fn grow(&mut self, pages: u32) -> Option<u32> {
        let (former, len) = (self.pages(), self.len + u64::from(pages) * PAGE_BYTES);
        if len > self.max_len {
            return Some(u32::MAX);
        }
        self.buffer.try_reserve((len - self.len) as usize).ok()?;
        self.buffer.resize(Memory::PADDING + len as usize, 0);
        self.len = len;
        Some(former)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.buffer[Memory::PADDING..][..self.len as usize]
    }

    /// Address 0. It moves when the memory grows.
    pub fn base(&mut self) -> *mut u8 {
        self.buffer.as_mut_ptr().wrapping_add(Memory::PADDING)
    }

    fn holds(&self, address: u64, width: Width) -> bool {
        address + u64::from(width.bytes()) <= self.len
    }

    #[inline]
    pub fn slice(&mut self, address: u64, len: u64) -> Result<&mut [u8], Trap> {
        if address + len > self.len {
            return Err(Trap::BadAddress);
        }
        Ok(&mut self.buffer[Memory::PADDING + address as usize..][..len as usize])
    }

    #[inline]
    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Trap> {
        self.slice(address, bytes.len() as u64)?.copy_from_slice(bytes);
        Ok(())
    }

    #[inline]
    pub fn load(&self, address: u64, access: Access) -> Result<u64, Trap> {
        let bits = u64::from_le_bytes(
            self.buffer[self.word_ending(address, access.width)?].try_into().expect("a word"),
        );
        let unused = 64 - 8 * access.width.bytes();
        Ok(if access.signed {
            access.ty.truncate((bits as i64 >> unused) as u64)
        } else {
            bits >> unused
        })
    }

    /// The eight bytes that end where the access does. The padding keeps them in the buffer.
    #[inline]
    fn word_ending(&self, address: u64, width: Width) -> Result<Range<usize>, Trap> {
        let end = Memory::PADDING + (address + u64::from(width.bytes())) as usize;
        self.holds(address, width).then_some(end - 8..end).ok_or(Trap::BadAddress)
    }

    #[inline]
    pub fn store(&mut self, address: u64, width: Width, bits: Bits) -> Result<(), Trap> {
        match width {
            Width::One => self.write(address, &[bits as u8]),
            Width::Two => self.write(address, &(bits as u16).to_le_bytes()),
            Width::Four => self.write(address, &(bits as u32).to_le_bytes()),
            Width::Eight => self.write(address, &bits.to_le_bytes()),
        }
    }
}
