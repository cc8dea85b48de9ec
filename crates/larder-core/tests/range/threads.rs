//! One range allocator on many threads.

use std::ptr::NonNull;
use std::thread;

use larder_core::lock::SpinLock;
use larder_core::range::{HostMemory, RangeAllocator, SharedRanges};
use larder_testkit::{Rng, Shadow};

use crate::KIB;

#[test]
fn threads_never_share_a_range() {
    let ranges = RangeAllocator::tiered(HostMemory::new(4 * KIB)).unwrap();
    let ranges = SharedRanges::<_, SpinLock>::new(ranges);
    let shadow = Shadow::new();
    let work = |mut rng: Rng| {
        let mut live = Vec::new();
        for step in 0..1000 {
            let (size, align) = (rng.log_uniform(1..=8192), 1 << rng.below(13));
            let (handle, start) = ranges.try_alloc(size as u64, align as u64).unwrap();
            // SAFETY: the range is this thread's until it is retired below.
            let block = unsafe { shadow.admit(NonNull::new(start).unwrap(), size, align) };
            live.push((handle, start, block.unwrap()));
            while live.len() > 30.min(999 - step) {
                let (handle, start, block) = live.swap_remove(rng.below(live.len()));
                shadow.retire(block).unwrap();
                match rng.below(3) {
                    0 => ranges.free(handle).unwrap(),
                    1 => ranges.free_after(handle, step as u64 + 5).unwrap(),
                    _ => ranges.lock().free_at(&start).unwrap(),
                }
            }
            ranges.retire(step as u64);
        }
    };
    let mut rng = Rng::for_test(9);
    thread::scope(|scope| {
        for rng in [(); 8].map(|()| rng.split()) {
            scope.spawn(|| work(rng));
        }
    });
    ranges.retire(u64::MAX);
    assert_eq!(ranges.stats().used, 0);
    ranges.check().unwrap();
    ranges.into_inner().check().unwrap();
}
