//! The scans on this process's own memory, and how much work they take.

use std::alloc::Layout;
use std::ptr::NonNull;

use larder_testkit::isolated;

use super::registers::{Cleared, Threads};
use super::*;
use crate::hooks::{allocate, free};

fn block(size: usize) -> NonNull<usize> {
    let layout = Layout::from_size_align(size, 16).unwrap();
    allocate(layout, false).unwrap().cast()
}

/// Adds blocks in the shapes that cost each scan most. The list keeps those that are not lost.
fn plant(units: usize, kept: &mut Vec<NonNull<usize>>) {
    // SAFETY: each block is written within its size, and freed at most once.
    unsafe {
        // Chains of lost blocks, each with a freed owner that still points to it.
        for _ in 0..units * 20 {
            let links = Vec::from_iter((0..20).map(|_| block(48)));
            for pair in links.windows(2) {
                pair[1].add(2).write(pair[0].addr().get());
            }
            free(links[19].cast());
        }
        let thinned = Vec::from_iter((0..units * 400).map(|_| block(128)));
        for (index, small) in thinned.into_iter().enumerate() {
            match index % 16 {
                0 => kept.push(small),
                _ => free(small.cast()),
            }
        }
        for _ in 0..units * 20 {
            let twin = block(4096);
            (0..4096 / size_of::<usize>()).for_each(|index| twin.add(index).write(index));
            kept.push(twin);
        }
        kept.extend((0..units).map(|_| block(untouched::LEAST_SIZE)));
    }
}

/// What the two scans of each kind cost that first find the waste and then confirm it.
fn costs() -> [u64; 3] {
    let mut scanner = Scanner::new(true, false);
    let costs = JOBS.map(|job| {
        let mut go_on = || true;
        let mut work = Work::new(u64::MAX, &mut go_on);
        (0..2).for_each(|_| scanner.run(job, scanner.moment(false), &mut work).unwrap());
        work.spent()
    });
    assert!(!scanner.duplicates.findings().is_empty());
    assert!(!scanner.fragmentation.findings().is_empty());
    assert!(scanner.unreachable.is_undecided());
    costs
}

#[test]
fn ten_times_the_blocks_cost_each_scan_at_most_twelve_times_the_work() {
    isolated(|| {
        settings::set_level(Level::Full).unwrap();
        let mut kept = Vec::new();
        plant(10, &mut kept);
        let few = costs();
        plant(90, &mut kept);
        for (few, many) in few.into_iter().zip(costs()) {
            assert!((2 * few..=12 * few).contains(&many), "{few} and {many}");
        }
        std::hint::black_box(kept);
    });
}

#[test]
fn a_thread_that_hides_its_registers_holds_no_block_from_after_it_last_ran() {
    isolated(|| {
        let started_ms = Native.now_ms() as u32;
        std::thread::spawn(|| {
            loop {
                std::thread::park();
            }
        });
        let (inspector, mut threads) = (Inspector::open().unwrap(), Threads::default());
        let mut go_on = || true;
        let mut work = Work::new(u64::MAX, &mut go_on);
        let cleared = loop {
            match threads.visit_registers(&inspector, 3, &mut work, |_, _| ()) {
                Some(Cleared::None) => {}
                cleared => break cleared.unwrap(),
            }
        };
        assert!(!cleared.has(started_ms));
        assert!(cleared.has((Native.now_ms() + 1) as u32));
    });
}
