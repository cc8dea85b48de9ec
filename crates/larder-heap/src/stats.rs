//! The heap's figures.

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
    /// The part of `committed` that is free for reuse: whole free spans, and `thread_cached`.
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
    /// The part of `committed` in free slices.
    pub(crate) free: usize,
    pub(crate) huge: usize,
    pub(crate) reserved: usize,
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
            huge: 0,
            reserved: 0,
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
        match self.available() {
            Some(available) if bytes > available => Err(HeapErrorKind::LimitReached),
            _ => Ok(()),
        }
    }

    pub(crate) fn add_committed(&mut self, bytes: usize) {
        self.committed += bytes;
        self.peak_committed = self.peak_committed.max(self.committed);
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
            committed: self.committed,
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
