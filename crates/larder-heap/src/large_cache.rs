//! One thread's freed large blocks, so that a thread which churns them takes no shared lock.
//!
//! The cache is off until its thread allocates and frees a large block every microsecond, or keeps
//! finding the lock taken. Any other thread gains little from it, and is better served by exact sizes
//! and by holes that merge at once. Any thread may turn a cache off and drain it.

use std::ptr::NonNull;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::segment::{SLICE, Span};
use super::spans::{bin_of, round_to_bin};
use super::try_lock::TryLock;

/// The most that one thread keeps in large blocks.
pub(crate) const LARGE_CACHE_LIMIT: usize = if usize::BITS >= 64 {
    128 << 20
} else {
    16 << 20
};

/// 15 MiB, the last length whose bin fits a word of flags.
const MAX_SLICES: usize = 960;
const BINS: usize = bin_of(MAX_SLICES) + 1;

/// A request may take a block from this many bins above its own.
const BORROW: usize = 2;

/// So many allocations and so many frees in one window turn the cache on. A miss counts as many
/// if it had to wait for the lock, or if the heap is large.
const TURN_ON: u32 = 8192;
const EAGER_WEIGHT: u32 = 64;
const WINDOW_MS: u64 = 8;

/// Fewer allocations than this in `TURN_OFF_MS` turn it off.
const TURN_OFF: u32 = 1024;
const TURN_OFF_MS: u64 = 400;

/// One allocation in this many goes past the cache, so that its thread still keeps house.
const TICK: u32 = 1024;

/// All zeros is an empty cache that is off.
pub(crate) struct LargeCache {
    lists: TryLock<Lists>,
    /// Written only under the lock.
    bytes: AtomicUsize,
}

struct Lists {
    is_on: bool,
    /// Counted from the time `since`.
    allocations: u32,
    frees: u32,
    eager_misses: u32,
    since: u64,
    filled: u64,
    /// The bin that last made room.
    victim: u32,
    heads: [Option<NonNull<u8>>; BINS],
}

// SAFETY: cached blocks belong to no thread.
unsafe impl Send for Lists {}

/// What a thread learns from its cache.
pub(crate) struct Lookup {
    pub(crate) span: Option<Span>,
    pub(crate) keeps_house: bool,
}

impl Lists {
    const EMPTY: Self = Self {
        is_on: false,
        allocations: 0,
        frees: 0,
        eager_misses: 0,
        since: 0,
        filled: 0,
        victim: 0,
        heads: [None; BINS],
    };

    /// # Safety
    ///
    /// The span is a large block that nobody else uses.
    #[inline(always)]
    unsafe fn next<'a>(span: Span) -> &'a mut Option<NonNull<u8>> {
        // SAFETY: passed on to the caller.
        unsafe { &mut span.segment().links(span.first_slice())[0].next }
    }

    #[inline(always)]
    fn pop(&mut self, bin: usize) -> Option<Span> {
        // SAFETY: the lists hold large blocks that are theirs alone.
        unsafe {
            let span = Span::at((*self.heads.get(bin)?)?);
            self.heads[bin] = Self::next(span).take();
            self.filled &= !(u64::from(self.heads[bin].is_none()) << bin);
            Some(span)
        }
    }

    /// Takes from each bin in turn, so that sizes which have fallen out of use leave too.
    fn evict(&mut self) -> Option<Span> {
        let ahead = self.filled.rotate_right(self.victim + 1).trailing_zeros();
        self.victim = (self.victim + 1 + ahead) % u64::BITS;
        self.pop(self.victim as usize)
    }

    fn restart(&mut self, now: u64) {
        (self.allocations, self.frees, self.eager_misses, self.since) = (0, 0, 0, now);
    }
}

impl LargeCache {
    #[inline(always)]
    pub(crate) fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    #[inline(always)]
    fn deduct(&self, span: Span) -> Span {
        (self.bytes).store(self.bytes() - span.slices().len() * SLICE, Relaxed);
        span
    }

    /// Looks for a block of at least `slices`, at a multiple of `align` bytes.
    #[inline(always)]
    pub(crate) fn take(&self, slices: usize, align: usize) -> Lookup {
        let found = self.lists.try_with(|lists| {
            lists.allocations = lists.allocations.wrapping_add(1);
            let first = bin_of(round_to_bin(slices));
            let near = lists.filled.checked_shr(first as u32)? & ((2 << BORROW) - 1);
            let bin = first + near.trailing_zeros() as usize;
            if (*lists.heads.get(bin)?)?.addr().get() & (align - 1) != 0 {
                return None;
            }
            Some((self.deduct(lists.pop(bin)?), lists.allocations % TICK == 0))
        });
        match found.flatten() {
            Some((span, keeps_house)) => Lookup {
                span: Some(span),
                keeps_house,
            },
            None => Lookup {
                span: None,
                keeps_house: true,
            },
        }
    }

    /// Turns the cache on if its thread is busy enough. If it is on, gives the length to allocate
    /// for a miss, so that the block will serve its whole bin.
    pub(crate) fn note_miss(&self, slices: usize, is_eager: bool, now: u64) -> Option<usize> {
        let is_on = self.lists.try_with(|lists| {
            if !lists.is_on {
                if now >= lists.since + WINDOW_MS {
                    lists.restart(now);
                }
                // A thread that only allocates, or only frees, has no use for a cache.
                let turns = lists.allocations.min(lists.frees);
                lists.eager_misses += u32::from(is_eager);
                lists.is_on =
                    turns.saturating_add(turns.min(lists.eager_misses) * EAGER_WEIGHT) >= TURN_ON;
            }
            lists.is_on
        })?;
        is_on.then(|| {
            if slices <= MAX_SLICES {
                round_to_bin(slices)
            } else {
                slices
            }
        })
    }

    /// Keeps a block if it can. What it returns is for the caller to give back.
    ///
    /// # Safety
    ///
    /// The caller gives up `span`, a large block.
    #[inline(always)]
    pub(crate) unsafe fn put(&self, span: Span) -> [Option<Span>; 2] {
        let slices = span.slices().len();
        let refused = self.lists.try_with(|lists| {
            lists.frees = lists.frees.wrapping_add(1);
            let bytes = self.bytes() + slices * SLICE;
            if !lists.is_on || slices > MAX_SLICES {
                return [Some(span), None];
            }
            if bytes > LARGE_CACHE_LIMIT {
                return [Some(span), lists.evict().map(|span| self.deduct(span))];
            }
            let bin = bin_of(slices);
            // SAFETY: passed on to the caller.
            *unsafe { Lists::next(span) } = lists.heads[bin].replace(span.start());
            lists.filled |= 1 << bin;
            self.bytes.store(bytes, Relaxed);
            [None, None]
        });
        refused.unwrap_or([Some(span), None])
    }

    /// Turns the cache off if its thread has slowed down, or if `insist`. Says whether it is off,
    /// unless somebody is using it at this moment.
    pub(crate) fn turn_off_if_quiet(&self, now: u64, insist: bool) -> Option<bool> {
        self.lists.try_with(|lists| {
            if insist || (lists.is_on && now >= lists.since + TURN_OFF_MS) {
                lists.is_on &= !insist && lists.allocations >= TURN_OFF;
                lists.restart(now);
            }
            !lists.is_on
        })
    }

    /// Takes any block out of a cache that is off.
    pub(crate) fn drain_one(&self) -> Option<Span> {
        let drain = |lists: &mut Lists| Some(self.deduct((!lists.is_on).then(|| lists.evict())??));
        self.lists.try_with(drain)?
    }

    /// Drops the blocks of a cache that a thread was changing when it vanished in a `fork`.
    ///
    /// # Safety
    ///
    /// The calling thread is the only one in the process, and is not inside this cache.
    pub(crate) unsafe fn recover_after_fork(&self) {
        if self.lists.try_with(|_| ()).is_none() {
            // SAFETY: the holder is gone.
            unsafe { self.lists.release() };
            self.lists.try_with(|lists| *lists = Lists::EMPTY);
            self.bytes.store(0, Relaxed);
        }
    }
}
