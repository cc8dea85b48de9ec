//! The host's access to mapped memory. No slice of it is ever lent, since a handle can be copied.

use std::ptr::{self, NonNull};

use ash::vk;

use super::DeviceAllocator;
use crate::{Allocation, Error};

impl DeviceAllocator {
    /// Copies bytes to an offset in a mapped allocation, and flushes them. It is refused while a move
    /// of the allocation is planned or its copy is not retired, either of which could lose them.
    pub fn write(&self, allocation: Allocation, offset: u64, bytes: &[u8]) -> Result<(), Error> {
        let claim = self.claim(allocation, offset, bytes.len() as u64, Access::Write)?;
        // SAFETY: the claim has that many mapped bytes to itself.
        unsafe { ptr::copy(bytes.as_ptr(), claim.start.as_ptr(), bytes.len()) };
        claim.flush()
    }

    /// Invalidates bytes at an offset in a mapped allocation, and copies them out. Bytes that were
    /// never written have any value. It is refused while a move's copy is not retired.
    pub fn read(&self, allocation: Allocation, offset: u64, bytes: &mut [u8]) -> Result<(), Error> {
        let claim = self.claim(allocation, offset, bytes.len() as u64, Access::Read)?;
        claim.invalidate()?;
        // SAFETY: the claim has that many mapped bytes to itself.
        unsafe { ptr::copy(claim.start.as_ptr(), bytes.as_mut_ptr(), bytes.len()) };
        Ok(())
    }

    /// Lets the GPU see what the host wrote through [`Placement::mapped`](crate::Placement::mapped).
    /// Coherent memory needs no call to the driver, and gets none.
    pub fn flush(&self, allocation: Allocation, offset: u64, len: u64) -> Result<(), Error> {
        self.claim(allocation, offset, len, Access::Write)?.flush()
    }

    /// Lets the host see, through [`Placement::mapped`](crate::Placement::mapped), what the GPU wrote.
    /// Coherent memory needs no call to the driver, and gets none.
    pub fn invalidate(&self, allocation: Allocation, offset: u64, len: u64) -> Result<(), Error> {
        self.claim(allocation, offset, len, Access::Read)?
            .invalidate()
    }

    fn claim(
        &self,
        allocation: Allocation,
        offset: u64,
        len: u64,
        access: Access,
    ) -> Result<Claim<'_>, Error> {
        let mut state = self.lock_for(allocation);
        let pool = state.pools.of(allocation)?;
        let to_chunk_end = pool.pointer(allocation.range).map_err(Error::of_range)?;
        let size = *pool.data(allocation.range).map_err(Error::of_range)?;
        if offset > size || len > size - offset {
            return Err(Error::OutOfBounds { offset, len, size });
        }
        let at = to_chunk_end.skip(offset);
        let start = at.mapped.ok_or(Error::NotMapped)?;
        let would_be_lost = access == Access::Write && state.is_moving(allocation);
        if would_be_lost || state.arrival_of(allocation).is_some() {
            return Err(Error::MovesPending);
        }
        let atom = self.driver.atom_of(at.memory_type).filter(|_| len > 0);
        let atoms = atom.map(|atom| {
            let first = at.offset - at.offset % atom;
            // Only at the end of its memory object may a range stop short of a whole atom.
            let end = (at.offset + len)
                .next_multiple_of(atom)
                .min(at.offset + at.size);
            (vk::MappedMemoryRange::default().memory(at.memory))
                .offset(first)
                .size(end - first)
        });
        state.claimed.try_reserve(1).map_err(Error::no_memory)?;
        state.claimed.push(allocation);
        Ok(Claim {
            allocator: self,
            allocation,
            start,
            atoms,
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Access {
    Read,
    Write,
}

/// Keeps an allocation in place and from other threads, without holding the allocator's lock.
struct Claim<'a> {
    allocator: &'a DeviceAllocator,
    allocation: Allocation,
    start: NonNull<u8>,
    /// The atoms that cover the bytes, unless the memory is coherent or there are no bytes.
    atoms: Option<vk::MappedMemoryRange<'static>>,
}

impl Claim<'_> {
    fn flush(&self) -> Result<(), Error> {
        let Some(atoms) = self.atoms else {
            return Ok(());
        };
        // SAFETY: they are whole atoms of mapped memory, which the claim keeps alive.
        unsafe { (self.allocator.driver.device).flush_mapped_memory_ranges(&[atoms]) }
            .map_err(Error::driver("vkFlushMappedMemoryRanges"))
    }

    fn invalidate(&self) -> Result<(), Error> {
        let Some(atoms) = self.atoms else {
            return Ok(());
        };
        // SAFETY: as for a flush.
        unsafe { (self.allocator.driver.device).invalidate_mapped_memory_ranges(&[atoms]) }
            .map_err(Error::driver("vkInvalidateMappedMemoryRanges"))
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        let mut state = self.allocator.lock();
        state.claimed.retain(|&claimed| claimed != self.allocation);
        if state.waiting > 0 {
            self.allocator.claim_ended.notify_all();
        }
    }
}
