//! Counts of values by their bit length. Most sites only ever fill one bucket, which is kept inline.

use crate::usage;

/// The last bucket takes all values that are longer.
#[derive(Clone, Default)]
pub(crate) struct Histogram<const BUCKETS: usize> {
    first_bucket: u8,
    first_count: u64,
    others: Option<Box<[u64; BUCKETS]>>,
}

impl<const BUCKETS: usize> Histogram<BUCKETS> {
    #[inline]
    pub(super) fn add(&mut self, value: u64, weight: u64) {
        let bucket = ((u64::BITS - value.leading_zeros()) as usize).min(BUCKETS - 1);
        if bucket == usize::from(self.first_bucket) || self.first_count == 0 {
            self.first_bucket = bucket as u8;
            self.first_count += weight;
            return;
        }
        if self.others.is_none() {
            self.others = Self::new_buckets();
        }
        match &mut self.others {
            Some(others) => others[bucket] += weight,
            None => usage::count_untracked(),
        }
    }

    #[cold]
    fn new_buckets() -> Option<Box<[u64; BUCKETS]>> {
        let mut buckets = Vec::new();
        buckets.try_reserve_exact(BUCKETS).ok()?;
        buckets.resize(BUCKETS, 0);
        buckets.try_into().ok()
    }

    #[cfg(feature = "capture")]
    pub(crate) fn captured(&self) -> larder_capture::Histogram {
        let Some(mut buckets) = self.others.as_deref().copied() else {
            return larder_capture::Histogram::new(self.first_bucket, &[self.first_count]);
        };
        buckets[usize::from(self.first_bucket)] += self.first_count;
        larder_capture::Histogram::new(0, &buckets)
    }
}

#[cfg(all(test, feature = "capture"))]
mod tests {
    use super::*;

    #[test]
    fn values_are_counted_by_bit_length_up_to_the_last_bucket() {
        let counts = |histogram: &Histogram<5>| Vec::from_iter(histogram.captured().iter());
        let mut histogram = Histogram::default();
        assert_eq!(counts(&histogram), []);
        histogram.add(3, 2);
        assert_eq!(counts(&histogram), [(2, 2)]);
        [(0, 1), (2, 5), (8, 7), (u64::MAX, 1)]
            .into_iter()
            .for_each(|(value, weight)| histogram.add(value, weight));
        assert_eq!(counts(&histogram), [(0, 1), (2, 7), (4, 8)]);
    }
}
