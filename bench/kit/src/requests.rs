//! Seeded requests, made ahead of the timing and the same for every subject.

use crate::memory::table;
pub use fastrand::Rng;

/// A distribution of sizes: `(weight, smallest, largest)` bands, each log-uniform.
#[derive(Clone, Copy)]
pub struct Sizes(pub &'static [(f64, u32, u32)]);

/// Free what `slot` holds and allocate `size` bytes in its place.
#[derive(Clone, Copy)]
pub struct Replacement {
    /// An index into the live set.
    pub slot: u32,
    /// The new block's size.
    pub size: u32,
}

impl Sizes {
    /// One size.
    pub fn draw(self, rng: &mut Rng) -> u32 {
        let mut pick = rng.f64() * self.0.iter().map(|band| band.0).sum::<f64>();
        let band = self.0.iter().find(|band| {
            pick -= band.0;
            pick < 0.0
        });
        let &(_, smallest, largest) = band.unwrap_or(&self.0[0]);
        let (smallest, largest) = (f64::from(smallest), f64::from(largest));
        (smallest * (largest / smallest).powf(rng.f64())).round() as u32
    }

    /// `count` sizes.
    pub fn list(self, rng: &mut Rng, count: usize) -> &'static [u32] {
        table(count, |_| self.draw(rng))
    }

    /// Just enough sizes to add up to `bytes`.
    pub fn totalling(self, rng: &mut Rng, bytes: u64) -> &'static [u32] {
        let (mut rehearsal, mut total, mut count) = (rng.clone(), 0, 0);
        while total < bytes {
            total += u64::from(self.draw(&mut rehearsal));
            count += 1;
        }
        self.list(rng, count)
    }

    /// `count` replacements at random places in a live set of `slots` blocks.
    pub fn replacements(self, rng: &mut Rng, slots: usize, count: usize) -> &'static [Replacement] {
        table(count, |_| Replacement {
            slot: rng.u32(..slots as u32),
            size: self.draw(rng),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::{Rng, Sizes};

    const MIX: Sizes = Sizes(&[(90.0, 16, 256), (10.0, 1000, 2000)]);

    #[test]
    fn bands_get_their_share_and_are_log_uniform() {
        let sizes = MIX.list(&mut Rng::with_seed(1), 100_000);
        let count = |low, high| sizes.iter().filter(|s| (low..=high).contains(*s)).count();
        assert_eq!(count(16, 256) + count(1000, 2000), sizes.len());
        assert!(count(1000, 2000).abs_diff(10_000) < 500);
        assert!(count(16, 64).abs_diff(45_000) < 1000);
    }

    #[test]
    fn totalling_stops_at_the_total() {
        let sizes = MIX.totalling(&mut Rng::with_seed(1), 1 << 20);
        let total: u32 = sizes.iter().sum();
        assert!(total >= 1 << 20 && total - sizes[sizes.len() - 1] < 1 << 20);
    }
}
