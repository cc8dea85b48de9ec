//! Memory that the program has not touched costs nothing.

use larder_testkit::isolated;
use larder_testkit::process::{page_size, thread_page_faults};

use crate::support::*;

#[test]
fn sparse_tables_stay_sparse_when_their_memory_is_used_again() {
    isolated(|| {
        let baseline = Baseline::now();
        for size in [40 * page_size(), 39 * MIB, 100 * MIB] {
            for _ in 0..3 {
                let table = |_| {
                    let table = Buffer::try_zeroed(layout(size, 16)).unwrap();
                    // SAFETY: the byte lies in the block.
                    assert_eq!(unsafe { table.start().add(size / 2).replace(1) }, 0);
                    table
                };
                let _tables: Vec<_> = (0..200 * MIB / size).map(table).collect();
                baseline.assert_growth_below(SLACK);
            }
        }
    });
}

#[test]
fn stacks_that_are_hardly_used_cost_what_is_used() {
    isolated(|| {
        let baseline = Baseline::now();
        let fiber = |_| (Buffer::filled(KIB, 1), Buffer::untouched(64 * KIB));
        let _fibers: Vec<_> = (0..8000).map(fiber).collect();
        baseline.assert_growth_below(8000 * (KIB + page_size()) + SLACK);
    });
}

/// `mlockall` faults in and pins all that can be written.
#[test]
fn a_small_heap_has_little_that_can_be_written() {
    isolated(|| {
        let writable = || {
            let status = std::fs::read_to_string("/proc/self/status").unwrap();
            let line = status.lines().find_map(|line| line.strip_prefix("VmData:"));
            let kib = line.unwrap().split_whitespace().next().unwrap();
            kib.parse::<usize>().unwrap() * KIB
        };
        let before = writable();
        let _blocks = fill(MIB, 4 * KIB);
        assert!(writable() - before <= 3 * MIB);
    });
}

#[test]
fn a_buffer_that_outgrows_a_segment_is_not_faulted_in_again() {
    isolated(|| {
        let mut buffer = Buffer::filled(50 * MIB, 7);
        let (baseline, faults) = (Baseline::now(), thread_page_faults());
        assert!(
            [70, 150, 400]
                .into_iter()
                .all(|mib| buffer.resize(mib * MIB))
        );
        assert!(buffer.starts_with(50 * MIB, 7));
        baseline.assert_growth_below(SLACK);
        let faults = thread_page_faults() - faults;
        assert!(faults < 1000 || !can_move_pages(), "{faults} faults");
    });
}

/// Linux can from 5.7 on, but not an emulator.
fn can_move_pages() -> bool {
    let (len, null) = (page_size(), std::ptr::null_mut::<libc::c_void>());
    let (private, moving) = (
        libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
        libc::MREMAP_MAYMOVE,
    );
    // SAFETY: the mapping is new.
    unsafe {
        let page = libc::mmap(null, len, libc::PROT_READ, private, -1, 0);
        libc::mremap(page, len, len, moving | libc::MREMAP_DONTUNMAP, null) != libc::MAP_FAILED
    }
}
