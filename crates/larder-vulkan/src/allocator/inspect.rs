//! The allocator's figures, map and invariants.

use std::fmt;
use std::ops::Range;

use larder_core::{BlockState, CheckError, PoolStats, Watch};

use super::DeviceAllocator;
use crate::DeviceHeapStats;

impl DeviceAllocator {
    /// The figures of all heaps together. `capacity` is the device memory that is held, `used` includes
    /// padding, deferred frees and the targets of planned moves, and an overflow is a request that
    /// needed a new memory object.
    pub fn stats(&self) -> PoolStats {
        let pools = &self.lock().pools;
        let mut total = PoolStats::default();
        (total.used, total.peak, total.failures) = (pools.used, pools.peak, pools.failures);
        for stats in pools.iter().map(|pool| pool.stats()) {
            total.capacity += stats.capacity;
            total.largest_free = total.largest_free.max(stats.largest_free);
            total.overflows += stats.overflows;
        }
        total
    }

    /// Each heap's figures, in the device's order.
    pub fn heaps(&self) -> Vec<DeviceHeapStats> {
        self.driver.heaps()
    }

    /// Verifies every invariant, and names the first broken one.
    pub fn check(&self) -> Result<(), CheckError> {
        let pools = &self.lock().pools;
        pools.iter().try_for_each(|pool| pool.check())?;
        let chunks = || pools.iter().flat_map(|pool| pool.chunks());
        CheckError::unless(
            chunks().map(|(.., used)| used).sum::<u64>() == pools.used,
            "the pools add up to the bytes in use",
        )?;
        let held: u64 = self.heaps().iter().map(|heap| heap.held).sum();
        CheckError::unless(
            chunks().map(|(_, size, _)| size).sum::<u64>() == held
                && chunks().count() == self.driver.ledger().objects() as usize,
            "every memory object is a chunk of a pool",
        )
    }
}

impl Watch for DeviceAllocator {
    fn stats(&self) -> PoolStats {
        self.stats()
    }

    fn blocks(&self) -> impl Iterator<Item = (Range<u64>, BlockState)> {
        let (mut blocks, mut base) = (Vec::new(), 0);
        for pool in self.lock().pools.iter() {
            let shift = |run: Range<u64>| base + run.start..base + run.end;
            blocks.extend(pool.blocks().map(|(run, state)| (shift(run), state)));
            base += pool.stats().capacity;
        }
        blocks.into_iter()
    }
}

impl fmt::Debug for DeviceAllocator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("DeviceAllocator")
            .field(&self.stats())
            .finish()
    }
}
