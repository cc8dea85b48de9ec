//! Impossible requests and an exhausted system: a refusal, and a heap that still works.

use std::alloc::{GlobalAlloc, Layout};

use larder::{Heap, HeapErrorKind};
use larder_testkit::isolated;
use larder_testkit::process::{address_space_bytes, data_bytes};

use crate::support::*;

/// The largest sizes that `Layout` allows, where adding padding or a header would overflow.
fn overflowing_layouts() -> impl Iterator<Item = Layout> {
    let aligns = [1, 16, 4096, 2 * MIB, Heap::MAX_ALIGN];
    aligns.into_iter().flat_map(|align| {
        let largest = isize::MAX as usize - (align - 1);
        [0, 1, 15, 4096, 16 * KIB].map(|less| layout(largest - less, align))
    })
}

#[test]
fn a_size_that_overflows_with_padding_is_refused() {
    for request in overflowing_layouts() {
        let error = Buffer::try_new(request).unwrap_err();
        assert_eq!(error.kind(), HeapErrorKind::TooLarge, "{request:?}");
        assert_eq!(layout(error.size(), error.align()), request);
        assert!(error.to_string().contains(&request.size().to_string()));
        assert!(Buffer::try_zeroed(request).is_err());
        // SAFETY: the size is not zero.
        unsafe { assert!(HEAP.alloc(request).is_null() && HEAP.alloc_zeroed(request).is_null()) };
    }
    assert_heap_works();
}

#[test]
#[cfg(target_pointer_width = "64")]
fn a_size_beyond_the_address_space_is_refused() {
    for power in 57..63 {
        assert!(Buffer::try_new(layout(1 << power, 8)).is_err());
    }
    assert_heap_works();
}

#[test]
fn an_alignment_past_the_limit_is_refused() {
    for power in Heap::MAX_ALIGN.ilog2() + 1..usize::BITS - 1 {
        for size in [0, 1, MIB] {
            let error = Buffer::try_new(layout(size, 1 << power)).unwrap_err();
            assert_eq!(error.kind(), HeapErrorKind::BadAlignment);
            assert!(error.to_string().contains("align"), "{error}");
        }
    }
    assert_heap_works();
}

#[test]
fn a_refused_reallocation_keeps_the_old_block() {
    for size in SIZES {
        let mut buffer = Buffer::untouched(size);
        let written = size.min(MIB);
        // SAFETY: the block is at least this long.
        unsafe { buffer.start().write_bytes(4, written) };
        let usable = buffer.usable_size();
        for request in overflowing_layouts().chain([layout(8, 2 * Heap::MAX_ALIGN)]) {
            assert!(buffer.try_realloc(request).is_err(), "{request:?}");
        }
        assert!(!buffer.resize(isize::MAX as usize - 7));
        assert!(buffer.starts_with(written, 4) && buffer.usable_size() == usable);
    }
    assert_heap_works();
}

#[test]
fn an_impossible_reserve_is_refused() {
    isolated(|| {
        for bytes in [usize::MAX, usize::MAX - 16 * KIB, isize::MAX as usize] {
            assert!(HEAP.reserve(bytes).is_err());
            let stats = HEAP.stats();
            assert!(
                stats.reserved == 0 && stats.peak_committed < SLACK,
                "{stats:?}"
            );
        }
        assert_heap_works();
    });
}

#[derive(Clone, Copy)]
enum Resource {
    AddressSpace,
    /// Private writable mappings: one process's stand-in for a system without overcommit.
    Commit,
}

/// Runs `work` while the process may grow by only `room` bytes.
fn with_room<T>(resource: Resource, room: usize, work: impl FnOnce() -> T) -> T {
    let (resource, used) = match resource {
        Resource::AddressSpace => (libc::RLIMIT_AS, address_space_bytes()),
        Resource::Commit => (libc::RLIMIT_DATA, data_bytes()),
    };
    let mut old = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: both calls get a valid `rlimit`.
    unsafe {
        assert_eq!(libc::getrlimit(resource, &mut old), 0);
        let rlim_cur = (used + room) as libc::rlim_t;
        let tight = libc::rlimit { rlim_cur, ..old };
        assert_eq!(libc::setrlimit(resource, &tight), 0);
    }
    let result = work();
    // SAFETY: as above.
    assert_eq!(unsafe { libc::setrlimit(resource, &old) }, 0);
    result
}

fn exhaust_and_recover(resource: Resource) {
    const ROOM: usize = 320 * MIB;
    let mut held = Vec::with_capacity(ROOM / 30_000);
    with_room(resource, ROOM, || {
        assert_heap_works();
        // Each size can only use what the one before it has freed.
        for size in [MIB, 30_000, 60 * MIB, 5 * MIB] {
            let error = loop {
                match Buffer::try_new(layout(size, 8)) {
                    Ok(buffer) => held.push(buffer),
                    Err(error) => break error,
                }
            };
            let obtained = held.drain(..).count() * size;
            assert_eq!(error.kind(), HeapErrorKind::OutOfMemory);
            assert!(obtained >= ROOM / 2, "{obtained} bytes in blocks of {size}");
            assert_heap_works();
        }
    });
}

#[test]
fn limited_address_space_gives_a_refusal_and_the_heap_works_afterwards() {
    isolated(|| exhaust_and_recover(Resource::AddressSpace));
}

#[test]
fn limited_commit_gives_a_refusal_and_the_heap_works_afterwards() {
    isolated(|| exhaust_and_recover(Resource::Commit));
}

#[test]
fn a_refusal_of_the_very_first_request_is_not_remembered() {
    isolated(|| {
        let errors = with_room(Resource::AddressSpace, 0, || {
            SIZES.map(|size| Buffer::try_new(layout(size, 8)).err())
        });
        for error in errors {
            assert_eq!(error.unwrap().kind(), HeapErrorKind::OutOfMemory);
        }
        assert_heap_works();
        assert!(HEAP.is_thread_warm());
    });
}

#[test]
fn no_call_changes_errno_even_when_the_system_refuses() {
    isolated(|| {
        // SAFETY: `errno` is this thread's own.
        let errno = unsafe { libc::__errno_location() };
        let after = with_room(Resource::AddressSpace, 256 * MIB, || {
            // SAFETY: as above.
            unsafe { errno.write(libc::EDOM) };
            for size in SIZES {
                let mut buffer = Buffer::untouched(size);
                assert!(!buffer.resize(1024 * MIB));
                buffer.free_by_address();
            }
            HEAP.trim();
            // SAFETY: as above.
            unsafe { errno.read() }
        });
        assert_eq!(after, libc::EDOM);
    });
}
