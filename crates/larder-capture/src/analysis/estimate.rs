//! How far a figure that was scaled up from samples may be from the truth.
//!
//! Each window says how sparsely it was sampled, which bounds the variance of its rows. An error is
//! three standard deviations, together with what a site may have allocated and never been seen to.

use std::cmp::Reverse;
use std::iter::Sum;
use std::ops::{Add, Div, Sub};

use super::Analysis;
use crate::units::Margin;
use crate::{Capture, Counts, Sampling, SiteStats, Window};

const DEVIATIONS: f64 = 3.0;
/// Blocks that should give this many samples give none once in 400 times.
const MISSED_SAMPLES: f64 = 6.0;
/// Blocks that were never sampled are taken to be within this factor of the sizes that were.
const UNSEEN_SIZES: u64 = 4;
/// It takes this many samples to show that a site has no smaller blocks, or has only one size.
const SIZES_SHOWN: u64 = 100;
/// Or this many of one size, to show that it has no far smaller ones.
const ALIKE: u64 = 12;
/// A peak is the highest of many estimates, so it strays further than one does.
const PEAK_DEVIATIONS: f64 = 5.0;
/// The heap's smallest block.
const LEAST_SIZE: u64 = 16;

/// A figure with its error, which is zero unless the capture was sampled. Sums and differences take
/// their terms to be independent.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Estimate {
    pub(crate) value: f64,
    pub(crate) variance: f64,
    /// The most that may have gone unsampled altogether.
    pub(crate) unseen: f64,
    /// The part of the value that was recorded at level `full`, and so rests on no sample.
    pub(crate) counted: f64,
}

impl Estimate {
    /// The truth is within this of the value, 99 times in 100 or more.
    pub(crate) fn error(self) -> f64 {
        (DEVIATIONS * self.variance.sqrt()).hypot(self.unseen)
    }

    pub(crate) fn low(self) -> f64 {
        (self.value - self.error()).max(0.0)
    }

    pub(crate) fn high(self) -> f64 {
        self.value + self.error()
    }

    /// The error of a figure that is a whole number.
    pub(crate) fn whole_error(self) -> u64 {
        self.error().ceil() as u64
    }

    pub(crate) fn margin(self) -> Margin {
        let (value, error) = (self.value, self.error());
        Margin { value, error }
    }

    /// How many samples of one weight would give this variance. It is infinite for an exact figure.
    pub(crate) fn samples(self) -> f64 {
        match self.variance {
            0.0 => f64::INFINITY,
            variance => self.value * self.value / variance,
        }
    }

    /// The error of a share of these blocks, from 0 to 1, as found among their samples.
    pub(crate) fn error_of_share(self, share: f64) -> f64 {
        let samples = self.samples();
        DEVIATIONS * ((share * (1.0 - share) / samples).sqrt() + 1.0 / samples)
    }

    /// Whether enough samples stand behind it to rank it or to report it as a finding: it is further
    /// from zero than its error, which takes a dozen. A figure that was counted always is.
    pub(crate) fn is_reliable(self) -> bool {
        self.error() <= self.value.abs() || (self.value > 0.0 && self.counted >= self.value)
    }
}

impl Add for Estimate {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            value: self.value + other.value,
            variance: self.variance + other.variance,
            unseen: self.unseen.max(other.unseen),
            counted: self.counted + other.counted,
        }
    }
}

impl Sub for Estimate {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self {
            counted: 0.0,
            ..self + other / -1.0
        }
    }
}

impl Div<f64> for Estimate {
    type Output = Self;

    fn div(self, divisor: f64) -> Self {
        Self {
            value: self.value / divisor,
            variance: self.variance / (divisor * divisor),
            unseen: self.unseen / divisor.abs(),
            counted: self.counted / divisor,
        }
    }
}

impl Sum for Estimate {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self::default(), Self::add)
    }
}

/// Some blocks, and their bytes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Amount {
    pub(crate) blocks: Estimate,
    pub(crate) bytes: Estimate,
}

impl Sum for Amount {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self::default(), |sum, term| Self {
            blocks: sum.blocks + term.blocks,
            bytes: sum.bytes + term.bytes,
        })
    }
}

/// A number for blocks, and one for bytes.
type Pair = [f64; 2];

fn allocated(counts: &Counts) -> Pair {
    [counts.allocations as f64, counts.allocated_bytes as f64]
}

impl Sampling {
    /// A window's. Older captures, and the time before a recording, have only the byte interval.
    pub(crate) fn of(capture: &Capture, window: Option<&Window>) -> Self {
        let known = window.map(|it| it.sampling).filter(|it| it.bytes > 0);
        known.unwrap_or(Self::new(capture.sample_interval().max(1), 0))
    }

    /// The variance that a block of this size adds to a count: about what a sample of it stands for.
    fn weight(self, size: u64) -> f64 {
        let by_count = match self.blocks {
            0 => 0.0,
            1 => return 0.0,
            blocks => 1.0 / blocks as f64,
        };
        let samples = by_count.max(size.max(LEAST_SIZE) as f64 / self.bytes as f64);
        match samples {
            ..1.25 => 1.0 / samples,
            // Weights are rounded at random, which here doubles the variance.
            _ => 2.0 / samples.exp_m1(),
        }
    }

    /// The most variance that a block, and a byte, adds at any size in a range.
    pub(crate) fn weights(self, least: u64, most: u64) -> Pair {
        let heaviest = self.bytes.min(most).max(least);
        [self.weight(least), self.weight(heaviest) * heaviest as f64]
    }
}

/// How one site was sampled.
#[derive(Clone, Copy, Default)]
struct Spread {
    allocated: Pair,
    variance: Pair,
    heaviest: Pair,
}

impl Spread {
    fn add(&mut self, stats: &SiteStats, sampling: Sampling, allocated: Pair, share: f64) {
        let weights = sampling.weights(stats.min_size, stats.max_size);
        for unit in (0..2).filter(|&unit| allocated[unit] > 0.0) {
            self.allocated[unit] += allocated[unit] * share;
            self.variance[unit] += allocated[unit] * weights[unit] * share * share;
            self.heaviest[unit] = self.heaviest[unit].max(weights[unit]);
        }
    }
}

/// What the sites allocated in some windows, with errors.
pub(crate) struct Estimates<'a> {
    capture: &'a Capture,
    /// By site.
    spreads: Vec<Spread>,
    /// The rates of sampling, sparsest first, each with the exact total that was allocated under it.
    rates: Vec<(Sampling, Pair)>,
    /// An older capture does not say how many samples a site has.
    counts_samples: bool,
}

impl<'a> Estimates<'a> {
    /// Of these windows, each with the share of it that counts.
    pub(crate) fn of_windows(
        capture: &'a Capture,
        windows: impl IntoIterator<Item = (&'a Window, f64)>,
    ) -> Self {
        let mut this = Self {
            capture,
            spreads: vec![Spread::default(); capture.sites().len()],
            rates: Vec::new(),
            counts_samples: (capture.site_stats().iter()).any(|it| it.overlap.samples > 0),
        };
        for (window, share) in windows {
            let sampling = this.sampling(Some(window));
            for row in &window.sites {
                let (id, counts) = (row.id as usize, allocated(&row.counts));
                this.spreads[id].add(&capture.site_stats()[id], sampling, counts, share);
            }
            let mut all = Counts::default();
            window.categories.iter().for_each(|it| all.add(&it.counts));
            this.add_rate(sampling, allocated(&all));
        }
        this
    }

    /// Of the whole run, with what came before the recording.
    pub(crate) fn of_run(capture: &'a Capture) -> Self {
        let mut this = Self::of_windows(capture, capture.windows().iter().map(|it| (it, 1.0)));
        let sampling = this.sampling(None);
        let rest = |all: Pair, part: Pair| [0, 1].map(|unit| (all[unit] - part[unit]).max(0.0));
        for (spread, stats) in this.spreads.iter_mut().zip(capture.site_stats()) {
            let earlier = rest(allocated(&stats.counts), spread.allocated);
            spread.add(stats, sampling, earlier, 1.0);
        }
        let all = allocated(&capture.totals().counts);
        let earlier = this.rates.iter().fold(all, |all, it| rest(all, it.1));
        this.add_rate(sampling, earlier);
        this
    }

    fn sampling(&self, window: Option<&Window>) -> Sampling {
        match self.capture.is_estimated() {
            true => Sampling::of(self.capture, window),
            false => Sampling::EVERY_BLOCK,
        }
    }

    /// Rates within a factor of two count as one, so that there are few.
    fn add_rate(&mut self, sampling: Sampling, allocated: Pair) {
        let key = |it: Sampling| Reverse(it.blocks.wrapping_sub(1).checked_ilog2());
        match (self.rates).binary_search_by_key(&key(sampling), |it| key(it.0)) {
            Ok(index) => {
                let (known, sum) = &mut self.rates[index];
                *known = known.sparser(sampling);
                *sum = [0, 1].map(|unit| sum[unit] + allocated[unit]);
            }
            Err(index) => self.rates.insert(index, (sampling, allocated)),
        }
    }

    /// The most that a site with sizes in this range may have allocated without one sample.
    fn unseen(&self, least: u64, most: u64) -> Pair {
        let (mut unseen, mut samples) = ([0.0; 2], [MISSED_SAMPLES; 2]);
        for (sampling, allocated) in &self.rates {
            let weights = sampling.weights(least, most);
            for unit in (0..2).filter(|&unit| weights[unit] > 0.0) {
                let missed = allocated[unit].min(samples[unit].max(0.0) * weights[unit]);
                unseen[unit] += missed;
                samples[unit] -= missed / weights[unit];
            }
        }
        unseen
    }

    fn amount(&self, site: u32, value: Pair, variance: Pair) -> Amount {
        let stats = &self.capture.site_stats()[site as usize];
        let has_one_size = stats.min_size == stats.max_size && stats.overlap.samples >= SIZES_SHOWN;
        let factor = if has_one_size { 1 } else { UNSEEN_SIZES };
        let most = stats.max_size.saturating_mul(factor);
        // Large blocks are sampled first, so a few of them say nothing of how many small ones there are.
        let samples = match self.counts_samples {
            true => stats.overlap.samples,
            false => (value[0] / self.spreads[site as usize].heaviest[0].max(1.0)) as u64,
        };
        let shows_least =
            samples >= SIZES_SHOWN || samples >= ALIKE && stats.min_size == stats.max_size;
        let least = u64::from(shows_least) * stats.min_size / factor;
        let unseen = self.unseen(least, most);
        let is_counted = self.counts_samples && stats.overlap.samples == 0;
        let [blocks, bytes] = [0, 1].map(|unit| Estimate {
            value: value[unit],
            variance: if is_counted { 0.0 } else { variance[unit] },
            unseen: unseen[unit],
            counted: if is_counted { value[unit] } else { 0.0 },
        });
        Amount { blocks, bytes }
    }

    /// What a site with such sizes may have allocated, if it is not in the capture.
    pub(crate) fn absent(&self, like: &SiteStats) -> Amount {
        let [blocks, bytes] = self
            .unseen(like.min_size, like.max_size)
            .map(|unseen| Estimate {
                unseen,
                ..Estimate::default()
            });
        Amount { blocks, bytes }
    }

    /// What a site allocated. Add these up for a caller.
    pub(crate) fn allocated(&self, site: u32) -> Amount {
        let spread = &self.spreads[site as usize];
        self.amount(site, spread.allocated, spread.variance)
    }

    /// Gives errors to the blocks and bytes that some sites together held at one moment. The windows
    /// must cover the blocks' allocation, as those of [`Self::of_run`] do.
    pub(crate) fn held(&self, sites: &[u32], blocks: u64, bytes: u64) -> Amount {
        let all: Amount = sites.iter().map(|&site| self.allocated(site)).sum();
        let part = |unit: usize, all: Estimate, value: u64| {
            let each = (sites.iter()).map(|&site| self.spreads[site as usize].heaviest[unit]);
            Estimate {
                value: value as f64,
                variance: all.variance.min(value as f64 * each.fold(0.0, f64::max)),
                counted: if all.counted == all.value {
                    value as f64
                } else {
                    0.0
                },
                ..all
            }
        };
        Amount {
            blocks: part(0, all.blocks, blocks),
            bytes: part(1, all.bytes, bytes),
        }
    }

    /// What a site holds at the end.
    pub(crate) fn live(&self, site: u32) -> Amount {
        let counts = &self.capture.site_stats()[site as usize].counts;
        let mut live = self.held(&[site], counts.live_blocks(), counts.live_bytes());
        let category = self.capture.sites().at(site as usize).category();
        let exact = &self.capture.categories()[category as usize].counts;
        for (live, all) in [
            (&mut live.blocks, exact.live_blocks()),
            (&mut live.bytes, exact.live_bytes()),
        ] {
            live.unseen = live.unseen.min((all as f64 - live.counted).max(0.0));
        }
        live
    }

    /// As [`Self::held`], for the most that the sites ever held.
    pub(crate) fn peak(&self, sites: &[u32], blocks: u64, bytes: u64) -> Amount {
        let mut peak = self.held(sites, blocks, bytes);
        for estimate in [&mut peak.blocks, &mut peak.bytes] {
            estimate.variance *= (PEAK_DEVIATIONS / DEVIATIONS).powi(2);
        }
        peak
    }

    /// The most bytes that a site may have allocated without one sample, in blocks of any size.
    pub(crate) fn most_unseen_bytes(&self) -> u64 {
        self.unseen(0, u64::MAX)[1].ceil() as u64
    }
}

impl Analysis<'_> {
    /// What the sites allocate in the selected frames.
    pub(crate) fn estimates(&self) -> Estimates<'_> {
        Estimates::of_windows(self.capture, self.selection.windows(self.capture))
    }
}
