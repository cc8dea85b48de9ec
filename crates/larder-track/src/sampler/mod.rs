//! Picks allocations at random, by bytes and by count.
//!
//! Points fall on the usable bytes that a thread allocates under a category, as a Poisson process.
//! The fast path is allowed to run up to the next point, and so needs no counter of its own.
//!
//! A block is sampled if the point falls within its *reach*: its first 16 bytes, which gives every
//! block the same chance, or more where that is needed for one sample in each interval of bytes.
//! With a chance `p`, it stands for `1 / p` blocks, rounded up or down at random so that the estimate
//! stays unbiased. [`Pace`] decides how closely the points lie.

mod pace;

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

use larder_sys::{Native, Os};
use pace::{MOST_SHIFT, Pace, SAMPLE};

use super::category::Category;
use super::counters::{self, Row};
use super::settings::{self, Level, SAMPLE_INTERVAL};
use super::thread::Thread;

const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;
/// The heap's smallest block.
const LEAST_REACH: u64 = 16;
/// Samples by bytes of blocks up to this size serve counts too, so they take the place of others.
const SMALL_BLOCK: u64 = 128;
/// A point is stored with the shift that it was drawn at, in these low bits.
const SHIFT_BITS: u32 = 5;
/// The shift at which only bytes count.
const BY_BYTES: u32 = (1 << SHIFT_BITS) - 1;

static PACE: Pace = Pace::new();

/// Counts the changes of level and interval, each of which voids the points that have been drawn.
static GENERATION: AtomicU32 = AtomicU32::new(1);

/// The longest interval and the highest shift since a capture's window began.
static SPARSEST: (AtomicUsize, AtomicU32) = (AtomicUsize::new(0), AtomicU32::new(0));

/// How blocks are sampled: one in `interval` bytes, and one in `2^shift` blocks.
#[derive(Clone, Copy)]
struct Rate {
    interval: usize,
    shift: u32,
}

impl Rate {
    #[inline]
    fn now() -> Self {
        let interval = SAMPLE_INTERVAL.get();
        // Whoever sets a longer interval than the default wants fewer samples.
        let shift = match interval as u64 > LEAST_REACH << MOST_SHIFT {
            true => BY_BYTES,
            false => PACE.shift(),
        };
        Self { interval, shift }
    }

    /// The mean bytes between points.
    fn spacing(self) -> u64 {
        match self.shift {
            0 => 0,
            shift => (self.interval as u64).min(LEAST_REACH << shift),
        }
    }
}

/// Notes the present rate for the open window.
fn note_rate() {
    let rate = Rate::now();
    if settings::current() == Level::Sampled {
        if SPARSEST.0.load(Relaxed) < rate.interval {
            SPARSEST.0.fetch_max(rate.interval, Relaxed);
        }
        if SPARSEST.1.load(Relaxed) < rate.shift {
            SPARSEST.1.fetch_max(rate.shift, Relaxed);
        }
    }
}

/// The level or the interval is about to change.
pub(super) fn void_points() {
    note_rate();
    GENERATION.fetch_add(1, Relaxed);
}

fn relax(now_ms: u32, ends_frame: bool) {
    if PACE.relax(now_ms, ends_frame) {
        // No thread may run on to a point that was drawn at the old rate.
        counters::expire_all_limits();
    }
}

/// However much start-up has loaded, the first frames are sampled as densely as their own needs allow.
#[cfg(feature = "capture")]
pub(super) fn end_start_up() {
    note_rate();
    if PACE.restart() {
        counters::expire_all_limits();
    }
}

/// Begins a capture's next window, and says how sparsely the last one was sampled.
#[cfg(feature = "capture")]
pub(super) fn end_window() -> larder_capture::Sampling {
    note_rate();
    let (interval, shift) = (SPARSEST.0.swap(0, Relaxed), SPARSEST.1.swap(0, Relaxed));
    if settings::current() == Level::Sampled {
        relax(Native.now_ms() as u32, true);
        note_rate();
    }
    let blocks = if shift == BY_BYTES { 0 } else { 1 << shift };
    larder_capture::Sampling::new(interval.max(1) as u64, blocks)
}

/// All zeros is a sampler that has not started.
#[derive(Default)]
pub(super) struct Sampler {
    random: Cell<u64>,
    generation: Cell<u32>,
}

impl Sampler {
    /// Judges a block that holds a point in its byte number `at`, counted from 1. It gives how many
    /// blocks it stands for, if it is sampled, and what the pace is charged.
    fn judge(&self, rate: Rate, size: u64, at: u64) -> (Option<u32>, u32) {
        let spacing = rate.spacing();
        let Some(points_per_interval) = (rate.interval as u64).checked_div(spacing) else {
            return (Some(1), SAMPLE);
        };
        let by_bytes = size.div_ceil(points_per_interval);
        let reach = by_bytes.max(LEAST_REACH).min(size);
        if at > reach {
            return (None, 1);
        }
        let chance = -libm::expm1(-(reach as f64) / spacing as f64);
        let cost = SAMPLE * u32::from(at > by_bytes || size <= SMALL_BLOCK);
        (Some((1.0 / chance + self.uniform()) as u32), cost)
    }

    fn distance(&self, rate: Rate) -> u64 {
        (-libm::log(1.0 - self.uniform()) * rate.spacing() as f64) as u64 + 1
    }

    /// From zero up to one, by SplitMix64.
    fn uniform(&self) -> f64 {
        static SEED: AtomicU64 = AtomicU64::new(0);

        let state = match self.random.get() {
            0 => SEED.fetch_add(GOLDEN << 32 | 1, Relaxed),
            state => state,
        };
        let mut bits = state.wrapping_add(GOLDEN);
        self.random.set(bits);
        bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((bits ^ (bits >> 31)) >> 11) as f64 / (1u64 << 53) as f64
    }
}

impl Thread {
    /// The next point in a row that has allocated this many bytes, and the rate that it was drawn at.
    /// It is drawn anew unless its shift `is_kept` beside the present one.
    #[inline]
    fn point(self, row: Row, allocated: u64, is_kept: fn(&u32, &u32) -> bool) -> (u64, Rate) {
        let (sampler, generation) = (self.sampler(), GENERATION.load(Relaxed));
        if sampler.generation.replace(generation) != generation {
            let points = Category::all().map(|category| &self.row(category).notes().sample_at);
            (points.filter(|point| point.load(Relaxed) != 0)).for_each(|it| it.store(0, Relaxed));
        }
        let (stored, now) = (&row.notes().sample_at, Rate::now());
        let word = stored.load(Relaxed);
        let (point, shift) = (word >> SHIFT_BITS, word as u32 & BY_BYTES);
        if point > allocated && is_kept(&shift, &now.shift) {
            return (point, Rate { shift, ..now });
        }
        let point = allocated + sampler.distance(now);
        stored.store(point << SHIFT_BITS | u64::from(now.shift), Relaxed);
        (point, now)
    }

    /// How many blocks a new block stands for, if it is sampled. It has not been counted yet.
    pub(super) fn sample(self, category: Category, size: usize) -> Option<u32> {
        let row = self.row(category);
        let allocated = row.allocated().bytes;
        // A point from a denser rate may be why this block is here, so dropping it would be a bias.
        // One from a sparser rate cannot be, since that change closed the gates.
        let (point, rate) = self.point(row, allocated, u32::le);
        if point - allocated > size as u64 {
            return None;
        }
        let (weight, cost) = self.sampler().judge(rate, size as u64, point - allocated);
        let now_ms = Native.now_ms() as u32;
        PACE.spend(cost, now_ms);
        note_rate();
        relax(now_ms, false);
        weight
    }

    #[inline]
    pub(super) fn bytes_before_sample(self, row: Row, allocated: u64) -> usize {
        if settings::current() != Level::Sampled {
            return usize::MAX;
        }
        let (point, _) = self.point(row, allocated, u32::eq);
        usize::try_from(point - allocated - 1).unwrap_or(usize::MAX)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn estimates_are_unbiased_and_each_block_has_the_better_of_its_two_chances() {
        let (sampler, sizes, rounds) = (Sampler::default(), [16, 48, 700, 3072, 50_000], 100_000);
        for shift in [0, 1, 4, 7, BY_BYTES] {
            let rate = Rate {
                interval: 3000,
                shift,
            };
            let (mut sums, mut ahead) = ([(0.0, 0.0); 5], sampler.distance(rate));
            for _ in 0..rounds {
                for ((estimate, samples), size) in sums.iter_mut().zip(sizes) {
                    if ahead > size {
                        ahead -= size;
                        continue;
                    }
                    if let (Some(weight), _) = sampler.judge(rate, size, ahead) {
                        *estimate += f64::from(weight);
                        *samples += 1.0;
                    }
                    ahead = sampler.distance(rate);
                }
            }
            for ((estimate, samples), size) in sums.into_iter().zip(sizes) {
                let points = (size as f64 / 3000.0).max(0.5f64.powi(shift as i32));
                let expected = f64::from(rounds) * -(-points).exp_m1();
                let tolerance = 5.0 / expected.sqrt();
                let error = (estimate / f64::from(rounds) - 1.0).abs();
                assert!(error < tolerance, "{shift}, {size} bytes: {estimate}");
                assert!(samples > expected * (1.0 - tolerance), "{shift}, {size}");
            }
        }
    }
}
