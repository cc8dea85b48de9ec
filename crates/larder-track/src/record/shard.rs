//! One thread's statistics for one site. Only that thread writes them, and any may read them.
//!
//! A shard is one cache line. Most sites allocate one size of block and free it soon, on the same
//! thread, so whatever says otherwise goes into a list of extra counters, made as needed.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use super::peak::{Amounts, Totals};
use super::table::{List, Zeroed, chunks};
use super::{Record, Recorder};
use crate::counts::Counts;
use crate::usage;

/// Histograms count values by their bit length, and the last bucket takes all that are longer.
const SIZE_BUCKETS: u8 = 32;
const LIFETIME_BUCKETS: u8 = 20;

// The keys of the extra counters. Zero marks an unused one.
const REALLOCS: u8 = 1;
const LONGEST_CHAIN: u8 = 2;
const FREED_ELSEWHERE: u8 = 3;
const LIFETIME_MS: u8 = 4;
/// The threads after the first, since a shard passes from thread to thread with its heap.
const THREADS: u8 = 5;
/// These four hold values that are too large for their field. The smallest size is inverted.
const PEAK_BLOCKS: u8 = 6;
const MIN_SIZE: u8 = 7;
const MAX_SIZE: u8 = 8;
const PEAK_BYTES: u8 = 9;
/// The fields of [`Overlap`].
const SAMPLES: u8 = 10;
const CHANCES: u8 = 11;
const PAIRS: u8 = 12;
const MOST_SAMPLES: u8 = 13;
/// A frame's number in the upper half, and how many of its samples are live in the lower.
const YOUNG_SAMPLES: u8 = 14;
/// The bucket of the first size, and that of a lifetime within one frame, hold the remainder.
const SIZES: u8 = 15;
const LIFETIMES: u8 = SIZES + SIZE_BUCKETS;

/// A thread takes this many nodes at once, so that two threads never write one cache line.
const RUN: u32 = 4;
static EXTRAS: List<[Extras; RUN as usize], { chunks(1 << 21) }> = List::new();

#[repr(align(32))]
struct Extras {
    next: AtomicU32,
    keys: [AtomicU8; 3],
    values: [AtomicU64; 3],
}

// SAFETY: it holds only numbers.
unsafe impl Zeroed for Extras {}

impl Extras {
    #[inline(always)]
    fn at(link: &AtomicU32) -> Option<&'static Self> {
        let id = link.load(Acquire);
        Some(&EXTRAS.get(id / RUN)?[(id % RUN) as usize])
    }

    #[cold]
    fn add(link: &AtomicU32, recorder: &Recorder) -> Option<&'static Self> {
        let mut id = recorder.next_extras.load(Relaxed);
        if id.is_multiple_of(RUN) {
            id = EXTRAS.push()?.0 * RUN;
        }
        recorder.next_extras.store(id + 1, Relaxed);
        link.store(id, Release);
        Self::at(link)
    }
}

#[repr(C, align(64))]
pub(super) struct Shard {
    pub(super) totals: Totals,
    /// The peaks, from the time in which no other thread had used the site.
    peak_bytes: AtomicU32,
    peak_blocks: AtomicU32,
    min_size: AtomicU32,
    max_size: AtomicU32,
    extras: AtomicU32,
    /// Its id among the members of shared sites, once another thread uses the site.
    pub(super) member: AtomicU32,
    /// The serial of the last overall peak that it was saved for, in two parts.
    serial_low: AtomicU32,
    serial_high: AtomicU16,
    first_bucket: AtomicU8,
    first_thread: AtomicU8,
}

// SAFETY: it holds only numbers.
unsafe impl Zeroed for Shard {}

const _: () = assert!(size_of::<Shard>() == 64);

#[inline(always)]
fn bucket(value: u64, buckets: u8) -> u8 {
    ((u64::BITS - value.leading_zeros()) as u8).min(buckets - 1)
}

impl Shard {
    #[inline(always)]
    fn update(&self, recorder: &Recorder, key: u8, change: impl FnOnce(u64) -> u64) {
        match self.extra(recorder, key) {
            Some(value) => value.store(change(value.load(Relaxed)), Relaxed),
            None => usage::count_untracked(),
        }
    }

    #[inline(never)]
    fn extra(&self, recorder: &Recorder, key: u8) -> Option<&AtomicU64> {
        let mut link = &self.extras;
        loop {
            let node = Extras::at(link).or_else(|| Extras::add(link, recorder))?;
            let [a, b, c] = [0, 1, 2].map(|place| node.keys[place].load(Relaxed));
            // Which key matches is as random as the sizes, so that is found without a branch.
            let place = usize::from(b == key) + 2 * usize::from(c == key);
            if (a == key) | (place != 0) {
                return node.values.get(place);
            }
            if let Some(place) = [a, b, c].iter().position(|&key| key == 0) {
                node.keys[place].store(key, Relaxed);
                return Some(&node.values[place]);
            }
            link = &node.next;
        }
    }

    fn extras(&self) -> impl Iterator<Item = (u8, u64)> {
        let nodes = std::iter::successors(Extras::at(&self.extras), |node| Extras::at(&node.next));
        let counters = nodes.flat_map(|node| node.keys.iter().zip(&node.values));
        counters.map(|(key, value)| (key.load(Relaxed), value.load(Relaxed)))
    }

    #[inline(always)]
    fn raise(&self, recorder: &Recorder, field: &AtomicU32, key: u8, value: u64) {
        match u32::try_from(value) {
            Ok(value) => field.store(field.load(Relaxed).max(value), Relaxed),
            Err(_) => self.update(recorder, key, |old| old.max(value)),
        }
    }

    /// The totals change last, so that whoever sees them sees the rest.
    #[inline(always)]
    pub(super) fn count_allocation(&self, recorder: &Recorder, record: &Record) {
        let (size, weight) = (record.size as u64, record.weight());
        let (bucket, thread) = (bucket(size, SIZE_BUCKETS), record.thread % u64::BITS);
        if self.totals.allocated[0].load(Relaxed) == 0 {
            self.first_bucket.store(bucket, Relaxed);
            self.first_thread.store(thread as u8, Relaxed);
            self.min_size.store(u32::MAX, Relaxed);
        }
        match u32::try_from(size) {
            Ok(size) if size < u32::MAX => {
                (self.min_size).store(self.min_size.load(Relaxed).min(size), Relaxed);
            }
            _ => self.update(recorder, MIN_SIZE, |old| old.max(!size)),
        }
        self.raise(recorder, &self.max_size, MAX_SIZE, size);
        if bucket != self.first_bucket.load(Relaxed) {
            self.update(recorder, SIZES + bucket, |count| count + weight);
        }
        if thread as u8 != self.first_thread.load(Relaxed) {
            self.update(recorder, THREADS, |threads| threads | 1 << thread);
        }
        if record.chain > 0 {
            self.update(recorder, REALLOCS, |count| count + weight);
            self.update(recorder, LONGEST_CHAIN, |old| old.max(record.chain.into()));
        }
        if !record.is_exact() {
            self.count_sample(recorder, record);
        }
        let amounts = record.amounts();
        if self.member.load(Relaxed) == 0 {
            let [blocks, bytes] =
                [0, 1].map(|unit| (self.totals.live(unit) + amounts[unit]) as u64);
            self.raise(recorder, &self.peak_blocks, PEAK_BLOCKS, blocks);
            self.raise(recorder, &self.peak_bytes, PEAK_BYTES, bytes);
        }
        Totals::add(&self.totals.allocated, amounts);
    }

    #[cold]
    #[inline(never)]
    fn count_sample(&self, recorder: &Recorder, record: &Record) {
        let (frame, mut others) = (u64::from(record.period) << 32, 0);
        self.update(recorder, YOUNG_SAMPLES, |young| {
            others = u32::try_from(young ^ frame).map_or(0, u64::from);
            frame + others + 1
        });
        self.update(recorder, SAMPLES, |count| count + 1);
        self.update(recorder, CHANCES, |sum| sum + (1 << 20) / record.weight());
        if others > 0 {
            self.update(recorder, PAIRS, |count| count + others);
            self.update(recorder, MOST_SAMPLES, |most| most.max(others + 1));
        }
    }

    #[cold]
    #[inline(never)]
    fn count_end_of_sample(&self, recorder: &Recorder, record: &Record) {
        self.update(recorder, YOUNG_SAMPLES, |young| {
            young - u64::from((young >> 32) as u32 == record.period && young as u32 > 0)
        });
    }

    #[inline(always)]
    pub(super) fn count_free(&self, recorder: &Recorder, record: &Record, end: Moment) {
        let weight = record.weight();
        let frames = end.period.wrapping_sub(record.period);
        if frames != 0 {
            let key = LIFETIMES + bucket(frames.into(), LIFETIME_BUCKETS);
            self.update(recorder, key, |count| count + weight);
        }
        if end.thread != record.thread {
            self.update(recorder, FREED_ELSEWHERE, |count| count + weight);
        }
        if end.ms != record.born_ms {
            let ms = u64::from(end.ms.wrapping_sub(record.born_ms)) * weight;
            self.update(recorder, LIFETIME_MS, |sum| sum.saturating_add(ms));
        }
        if !record.is_exact() {
            self.count_end_of_sample(recorder, record);
        }
        Totals::add(&self.totals.freed, record.amounts());
    }

    pub(super) fn peak(&self) -> Amounts {
        [
            (&self.peak_blocks, PEAK_BLOCKS),
            (&self.peak_bytes, PEAK_BYTES),
        ]
        .map(|(field, key)| {
            let large = self.extras().find(|it| it.0 == key).map_or(0, |it| it.1);
            large.max(field.load(Relaxed).into()) as i64
        })
    }

    #[inline(always)]
    pub(super) fn has_seen_peak(&self, serial: u64) -> bool {
        self.serial_low.load(Relaxed) == serial as u32
            && self.serial_high.load(Relaxed) == (serial >> 32) as u16
    }

    pub(super) fn note_peak(&self, serial: u64) {
        self.serial_low.store(serial as u32, Relaxed);
        self.serial_high.store((serial >> 32) as u16, Relaxed);
    }

    /// How many of its frees came after the frame that allocated the block.
    #[cfg(feature = "capture")]
    pub(super) fn freed_later(&self) -> u64 {
        let buckets = self.extras().filter(|&(key, _)| key >= LIFETIMES);
        buckets.map(|(_, count)| count).sum()
    }

    /// Adds all but the counts and the peaks.
    pub(super) fn add_to(&self, stats: &mut SiteStats) {
        let allocations = self.totals.allocated[0].load(Acquire);
        let frees = self.totals.freed[0].load(Acquire);
        let (mut of_first_size, mut in_frame, mut on_thread) = (allocations, frees, frees);
        for (key, value) in self.extras() {
            match key {
                REALLOCS => stats.reallocs += value,
                LONGEST_CHAIN => stats.longest_chain = stats.longest_chain.max(value),
                FREED_ELSEWHERE => on_thread = on_thread.saturating_sub(value),
                LIFETIME_MS => stats.lifetime_ms = stats.lifetime_ms.saturating_add(value),
                THREADS => stats.threads |= value,
                MIN_SIZE => stats.min_size = stats.min_size.min(!value),
                MAX_SIZE => stats.max_size = stats.max_size.max(value),
                SAMPLES => {
                    stats.overlap.samples += value;
                    stats.overlap.most = stats.overlap.most.max(1);
                }
                CHANCES => stats.overlap.chances += value,
                PAIRS => stats.overlap.pairs += value,
                MOST_SAMPLES => stats.overlap.most = stats.overlap.most.max(value),
                SIZES..LIFETIMES => {
                    stats.sizes[usize::from(key - SIZES)] += value;
                    of_first_size = of_first_size.saturating_sub(value);
                }
                LIFETIMES.. => {
                    stats.lifetimes[usize::from(key - LIFETIMES)] += value;
                    in_frame = in_frame.saturating_sub(value);
                }
                _ => {}
            }
        }
        stats.lifetimes[0] += in_frame;
        stats.freed_on_thread += on_thread;
        if allocations > 0 {
            stats.sizes[usize::from(self.first_bucket.load(Relaxed))] += of_first_size;
            stats.threads |= 1 << self.first_thread.load(Relaxed);
            stats.max_size = stats.max_size.max(self.max_size.load(Relaxed).into());
            let min = self.min_size.load(Relaxed);
            if min < u32::MAX {
                stats.min_size = stats.min_size.min(min.into());
            }
        }
    }
}

/// When, and on which thread, a block is allocated or freed.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub(super) thread: u32,
    pub(super) period: u32,
    pub(super) ms: u32,
}

/// A site's statistics over all threads. Bytes are requested bytes, and under sampling all are
/// estimates.
#[derive(Default)]
pub(crate) struct SiteStats {
    pub(crate) counts: Counts,
    pub(crate) peak_blocks: u64,
    pub(crate) peak_bytes: u64,
    pub(crate) min_size: u64,
    pub(crate) max_size: u64,
    pub(crate) reallocs: u64,
    pub(crate) longest_chain: u64,
    pub(crate) freed_on_thread: u64,
    pub(crate) lifetime_ms: u64,
    pub(crate) threads: u64,
    /// In frames, so the first bucket holds the blocks freed in the frame that allocated them.
    pub(crate) lifetimes: [u64; LIFETIME_BUCKETS as usize],
    pub(crate) sizes: [u64; SIZE_BUCKETS as usize],
    pub(crate) overlap: Overlap,
}

/// How often samples of one thread and frame were live together, as a capture's `Overlap` has it.
/// A sample stands for many blocks, so the peak cannot tell whether those gather.
#[derive(Default)]
pub(crate) struct Overlap {
    pub(crate) samples: u64,
    pub(crate) chances: u64,
    pub(crate) pairs: u64,
    pub(crate) most: u64,
}
