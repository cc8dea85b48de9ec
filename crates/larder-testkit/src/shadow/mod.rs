//! The model that judges every allocator: no overlap, the right alignment, contents kept.

mod fault;
mod pattern;

use std::collections::BTreeMap;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard};

pub use fault::Fault;
use pattern::Pattern;

/// A record of what an allocator has handed out, which any number of threads may share.
///
/// For memory, [`admit`](Self::admit) each new block and [`retire`](Self::retire) it *before* it is
/// freed or reallocated. For bare offsets use [`claim`](Self::claim) and
/// [`release`](Self::release). A block of size zero overlaps nothing and is not recorded.
#[derive(Debug)]
pub struct Shadow {
    bounds: Range<u64>,
    /// The end of each live block, by its start.
    live: Mutex<BTreeMap<u64, u64>>,
    admitted: AtomicUsize,
}

/// A live block of memory, filled with a pattern of its own.
#[derive(Debug)]
pub struct Block {
    start: NonNull<u8>,
    pattern: Pattern,
}

// SAFETY: `Shadow::admit` requires that the block's memory is this value's alone, on any thread.
unsafe impl Send for Block {}

/// What a block held when it was retired, to judge a reallocation by.
#[derive(Clone, Copy, Debug)]
pub struct Retired(Pattern);

impl Shadow {
    /// A model that accepts blocks anywhere.
    pub fn new() -> Self {
        Self::within(0..u64::MAX)
    }

    /// A model that accepts only blocks inside `bounds`.
    pub fn within(bounds: Range<u64>) -> Self {
        Self {
            bounds,
            live: Mutex::default(),
            admitted: AtomicUsize::new(0),
        }
    }

    /// Records a range, if it is aligned, in bounds and free.
    pub fn claim(&self, start: u64, size: u64, align: u64) -> Result<(), Fault> {
        if !start.is_multiple_of(align) {
            return Err(Fault::Misaligned { start, align });
        }
        let end = start
            .checked_add(size)
            .filter(|&end| start >= self.bounds.start && end <= self.bounds.end)
            .ok_or(Fault::OutOfBounds { start, size })?;
        if size == 0 {
            return Ok(());
        }
        let mut live = self.lock();
        if let Some((&other_start, &other_end)) = live.range(..end).next_back()
            && other_end > start
        {
            return Err(Fault::Overlap {
                new: start..end,
                live: other_start..other_end,
            });
        }
        live.insert(start, end);
        Ok(())
    }

    /// Forgets a range, which must be exactly one that was claimed.
    pub fn release(&self, start: u64, size: u64) -> Result<(), Fault> {
        if size == 0 {
            return Ok(());
        }
        let mut live = self.lock();
        if live.get(&start).map(|end| end - start) != Some(size) {
            return Err(Fault::NotLive { start, size });
        }
        live.remove(&start);
        Ok(())
    }

    /// The live ranges, in order.
    pub fn live(&self) -> Vec<Range<u64>> {
        let live = self.lock();
        live.iter().map(|(&start, &end)| start..end).collect()
    }

    /// Records a new block and fills it.
    ///
    /// # Safety
    /// Unless it overlaps a live block or breaks the bounds, which is reported before any access,
    /// `start` must be valid for `size` bytes on any thread until the [`Block`] is given up.
    /// Nothing else may use those bytes during a call of the model.
    pub unsafe fn admit(
        &self,
        start: NonNull<u8>,
        size: usize,
        align: usize,
    ) -> Result<Block, Fault> {
        // SAFETY: the caller's contract.
        unsafe { self.admit_if(start, size, align, || Ok(())) }
    }

    /// Like [`admit`](Self::admit), for a block that must hold only zeros.
    ///
    /// # Safety
    /// As for [`admit`](Self::admit).
    pub unsafe fn admit_zeroed(
        &self,
        start: NonNull<u8>,
        size: usize,
        align: usize,
    ) -> Result<Block, Fault> {
        // SAFETY: the caller's contract.
        unsafe { self.admit_if(start, size, align, || pattern::verify_zero(start, size)) }
    }

    /// Like [`admit`](Self::admit), for a block that must begin with what `old` held.
    ///
    /// # Safety
    /// As for [`admit`](Self::admit).
    pub unsafe fn admit_resized(
        &self,
        old: Retired,
        start: NonNull<u8>,
        size: usize,
        align: usize,
    ) -> Result<Block, Fault> {
        // SAFETY: the caller's contract.
        unsafe { self.admit_if(start, size, align, || old.0.verify(start, size)) }
    }

    /// Verifies a block's contents and forgets it.
    pub fn retire(&self, block: Block) -> Result<Retired, Fault> {
        block.verify()?;
        self.release(address(block.start), block.size() as u64)?;
        Ok(Retired(block.pattern))
    }

    /// # Safety
    /// As for [`admit`](Self::admit).
    unsafe fn admit_if(
        &self,
        start: NonNull<u8>,
        size: usize,
        align: usize,
        verify_contents: impl FnOnce() -> Result<(), Fault>,
    ) -> Result<Block, Fault> {
        self.claim(address(start), size as u64, align as u64)?;
        verify_contents()?;
        let pattern = Pattern::new(self.admitted.fetch_add(1, Ordering::Relaxed), size);
        // SAFETY: the claim held, so the caller vouches for `size` bytes.
        unsafe { pattern.write(start) };
        Ok(Block { start, pattern })
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<u64, u64>> {
        self.live.lock().expect("nothing panics under this lock")
    }
}

impl Default for Shadow {
    fn default() -> Self {
        Self::new()
    }
}

impl Block {
    /// The block's first byte.
    pub fn start(&self) -> NonNull<u8> {
        self.start
    }

    /// The size it was admitted with.
    pub fn size(&self) -> usize {
        self.pattern.size()
    }

    /// Verifies the contents: every byte up to 128 KiB; of a larger block, both ends and samples.
    pub fn verify(&self) -> Result<(), Fault> {
        // SAFETY: `Shadow::admit` requires that the memory stays valid while `self` is in use.
        unsafe { self.pattern.verify(self.start, self.size()) }
    }
}

fn address(start: NonNull<u8>) -> u64 {
    start.addr().get() as u64
}
