//! The heap's statistics.

use super::error::HeapErrorKind;

/// The heap's use of memory, in bytes. These figures are always kept, and need no tracking.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
// It crosses between modules, so it only grows at its end.
#[repr(C)]
pub struct HeapStats {
    /// Address space held now. Most of it costs no memory until it is committed.
    pub mapped: usize,
    /// The most that `mapped` has been.
    pub peak_mapped: usize,
    /// Memory held now, in use or cached, with the heap's own records. The limit applies to this.
    pub committed: usize,
    /// The most that `committed` has been.
    pub peak_committed: usize,
    /// The part of `committed` that is free for reuse: whole free spans, freed huge blocks, and
    /// `thread_cached`.
    pub cached: usize,
    /// Free blocks in live threads' caches.
    pub thread_cached: usize,
    /// The part of `committed` in huge allocations, each of which has its own mapping.
    pub huge: usize,
    /// The size of the reserve, used or not.
    pub reserved: usize,
    /// How many threads have a cache now.
    pub threads: usize,
    /// All address space ever mapped.
    pub total_mapped: u64,
    /// All address space ever unmapped.
    pub total_unmapped: u64,
    /// How many requests were refused.
    pub failures: u64,
}

/// The running totals behind [`HeapStats`], and the limit.
pub(crate) struct Ledger {
    pub(crate) limit: Option<usize>,
    pub(crate) committed: usize,
    /// The part of `committed` that is free: slices, and the mappings of freed huge blocks.
    pub(crate) free: usize,
    /// The part of `free` in the reserve.
    pub(crate) free_in_reserve: usize,
    /// The part of `committed` that has been allowed, and that a thread is now asking the system for.
    pub(crate) pending: usize,
    pub(crate) huge: usize,
    /// The size of the reserve, and how much of it is marked in the segments. The rest has been lent
    /// to huge blocks, or given up to stay under the limit.
    pub(crate) reserved: usize,
    pub(crate) kept: usize,
    mapped: usize,
    peak_mapped: usize,
    peak_committed: usize,
    total_mapped: u64,
}

impl Ledger {
    pub(crate) const fn new() -> Self {
        Self {
            limit: None,
            committed: 0,
            free: 0,
            free_in_reserve: 0,
            pending: 0,
            huge: 0,
            reserved: 0,
            kept: 0,
            mapped: 0,
            peak_mapped: 0,
            peak_committed: 0,
            total_mapped: 0,
        }
    }

    /// What the limit leaves, if there is one.
    pub(crate) fn available(&self) -> Option<usize> {
        self.limit.map(|limit| limit.saturating_sub(self.committed))
    }

    pub(crate) fn allow(&self, bytes: usize) -> Result<(), HeapErrorKind> {
        self.allow_after_freeing(bytes, 0)
    }

    pub(crate) fn allow_after_freeing(
        &self,
        bytes: usize,
        freed: usize,
    ) -> Result<(), HeapErrorKind> {
        let total = self.committed.saturating_add(bytes).saturating_sub(freed);
        match self.limit {
            Some(limit) if bytes > 0 && total > limit => Err(HeapErrorKind::LimitReached),
            _ => Ok(()),
        }
    }

    /// Free memory outside the reserve.
    pub(crate) fn idle(&self) -> usize {
        self.free - self.free_in_reserve
    }

    pub(crate) fn would_peak(&self, bytes: usize) -> bool {
        self.committed + bytes > self.peak_committed
    }

    pub(crate) fn in_use(&self) -> usize {
        self.committed - self.free
    }

    /// How much of the reserve is not marked in the segments. As much idle memory stands in for it.
    pub(crate) fn reserve_shortfall(&self) -> usize {
        self.reserved - self.kept
    }

    /// Counts memory before the system is asked for it, so that racing threads cannot pass the limit.
    pub(crate) fn add_pending(&mut self, bytes: usize) {
        self.committed += bytes;
        self.pending += bytes;
    }

    pub(crate) fn cancel_pending(&mut self, bytes: usize) {
        self.committed -= bytes;
        self.pending -= bytes;
    }

    pub(crate) fn confirm_pending(&mut self, bytes: usize) {
        self.pending -= bytes;
        self.peak_committed = self.peak_committed.max(self.committed - self.pending);
    }

    pub(crate) fn add_mapped(&mut self, bytes: usize) {
        self.mapped += bytes;
        self.total_mapped += bytes as u64;
        self.peak_mapped = self.peak_mapped.max(self.mapped);
    }

    pub(crate) fn remove_mapped(&mut self, bytes: usize) {
        self.mapped -= bytes;
    }

    pub(crate) fn stats(&self) -> HeapStats {
        HeapStats {
            mapped: self.mapped,
            peak_mapped: self.peak_mapped,
            committed: self.committed - self.pending,
            peak_committed: self.peak_committed,
            cached: self.free,
            huge: self.huge,
            reserved: self.reserved,
            total_mapped: self.total_mapped,
            total_unmapped: self.total_mapped - self.mapped as u64,
            ..HeapStats::default()
        }
    }
}
