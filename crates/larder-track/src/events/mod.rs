//! Allocations, frees and frames as a stream of events for a viewer, which is Tracy.
//!
//! Tracy ends its capture when an address is allocated twice with no free between, and viewers come
//! and go while blocks live. So the stream remembers which blocks it has announced. Report blocks
//! from inside the tracker, with none of its locks held.

#[cfg(test)]
mod tests;
#[cfg(not(test))]
mod tracy;

use std::ptr::NonNull;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::Category;
use super::announced::Announced;
use larder_sys::keeping_errno;
#[cfg(test)]
use tests::sink;
#[cfg(not(test))]
use tracy as sink;

/// No lock is held while an event is sent: Tracy's unwinder may wait for the loader, which may be
/// allocating. Events for one address keep their order because the sender owns the block.
static ANNOUNCED: Announced<Category> = Announced::new();
static ANY_ANNOUNCED: AtomicBool = AtomicBool::new(false);
static FORKED: AtomicBool = AtomicBool::new(false);

/// Whether a viewer is connected. The first call after one has left forgets what it was told.
#[inline]
fn is_listening() -> bool {
    if FORKED.load(Relaxed) {
        return false;
    }
    let connected = sink::is_connected();
    if !connected && ANY_ANNOUNCED.load(Relaxed) {
        forget_last_viewer();
    }
    connected
}

#[cold]
fn forget_last_viewer() {
    if !ANY_ANNOUNCED.swap(false, Acquire) {
        return;
    }
    // Asked under the locks, so that no block announced to the next viewer is forgotten.
    let is_alone = || {
        let is_connected = sink::is_connected();
        ANY_ANNOUNCED.fetch_or(is_connected, Release);
        !is_connected
    };
    ANNOUNCED.drain_while(is_alone).for_each(drop);
}

/// Call it once the block has been obtained.
pub(super) fn allocated(block: NonNull<u8>, size: usize, category: Category) {
    if !is_listening() {
        return;
    }
    let address = block.addr().get();
    // The last block here may have been freed unseen, between two viewers.
    retract(address);
    keeping_errno(|| sink::allocated(address, size, category));
    // Noted after sending, so that it cannot be forgotten with a viewer that leaves in between.
    if !ANNOUNCED.insert(address, category) {
        keeping_errno(|| sink::freed(address, category));
    }
    ANY_ANNOUNCED.store(true, Release);
}

/// Call it before the block is given up. A block that was never announced is passed over.
pub(super) fn freed(block: NonNull<u8>) {
    if is_listening() {
        retract(block.addr().get());
    }
}

fn retract(address: usize) {
    if let Some(category) = ANNOUNCED.remove(address) {
        keeping_errno(|| sink::freed(address, category));
    }
}

pub(super) fn frame() {
    if !FORKED.load(Relaxed) {
        sink::frame();
    }
}

/// The child has none of Tracy's threads to drain its queue, and may have inherited held locks.
pub(super) fn after_fork_in_child() {
    FORKED.store(true, Relaxed);
}
