//! Each tool of the kit notices the fault it is there for.

use std::ptr::NonNull;
use std::thread;

use larder_testkit::{Fault, Rng, Shadow, isolated};

/// Zeroed memory that lasts for the whole test.
fn memory(size: usize) -> NonNull<u8> {
    NonNull::from(vec![0_u8; size].leak()).cast()
}

#[test]
fn every_kind_of_overlap_is_caught_and_touching_is_not() {
    let shadow = Shadow::new();
    shadow.claim(100, 50, 1).unwrap();
    for (start, size) in [(100, 50), (99, 2), (149, 2), (120, 1), (0, 1000)] {
        let (new, live) = (start..start + size, 100..150);
        let overlap = Fault::Overlap { new, live };
        assert_eq!(shadow.claim(start, size, 1), Err(overlap));
    }
    for (start, size) in [(90, 10), (150, 10), (120, 0)] {
        shadow.claim(start, size, 1).unwrap();
    }
    assert_eq!(shadow.live(), [90..100, 100..150, 150..160]);
}

#[test]
fn misalignment_and_broken_bounds_are_caught() {
    let shadow = Shadow::within(64..128);
    let (start, align) = (72, 16);
    let misaligned = Fault::Misaligned { start, align };
    assert_eq!(shadow.claim(start, 8, align), Err(misaligned));
    for (start, size) in [(63, 2), (127, 2), (100, u64::MAX)] {
        let outside = Fault::OutOfBounds { start, size };
        assert_eq!(shadow.claim(start, size, 1), Err(outside));
    }
    shadow.claim(64, 64, 64).unwrap();
}

#[test]
fn a_wrong_or_double_release_is_caught() {
    let shadow = Shadow::new();
    shadow.claim(8, 8, 8).unwrap();
    assert!(shadow.release(8, 4).is_err());
    shadow.release(8, 8).unwrap();
    let not_live = Fault::NotLive { start: 8, size: 8 };
    assert_eq!(shadow.release(8, 8), Err(not_live));
    shadow.claim(8, 8, 8).unwrap();
}

#[test]
fn a_range_given_to_many_threads_is_accepted_once() {
    let shadow = Shadow::new();
    let claim_all = || {
        (0..1000)
            .filter(|n| shadow.claim(n * 8, 8, 8).is_ok())
            .count()
    };
    let accepted: usize = thread::scope(|scope| {
        let threads = [(); 4].map(|()| scope.spawn(claim_all));
        threads.map(|thread| thread.join().unwrap()).iter().sum()
    });
    assert_eq!(accepted, 1000);
}

#[test]
fn a_stray_write_is_caught() {
    let big = 5 << 20;
    for (size, offset) in [(1, 0), (100_000, 70_001), (big, 0), (big, big - 1)] {
        let shadow = Shadow::new();
        // SAFETY: the memory is fresh and `offset` lies inside it.
        let block = unsafe {
            let block = shadow.admit(memory(size), size, 1).unwrap();
            block.verify().unwrap();
            block.start().add(offset).write(0);
            block
        };
        let start = block.start().addr().get() as u64;
        let corrupted = Fault::Corrupted { start, offset };
        assert_eq!(shadow.retire(block).unwrap_err(), corrupted);
    }
}

#[test]
fn a_lost_stretch_inside_a_large_block_is_caught() {
    let size = 8 << 20;
    // SAFETY: the memory is fresh and the stretch lies inside it.
    let block = unsafe {
        let block = Shadow::new().admit(memory(size), size, 1).unwrap();
        block.start().add(size / 2).write_bytes(0, size / 8);
        block
    };
    assert!(matches!(block.verify(), Err(Fault::Corrupted { .. })));
}

#[test]
fn a_dirty_zeroed_block_is_caught() {
    let size = (1 << 20) + 3;
    let (shadow, clean, dirty) = (Shadow::new(), memory(size), memory(size));
    // SAFETY: both blocks are fresh and `size` long.
    let fault = unsafe {
        shadow.admit_zeroed(clean, size, 1).unwrap();
        dirty.add(size - 1).write(1);
        shadow.admit_zeroed(dirty, size, 1).unwrap_err()
    };
    assert!(matches!(fault, Fault::NotZero { offset, .. } if offset == size - 1));
}

#[test]
fn a_reallocation_that_copies_too_little_or_the_wrong_block_is_caught() {
    let reallocate = |new_size: usize, copied: usize, from_other: bool| {
        let (shadow, new) = (Shadow::new(), memory(new_size));
        // SAFETY: every block is fresh, and `copied` fits in both sizes.
        unsafe {
            let [old, other] = [(); 2].map(|()| shadow.admit(memory(100), 100, 1).unwrap());
            new.copy_from(if from_other { &other } else { &old }.start(), copied);
            let old = shadow.retire(old).unwrap();
            shadow.admit_resized(old, new, new_size, 1).is_ok()
        }
    };
    assert!(reallocate(200, 100, false) && reallocate(40, 40, false));
    assert!(!reallocate(200, 99, false) && !reallocate(40, 39, false));
    assert!(!reallocate(200, 100, true));
}

#[test]
fn the_generator_repeats_itself_and_covers_its_ranges() {
    assert_eq!(Rng::new(0).next_u64(), 0xe220_a839_7b1d_cdaf);
    let mut rng = Rng::new(1);
    let mut seen = [false; 41];
    for _ in 0..2000 {
        seen[rng.log_uniform(0..=40)] = true;
        assert!((5..=1000).contains(&rng.log_uniform(5..=1000)));
    }
    assert_eq!(seen, [true; 41]);
}

#[test]
#[should_panic(expected = "the isolated test failed")]
fn an_isolated_test_that_dies_fails() {
    isolated(|| std::process::exit(3));
}

#[test]
#[should_panic(expected = "the isolated test left early")]
fn an_isolated_test_that_leaves_early_fails() {
    isolated(|| std::process::exit(0));
}

#[cfg(target_os = "linux")]
mod linux {
    use larder_testkit::syscalls::{self, SystemCall};
    use larder_testkit::{isolated, process};

    #[test]
    fn a_system_call_is_caught() {
        isolated(|| {
            let outcome = syscalls::forbid(|| (), |()| std::process::id());
            assert_eq!(outcome, Err(SystemCall(libc::SYS_getpid)));
        });
    }

    #[test]
    fn touching_memory_shows_in_every_probe() {
        isolated(|| {
            let size = 40 << 20;
            let (mapped, resident) = (process::address_space_bytes(), process::resident_bytes());
            let start = super::memory(size);
            assert!(process::address_space_bytes() >= mapped + size);
            assert!(process::resident_bytes_in(start, size) < size / 4);
            let faults = process::thread_page_faults();
            // SAFETY: the memory is `size` long.
            unsafe { std::hint::black_box(start).write_bytes(1, size) };
            assert!(process::thread_page_faults() > faults);
            assert!(process::resident_bytes_in(start, size) >= size);
            assert!(process::resident_bytes() >= resident + size - (1 << 20));

            let mappings = process::mapping_count();
            let page = start.as_ptr().map_addr(|at| (at + size / 2) & !0xffff);
            // SAFETY: the page lies inside memory that is not used again.
            unsafe { libc::mprotect(page.cast(), 1, libc::PROT_NONE) };
            assert_eq!(process::mapping_count(), mappings + 2);
        });
    }
}
