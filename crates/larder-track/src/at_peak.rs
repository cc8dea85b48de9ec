//! The overall peak, and what each counter held when it was reached.
//!
//! A new peak copies nothing: it only changes a *serial* number. The next time that a thread is about
//! to change a counter, it sees that, and first [saves](Saved) what the counter holds. A counter that
//! has not been saved still holds what it did at the peak.
//!
//! So the serial must change while the measured bytes are still live, even if the thread that measures
//! is descheduled. It therefore opens a *round* first, and a thread that frees during a round ends it
//! with a measurement of its own. No thread ever waits. A block that is being freed as a peak is
//! reached counts as live, for its site and its category alike.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU64, fence};

/// Blocks and bytes. They wrap below zero in a thread that frees what others allocate.
pub(crate) type Held = [u64; 2];

/// The state has this bit, then the round's number, and then the highest measurement.
const MEASURING: u64 = 1;
const SERIAL_SHIFT: u32 = 16;
/// Only the free of a block of this size pays for a fence. A smaller one may be left out of the rows
/// of a peak that another thread reaches within nanoseconds.
const FENCED_BYTES: usize = 4096;

/// Every counted call reads it, so it has a cache line to itself.
#[repr(align(128))]
pub(crate) struct Rounds(AtomicU64);

pub(crate) static ROUNDS: Rounds = Rounds(AtomicU64::new(0));

impl Rounds {
    /// The highest measurement, which serves as the serial. It fits in 48 bits.
    #[inline(always)]
    pub(crate) fn serial(&self) -> u64 {
        self.0.load(Acquire) >> SERIAL_SHIFT
    }

    /// Measures after the caller has counted a rise, and returns the highest measurement.
    #[inline(never)]
    pub(crate) fn after_rise(&self, measure: impl Fn() -> u64) -> u64 {
        // Whoever ends a round that was open already may have measured before the rise.
        for _ in 0..2 {
            let before = self.0.fetch_or(MEASURING, AcqRel);
            fence(SeqCst);
            if self.end(before | MEASURING, &measure) || before & MEASURING == 0 {
                break;
            }
        }
        self.serial()
    }

    /// The caller has counted a fall. Returns the serial of the last peak that may include it.
    #[inline(always)]
    pub(crate) fn after_fall(&self, bytes: usize, measure: impl Fn() -> u64) -> u64 {
        if bytes >= FENCED_BYTES {
            fence(SeqCst);
        }
        match self.0.load(Acquire) {
            state if state & MEASURING == 0 => state >> SERIAL_SHIFT,
            state => {
                self.end(state, &measure);
                self.serial()
            }
        }
    }

    /// Says whether it was the caller that ended the round.
    #[cold]
    fn end(&self, open: u64, measure: &impl Fn() -> u64) -> bool {
        let highest = (measure().min(u64::MAX >> SERIAL_SHIFT)).max(open >> SERIAL_SHIFT);
        // Adding one clears the bit, and carries into the round's number.
        let ended = highest << SERIAL_SHIFT | open.wrapping_add(1) & ((1 << SERIAL_SHIFT) - 1);
        (self.0.compare_exchange(open, ended, AcqRel, Acquire)).is_ok()
    }
}

/// What one thread's counter held at a peak. Only that thread writes it.
#[derive(Default)]
#[repr(C)]
pub(crate) struct Saved {
    serial: AtomicU64,
    held: [AtomicU64; 2],
}

impl Saved {
    /// It is called before the counter changes.
    #[inline(always)]
    pub(crate) fn keep(&self, serial: u64, held: impl FnOnce() -> Held) {
        if self.serial.load(Relaxed) < serial {
            (self.held.iter().zip(held())).for_each(|(word, it)| word.store(it, Relaxed));
            self.serial.store(serial, Release);
        }
    }

    /// What the counter held at that peak, given what it was just seen to hold.
    pub(crate) fn get(&self, serial: u64, seen: Held) -> Held {
        match self.serial.load(Acquire) >= serial {
            true => self.held.each_ref().map(|word| word.load(Relaxed)),
            false => seen,
        }
    }
}

/// The sum over threads, which is never negative.
pub(crate) fn sum(parts: impl Iterator<Item = Held>) -> Held {
    let add = |sum: Held, part: Held| [0, 1].map(|unit| sum[unit].wrapping_add(part[unit]));
    (parts.fold([0; 2], add)).map(|sum| (sum as i64).max(0) as u64)
}
