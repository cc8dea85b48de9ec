//! The figures and the map that every allocator gives of itself.

use core::ops::Range;

/// An allocator's figures, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
// It crosses between modules as a list of `u64`, so it only grows by those, at its end.
#[repr(C)]
pub struct PoolStats {
    /// How much it could hand out without growing.
    pub capacity: u64,
    /// How much it has handed out. If it is reset every frame, this is the last frame's peak.
    pub used: u64,
    /// The most that `used` has been.
    pub peak: u64,
    /// Its longest free run. If it is reset every frame, this is what `used` leaves.
    pub largest_free: u64,
    /// How many requests it has refused.
    pub failures: u64,
    /// How many requests it could serve only by growing, or by turning to another allocator.
    pub overflows: u64,
    /// How many of those were in the last frame, if it is reset every frame.
    pub frame_overflows: u64,
    /// A zone's estimate of the capacity that it needs. Zero for other allocators.
    pub enough: u64,
}

/// What a stretch of a pool's memory is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BlockState {
    /// It can be handed out.
    Free,
    /// It has been handed out.
    Used,
    /// It is in use, but may be taken back.
    Purgeable,
    /// It is in use, and may not move.
    Pinned,
}

impl BlockState {
    pub(crate) fn used_if(is_used: bool) -> Self {
        if is_used { Self::Used } else { Self::Free }
    }
}

/// An allocator that the tracker can show: its owner passes it to `larder::track::Pool::watch`.
pub trait Watch {
    /// Its figures now.
    fn stats(&self) -> PoolStats;

    /// Its memory, as rising ranges of offsets. Separate pieces of memory are laid end to end.
    fn blocks(&self) -> impl Iterator<Item = (Range<u64>, BlockState)>;
}

/// Lays runs of the given lengths end to end, and leaves out the empty ones.
pub(crate) fn end_to_end(
    runs: impl IntoIterator<Item = (usize, BlockState)>,
) -> impl Iterator<Item = (Range<u64>, BlockState)> {
    let runs = runs.into_iter().filter(|&(len, _)| len > 0);
    runs.scan(0, |end: &mut u64, (len, state)| {
        let start = *end;
        *end += len as u64;
        Some((start..*end, state))
    })
}
