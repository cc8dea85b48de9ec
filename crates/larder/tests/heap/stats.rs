//! The figures of `stats()`, against what the test did and what the kernel sees.

use std::sync::Barrier;
use std::thread;

use larder::HeapStats;
use larder_testkit::isolated;
use larder_testkit::process::address_space_bytes;

use crate::support::*;

/// The figures, once they are seen to agree with each other. No other thread may be at work.
#[track_caller]
pub fn consistent_stats() -> HeapStats {
    let s = HEAP.stats();
    assert!(s.thread_cached <= s.cached, "{s:?}");
    assert!(s.cached + s.huge <= s.committed, "{s:?}");
    assert!(s.committed <= s.mapped, "{s:?}");
    assert!(s.committed <= s.peak_committed, "{s:?}");
    assert!(s.mapped <= s.peak_mapped, "{s:?}");
    assert_eq!(s.total_mapped - s.total_unmapped, s.mapped as u64, "{s:?}");
    s
}

#[test]
fn an_unused_heap_holds_nothing() {
    isolated(|| {
        assert_eq!(HEAP.trim(), 0);
        HEAP.check().unwrap();
        let stats = consistent_stats();
        assert_eq!(
            (stats.peak_mapped, stats.threads, stats.failures),
            (0, 0, 0)
        );
    });
}

#[test]
fn committed_and_cached_follow_the_live_set_and_peaks_stay() {
    isolated(|| {
        for size in [512, 32 * KIB, MIB] {
            let buffers = fill(16 * MIB, size);
            let full = consistent_stats();
            let in_use = full.committed - full.cached;
            assert!((16 * MIB..20 * MIB).contains(&in_use), "{full:?}");
            drop(buffers);
            let freed = consistent_stats();
            assert!(freed.committed - freed.cached < 2 * MIB, "{freed:?}");
            HEAP.trim();
            let trimmed = consistent_stats();
            assert!(trimmed.committed < 2 * MIB, "{trimmed:?}");
            assert!(trimmed.peak_committed >= full.committed);
            assert!(trimmed.peak_mapped >= full.mapped);
        }
    });
}

#[test]
fn huge_blocks_are_counted_as_they_come_change_and_go() {
    isolated(|| {
        let _large = Buffer::untouched(MIB);
        let before = consistent_stats();
        assert_eq!(before.huge, 0);
        let mut buffer = Buffer::untouched(100 * MIB);
        for size in [100 * MIB, 150 * MIB, 70 * MIB] {
            assert!(buffer.resize(size));
            let stats = consistent_stats();
            assert!((size..size + 4 * MIB).contains(&stats.huge), "{stats:?}");
        }
        drop(buffer);
        assert_eq!(consistent_stats().huge, 0);
        HEAP.trim();
        let after = consistent_stats();
        assert!(after.total_unmapped >= before.total_unmapped + 150 * MIB as u64);
        assert_eq!(after.mapped, before.mapped);
    });
}

#[test]
fn mapped_bytes_agree_with_the_kernel() {
    isolated(|| {
        let before = address_space_bytes();
        let assert_agrees = || {
            let (ours, kernels) = (consistent_stats().mapped, address_space_bytes() - before);
            assert!(ours.abs_diff(kernels) < MIB, "{ours} against {kernels}");
        };
        let buffers = SIZES.map(Buffer::untouched);
        let aligned = Buffer::try_new(layout(MIB, larder::Heap::MAX_ALIGN / 4)).unwrap();
        assert_agrees();
        drop((buffers, aligned));
        HEAP.trim();
        assert_agrees();
    });
}

#[test]
fn threads_are_counted_while_they_hold_a_cache() {
    isolated(|| {
        let step = Barrier::new(4);
        let hold = || {
            drop(Buffer::untouched(100));
            step.wait();
            step.wait();
        };
        let during = thread::scope(|scope| {
            let threads = [(); 3].map(|()| scope.spawn(hold));
            step.wait();
            let during = HEAP.stats();
            step.wait();
            threads.into_iter().for_each(|t| t.join().unwrap());
            during
        });
        assert!(
            during.threads == 3 && during.thread_cached >= 300,
            "{during:?}"
        );
        let after = consistent_stats();
        assert_eq!((after.threads, after.thread_cached), (0, 0));
    });
}

#[test]
fn each_refusal_is_counted_once() {
    isolated(|| {
        let mut buffer = Buffer::untouched(100);
        HEAP.set_limit(Some(16 * MIB));
        assert!(Buffer::try_new(layout(isize::MAX as usize, 1)).is_err());
        assert!(Buffer::try_zeroed(layout(20 * MIB, 8)).is_err());
        assert!(!buffer.resize(100 * MIB));
        assert_eq!(consistent_stats().failures, 3);
    });
}
