//! Block contents that differ from block to block and from byte to byte.
//!
//! They are slices of one table, so writing and verifying are `memcpy` and `memcmp`, which are
//! fast in a debug build too.

use std::ops::Range;
use std::ptr::NonNull;
use std::slice;
use std::sync::LazyLock;

use super::{Fault, address};
use crate::Rng;

/// A prime, so that contents shifted by whole pages do not match.
const PERIOD: usize = 65_521;
/// This much of each end of a block is always written.
const END: usize = 64 << 10;
const SAMPLES: usize = 16;
const SAMPLE_SIZE: usize = 256;

/// Holds no zero, so that a discarded page always shows.
static TABLE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let mut rng = Rng::new(0);
    (0..PERIOD + END)
        .map(|_| rng.within(1..=255) as u8)
        .collect()
});

#[derive(Clone, Copy, Debug)]
pub(super) struct Pattern {
    phase: usize,
    size: usize,
}

impl Pattern {
    pub(super) fn new(serial: usize, size: usize) -> Self {
        let phase = Rng::new(serial as u64).below(PERIOD);
        Self { phase, size }
    }

    pub(super) fn size(self) -> usize {
        self.size
    }

    /// # Safety
    /// `start` must be writable for the pattern's size.
    pub(super) unsafe fn write(self, start: NonNull<u8>) {
        for window in self.windows() {
            let bytes = self.bytes(&window);
            // SAFETY: every window lies within the pattern's size.
            unsafe {
                let target = start.add(window.start).as_ptr();
                target.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            }
        }
    }

    /// Compares as much of the pattern as lies in the first `limit` bytes.
    ///
    /// # Safety
    /// `start` must be readable for `limit` bytes.
    pub(super) unsafe fn verify(self, start: NonNull<u8>, limit: usize) -> Result<(), Fault> {
        for window in self.windows().filter(|window| window.start < limit) {
            let window = window.start..window.end.min(limit);
            // SAFETY: the window ends within `limit`.
            if let Some(offset) = unsafe { difference(start, window.start, self.bytes(&window)) } {
                let start = address(start);
                return Err(Fault::Corrupted { start, offset });
            }
        }
        Ok(())
    }

    /// The parts that are written. Each is at most `END` long.
    fn windows(self) -> impl Iterator<Item = Range<usize>> {
        let head_end = self.size.min(END);
        let tail_start = self.size.saturating_sub(END).max(head_end);
        let stride = (tail_start - head_end) / SAMPLES;
        let samples = (0..SAMPLES.min(stride)).map(move |index| {
            let start = head_end + index * stride;
            start..start + stride.min(SAMPLE_SIZE)
        });
        let (head, tail) = (0..head_end, tail_start..self.size);
        std::iter::once(head).chain(samples).chain(Some(tail))
    }

    fn bytes(self, window: &Range<usize>) -> &'static [u8] {
        &TABLE[(self.phase + window.start) % PERIOD..][..window.len()]
    }
}

/// # Safety
/// `start` must be readable for `size` bytes.
pub(super) unsafe fn verify_zero(start: NonNull<u8>, size: usize) -> Result<(), Fault> {
    static ZEROS: [u8; 4096] = [0; 4096];
    for offset in (0..size).step_by(ZEROS.len()) {
        let zeros = &ZEROS[..ZEROS.len().min(size - offset)];
        // SAFETY: `offset + zeros.len()` is at most `size`.
        if let Some(offset) = unsafe { difference(start, offset, zeros) } {
            let start = address(start);
            return Err(Fault::NotZero { start, offset });
        }
    }
    Ok(())
}

/// The offset from `start` of the first byte that differs from `expected`, laid at `offset`.
///
/// # Safety
/// `start` must be readable for `offset + expected.len()` bytes.
unsafe fn difference(start: NonNull<u8>, offset: usize, expected: &[u8]) -> Option<usize> {
    // SAFETY: the caller's contract.
    let found = unsafe { slice::from_raw_parts(start.add(offset).as_ptr(), expected.len()) };
    if found == expected {
        return None;
    }
    let equal = found.iter().zip(expected).take_while(|(a, b)| a == b);
    Some(offset + equal.count())
}
