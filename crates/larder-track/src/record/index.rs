//! Finds sites by the hash of their stack.
//!
//! With many sites each look-up misses the processor's caches. A slot therefore says where both the
//! site and its stack lie, and needs no second table, so that a look-up waits for memory only twice.

const FIRST_SLOTS: usize = 256;

#[derive(Clone, Copy)]
pub(super) struct Slot {
    pub(super) hash: u32,
    pub(super) site: u32,
    pub(super) stack_start: u32,
}

impl Slot {
    const VACANT: Self = Self {
        hash: 0,
        site: u32::MAX,
        stack_start: 0,
    };

    #[inline]
    fn is_vacant(&self) -> bool {
        self.site == Self::VACANT.site
    }
}

/// Open addressing, in a power of two of slots of which at least a quarter are vacant.
pub(super) struct Index(Vec<Slot>);

impl Index {
    pub(super) const fn new() -> Self {
        Self(Vec::new())
    }

    #[inline]
    pub(super) fn find(&self, hash: u32, is_wanted: impl Fn(&Slot) -> bool) -> Option<u32> {
        let (mask, mut place) = (self.0.len().checked_sub(1)?, hash as usize);
        loop {
            let slot = &self.0[place & mask];
            if slot.is_vacant() {
                return None;
            }
            if slot.hash == hash && is_wanted(slot) {
                return Some(slot.site);
            }
            place = place.wrapping_add(1);
        }
    }

    /// Makes room for `count` sites, one more than it holds. `None` means that there was no memory.
    pub(super) fn reserve(&mut self, count: usize) -> Option<()> {
        if count > self.0.len() / 4 * 3 {
            let (mut larger, len) = (Vec::new(), FIRST_SLOTS.max(self.0.len() * 2));
            larger.try_reserve_exact(len).ok()?;
            larger.resize(len, Slot::VACANT);
            let old = std::mem::replace(&mut self.0, larger);
            for slot in old.into_iter().filter(|slot| !slot.is_vacant()) {
                self.insert(slot);
            }
        }
        Some(())
    }

    /// Room has been reserved.
    pub(super) fn insert(&mut self, slot: Slot) {
        let (mask, mut place) = (self.0.len() - 1, slot.hash as usize);
        while !self.0[place & mask].is_vacant() {
            place = place.wrapping_add(1);
        }
        self.0[place & mask] = slot;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_site_is_found_after_growth_and_collisions() {
        // Threes share a hash, and the first ones wrap around the table's end.
        let hash = |site: u32| !(site / 3 * 5);
        let mut index = Index::new();
        for site in 0..5000 {
            assert_eq!(index.find(hash(site), |slot| slot.site == site), None);
            index.reserve(site as usize + 1).unwrap();
            index.insert(Slot {
                hash: hash(site),
                site,
                stack_start: 0,
            });
        }
        for site in 0..5000 {
            assert_eq!(index.find(hash(site), |slot| slot.site == site), Some(site));
        }
    }
}
