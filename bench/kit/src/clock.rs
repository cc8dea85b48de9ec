//! Timing, and order statistics over the results.

use std::time::Instant;

/// The nanoseconds that `work` takes.
#[inline]
pub fn time(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_nanos() as f64
}

/// The mean nanoseconds of `rounds` calls, after a tenth as many to warm up.
pub fn time_rounds(rounds: usize, mut round: impl FnMut()) -> f64 {
    // Out of line, so that the warm-up warms the very code that is timed.
    #[inline(never)]
    fn repeat(rounds: usize, round: &mut impl FnMut()) {
        for _ in 0..rounds {
            round();
        }
    }
    repeat(rounds.div_ceil(10), &mut round);
    time(|| repeat(rounds, &mut round)) / rounds as f64
}

/// Sorts `samples`, which must not be empty, and interpolates the value `share` of the way up.
pub fn quantile(samples: &mut [f64], share: f64) -> f64 {
    samples.sort_unstable_by(f64::total_cmp);
    let rank = (samples.len() - 1) as f64 * share;
    let (below, above) = (samples[rank as usize], samples[rank.ceil() as usize]);
    below + (above - below) * rank.fract()
}

#[cfg(test)]
mod tests {
    use super::quantile;

    #[test]
    fn quantiles_of_odd_even_and_single_samples() {
        assert_eq!(quantile(&mut [9.0, 1.0, 4.0], 0.5), 4.0);
        assert_eq!(quantile(&mut [9.0, 1.0, 4.0, 2.0], 0.5), 3.0);
        assert_eq!(quantile(&mut [7.0], 0.999), 7.0);
    }
}
