//! A system that has run out: a refusal, and a heap that still works.

use larder::HeapErrorKind;
use larder_testkit::isolated;
use larder_testkit::process::{address_space_bytes, data_bytes};

use crate::support::*;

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
