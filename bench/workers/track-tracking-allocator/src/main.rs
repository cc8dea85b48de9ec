//! The hot pair under tracking-allocator. It leaves counting to its user: this keeps each group's
//! live bytes, the least that makes it a tracker.

use std::alloc::System;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use tracking_allocator::{
    AllocationGroupId, AllocationGroupToken, AllocationRegistry, AllocationTracker, Allocator,
};

#[global_allocator]
static HEAP: Allocator<System> = Allocator::system();

/// On a cache line of its own, so that threads in different groups share nothing.
#[repr(align(128))]
struct LiveBytes(AtomicUsize);

static GROUPS: [LiveBytes; 16] = [const { LiveBytes(AtomicUsize::new(0)) }; 16];

fn live_bytes(group: AllocationGroupId) -> &'static AtomicUsize {
    &GROUPS[group.as_usize().get() % GROUPS.len()].0
}

struct Counter;

impl AllocationTracker for Counter {
    fn allocated(&self, _: usize, size: usize, _: usize, group: AllocationGroupId) {
        live_bytes(group).fetch_add(size, Relaxed);
    }

    fn deallocated(
        &self,
        _: usize,
        size: usize,
        _: usize,
        group: AllocationGroupId,
        _: AllocationGroupId,
    ) {
        live_bytes(group).fetch_sub(size, Relaxed);
    }
}

/// A token cannot be entered by two threads at once, so each has its own group.
fn attribute(work: &mut dyn FnMut()) {
    let mut token = AllocationGroupToken::register().expect("a group is left");
    let _guard = token.enter();
    work();
}

fn main() -> std::process::ExitCode {
    AllocationRegistry::set_global_tracker(Counter).expect("no tracker is set yet");
    AllocationRegistry::enable_tracking();
    bench_kit::worker::main(&heap_cases::hot_pair_cases!(attribute))
}
