//! A pool, apart from whose memory it lies in.

use core::cell::Cell;
use core::ptr::NonNull;

use super::FreeError;
use super::bitmap::{self, Bitmap};
use crate::{CheckError, PoolStats};

/// No block has this address.
const NONE: usize = 0;

/// ```text
/// | block | block | ... | block | bitmap of the free ones |
/// ```
pub(crate) struct RawPool {
    start: NonNull<u8>,
    block_size: usize,
    count: usize,
    /// The inverse of the block size's odd factor, modulo the word size.
    inverse: usize,
    /// How often two divides the block size.
    twos: u32,
    /// The address of the block that was freed last, or [`NONE`]. It may still be in the processor's
    /// cache, and waits here so that neither its free nor its reuse has to touch the bitmap's levels.
    spare: Cell<usize>,
    free: Bitmap,
    /// How many blocks are not in the bitmap.
    taken: Cell<usize>,
    peak: Cell<usize>,
    failures: Cell<u64>,
}

/// The bytes that a pool takes, from a start that is aligned for its blocks and for a word.
pub(crate) const fn bytes_for(block_size: usize, count: usize) -> usize {
    let bitmap = bitmap::words_for(count) * size_of::<usize>();
    match (block_size.saturating_mul(count)).checked_next_multiple_of(size_of::<usize>()) {
        Some(blocks) => blocks.saturating_add(bitmap),
        None => usize::MAX,
    }
}

/// By Newton's method, each step of which doubles the bits that are right.
fn inverse_of(odd: usize) -> usize {
    let step = |x: usize, _| x.wrapping_mul(2usize.wrapping_sub(odd.wrapping_mul(x)));
    (0..5).fold(odd, step)
}

impl RawPool {
    /// # Safety
    ///
    /// Neither number is zero, `start` is aligned for a word, and the pool alone uses [`bytes_for`]
    /// them from there, for as long as it lives.
    pub(crate) unsafe fn new(start: NonNull<u8>, block_size: usize, count: usize) -> Self {
        let blocks = (block_size * count).next_multiple_of(size_of::<usize>());
        Self {
            start,
            block_size,
            count,
            inverse: inverse_of(block_size >> block_size.trailing_zeros()),
            twos: block_size.trailing_zeros(),
            spare: Cell::new(NONE),
            // SAFETY: passed on to the caller.
            free: unsafe { Bitmap::full(start.add(blocks).cast(), count) },
            taken: Cell::new(0),
            peak: Cell::new(0),
            failures: Cell::new(0),
        }
    }

    #[inline(always)]
    pub(crate) fn start(&self) -> NonNull<u8> {
        self.start
    }

    #[inline(always)]
    pub(crate) fn block_size(&self) -> usize {
        self.block_size
    }

    pub(crate) fn count(&self) -> usize {
        self.count
    }

    pub(crate) fn live(&self) -> usize {
        self.taken.get() - usize::from(self.spare.get() != NONE)
    }

    #[inline(always)]
    pub(crate) fn contains(&self, address: usize) -> bool {
        address.wrapping_sub(self.start.addr().get()) < self.block_size * self.count
    }

    #[inline(always)]
    pub(crate) fn allocate(&self) -> Option<NonNull<u8>> {
        let spare = self.start.as_ptr().with_addr(self.spare.replace(NONE));
        NonNull::new(spare).or_else(|| self.take_from_bitmap())
    }

    #[inline]
    fn take_from_bitmap(&self) -> Option<NonNull<u8>> {
        let Some(index) = self.free.take_first() else {
            self.count_failure();
            return None;
        };
        self.taken.update(|taken| taken + 1);
        self.peak.update(|peak| peak.max(self.taken.get()));
        // SAFETY: the index is below the count.
        Some(unsafe { self.start.add(index * self.block_size) })
    }

    #[cold]
    pub(crate) fn count_failure(&self) {
        self.failures.update(|failures| failures + 1);
    }

    /// Divides exactly. An address where no block starts gives an index past the last.
    #[inline(always)]
    fn index_of(&self, address: usize) -> usize {
        let offset = address.wrapping_sub(self.start.addr().get());
        offset.wrapping_mul(self.inverse).rotate_right(self.twos)
    }

    /// Succeeds if a live block starts at an address.
    #[inline(always)]
    pub(crate) fn find(&self, address: usize) -> Result<(), FreeError> {
        if self.is_live(address) {
            Ok(())
        } else {
            Err(self.explain(address))
        }
    }

    #[inline(always)]
    fn is_live(&self, address: usize) -> bool {
        address != self.spare.get() && self.is_taken(address)
    }

    /// Whether a block that is not in the bitmap starts at an address.
    #[inline(always)]
    fn is_taken(&self, address: usize) -> bool {
        let index = self.index_of(address);
        // SAFETY: the index is below the count.
        index < self.count && !unsafe { self.free.contains(index) }
    }

    #[cold]
    fn explain(&self, address: usize) -> FreeError {
        if !self.contains(address) {
            FreeError::Foreign
        } else if self.is_live(address - (address - self.start.addr().get()) % self.block_size) {
            FreeError::Interior
        } else {
            FreeError::AlreadyFree
        }
    }

    #[inline(always)]
    pub(crate) fn free(&self, address: usize) -> Result<(), FreeError> {
        self.find(address)?;
        let earlier = self.spare.replace(address);
        if earlier != NONE {
            // SAFETY: the spare is one of the blocks.
            unsafe { self.free.insert(self.index_of(earlier)) };
            self.taken.update(|taken| taken - 1);
        }
        Ok(())
    }

    /// Each block, and whether it is live.
    pub(crate) fn blocks(&self) -> impl Iterator<Item = (NonNull<u8>, bool)> {
        // SAFETY: the index is below the count.
        let start = |index| unsafe { self.start.add(index * self.block_size) };
        ((0..self.count).map(start)).map(|block| (block, self.is_live(block.addr().get())))
    }

    /// The first live block that ends after an address.
    pub(crate) fn live_block_from(&self, address: usize) -> Option<NonNull<u8>> {
        let mut index = address.saturating_sub(self.start.addr().get()) / self.block_size;
        loop {
            // SAFETY: the length is the bitmap's, and the index that it gives is below that.
            let block = unsafe {
                index = self.free.first_absent(index, self.count)?;
                self.start.add(index * self.block_size)
            };
            if block.addr().get() != self.spare.get() {
                return Some(block);
            }
            index += 1;
        }
    }

    pub(crate) fn stats(&self) -> PoolStats {
        let bytes = |blocks: usize| (blocks * self.block_size) as u64;
        PoolStats {
            capacity: bytes(self.count),
            used: bytes(self.live()),
            peak: bytes(self.peak.get()),
            largest_free: bytes(usize::from(self.live() < self.count)),
            failures: self.failures.get(),
            ..PoolStats::default()
        }
    }

    pub(crate) fn check(&self) -> Result<(), CheckError> {
        let free = self.free.count_if_consistent();
        CheckError::unless(free.is_some(), "a pool's bitmap agrees between its levels")?;
        let adds_up = free == self.count.checked_sub(self.taken.get());
        CheckError::unless(adds_up, "a pool's free and taken blocks add up")?;
        let spare = self.spare.get();
        let is_apart = spare == NONE || self.is_taken(spare);
        CheckError::unless(is_apart, "no pool block is free twice")
    }
}
