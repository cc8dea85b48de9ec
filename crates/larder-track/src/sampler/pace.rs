//! Keeps sampling by count within its share of time.
//!
//! One block in `2^shift` is sampled. Samples run up a debt, which time pays off. The shift rises
//! as soon as the debt passes its limit, and falls after a period that spent less than it could have.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

/// The cost of a sample. The unit is a visit to the slow path that takes none.
pub(super) const SAMPLE: u32 = 16;
const PAID_PER_MS: u32 = 4 * SAMPLE;
/// So many can be taken in one burst before the rate halves.
const MOST_DEBT: u32 = 256 * SAMPLE;
/// And so many more before it halves again.
const STEP: u32 = 32 * SAMPLE;
/// Here the smallest blocks have the chance that the default interval of bytes gives them.
pub(super) const MOST_SHIFT: u32 = 12;

/// A period is longer than most frames, which allocate in bursts, unless it ends with a frame.
const PERIOD_MS: u32 = 64;
const FRAMES_MS: u32 = 12;

/// All threads share it. A lost update changes only the cost, since each sample has its own weight.
pub(super) struct Pace {
    shift: AtomicU32,
    debt: AtomicU32,
    paid_ms: AtomicU32,
    period_start_ms: AtomicU32,
    spent_in_period: AtomicU32,
}

impl Pace {
    pub(super) const fn new() -> Self {
        Self {
            shift: AtomicU32::new(0),
            debt: AtomicU32::new(0),
            paid_ms: AtomicU32::new(0),
            period_start_ms: AtomicU32::new(0),
            spent_in_period: AtomicU32::new(0),
        }
    }

    #[inline]
    pub(super) fn shift(&self) -> u32 {
        self.shift.load(Relaxed)
    }

    pub(super) fn spend(&self, cost: u32, now_ms: u32) {
        if self.paid_ms.load(Relaxed) != now_ms {
            let paid = since(self.paid_ms.swap(now_ms, Relaxed), now_ms) * PAID_PER_MS;
            (self.debt).update(Relaxed, Relaxed, |debt| debt.saturating_sub(paid));
        }
        if cost == 0 {
            return;
        }
        self.spent_in_period.fetch_add(cost, Relaxed);
        let after = |debt| match debt + cost {
            debt @ ..=MOST_DEBT => debt,
            _ => MOST_DEBT - STEP,
        };
        if self.debt.update(Relaxed, Relaxed, after) + cost > MOST_DEBT {
            (self.shift).update(Relaxed, Relaxed, |shift| MOST_SHIFT.min(shift + 1));
        }
    }

    /// Forgets what has been spent, and says whether that has lowered the shift.
    #[cfg(any(test, feature = "capture"))]
    pub(super) fn restart(&self) -> bool {
        self.debt.store(0, Relaxed);
        self.shift.swap(0, Relaxed) > 0
    }

    /// Ends the period if it is due, and says whether that has lowered the shift.
    pub(super) fn relax(&self, now_ms: u32, ends_frame: bool) -> bool {
        let start = self.period_start_ms.load(Relaxed);
        let elapsed = since(start, now_ms);
        let claim = || (self.period_start_ms).compare_exchange(start, now_ms, Relaxed, Relaxed);
        if elapsed < if ends_frame { FRAMES_MS } else { PERIOD_MS } || claim().is_err() {
            return false;
        }
        let spent = self.spent_in_period.swap(0, Relaxed).saturating_add(SAMPLE);
        let steps = (elapsed * PAID_PER_MS / spent).max(1).ilog2();
        steps > 0 && (self.shift).update(Relaxed, Relaxed, |it| it.saturating_sub(steps)) > 0
    }
}

/// Up to a minute. A thread that was held up may bring a time that is slightly past.
fn since(earlier_ms: u32, now_ms: u32) -> u32 {
    match earlier_ms.wrapping_sub(now_ms) {
        ..PERIOD_MS => 0,
        _ => now_ms.wrapping_sub(earlier_ms).min(60_000),
    }
}

#[cfg(test)]
mod tests {
    use larder_testkit::Rng;

    use super::*;

    /// Plays frames of 16 ms that allocate in one burst, and gives each one's samples and last shift.
    fn play(frames: impl IntoIterator<Item = u32>) -> Vec<(u32, u32)> {
        let (pace, mut rng) = (Pace::new(), Rng::new(1));
        let frame = |(number, blocks): (u32, u32)| {
            // The clock wraps on the way.
            let (now_ms, mut samples) = ((number * 16).wrapping_sub(800), 0);
            for _ in 0..blocks {
                if rng.below(1 << pace.shift()) == 0 {
                    samples += 1;
                    pace.spend(SAMPLE, now_ms);
                    pace.relax(now_ms, false);
                }
            }
            let shift = pace.shift();
            pace.relax(now_ms.wrapping_add(4), true);
            (samples, shift)
        };
        (0..).zip(frames).map(frame).collect()
    }

    #[test]
    fn a_quiet_program_has_every_block_sampled() {
        assert_eq!(play([50; 300]), [(50, 0); 300]);
    }

    #[test]
    fn a_busy_program_gets_the_same_samples_however_much_it_allocates() {
        for blocks in [200, 3000, 40_000] {
            let samples: u32 = play([blocks; 125]).iter().map(|it| it.0).sum();
            assert!((4000..9000).contains(&samples), "{blocks}: {samples}");
        }
    }

    #[test]
    fn loading_costs_little_and_the_frames_after_it_are_soon_sampled_whole() {
        let played = play([1_000_000].into_iter().chain([30; 9]));
        assert!(played[0].0 < 1000, "{played:?}");
        assert_eq!(played[6..], [(30, 0); 4], "{played:?}");
    }

    #[test]
    fn a_restart_forgives_a_load_though_no_time_has_passed() {
        let pace = Pace::new();
        (0..1000).for_each(|_| pace.spend(SAMPLE, 0));
        assert!(pace.restart());
        (0..200).for_each(|_| pace.spend(SAMPLE, 0));
        assert_eq!(pace.shift(), 0);
    }

    #[test]
    fn bursts_between_quiet_frames_cost_at_most_three_times_the_share() {
        for quiet in 1..8 {
            let frames = (0..125).map(|it| if it % (quiet + 1) == 0 { 20_000 } else { 0 });
            let samples: u32 = play(frames).iter().map(|it| it.0).sum();
            assert!(samples < 3 * 8000, "{quiet}: {samples}");
        }
    }
}
