//! The record of each block that a checker's `malloc` has given to the program.

use std::alloc::Layout;
use std::ptr::NonNull;

use hashbrown::HashTable;
use larder_core::checker::hiding_lock;
use larder_core::{AllocError, Allocator};
use larder_sys::fork::{self, Handlers, Stage};
use larder_sys::lock::Lock;
use larder_sys::{Native, Os};

#[derive(Clone, Copy)]
pub(super) struct Record {
    /// Inverted, since a leak checker would take the address itself for a reference.
    key: usize,
    pub(super) size: usize,
    pub(super) stand_in: NonNull<u8>,
}

// SAFETY: it only describes memory, which any thread may use.
unsafe impl Send for Record {}

/// The records cannot lie in the heap that they describe.
struct Pages;

// SAFETY: each block is a reservation of its own, and no table is aligned to more than a page.
unsafe impl Allocator for Pages {
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        let len = layout.size().next_multiple_of(Native.page_size());
        let start = (Native.reserve(len, Native.page_size(), 0)).ok_or(AllocError)?;
        // SAFETY: the range is one new reservation.
        unsafe {
            if !Native.commit(start, len) {
                Native.release(start, len);
                return Err(AllocError);
            }
        }
        Ok(NonNull::slice_from_raw_parts(start, layout.size()))
    }

    unsafe fn deallocate(&self, start: NonNull<u8>, layout: Layout) {
        // SAFETY: passed on to the caller.
        unsafe { Native.release(start, layout.size().next_multiple_of(Native.page_size())) }
    }
}

type Shard = HashTable<Record, Pages>;

static SHARDS: [Lock<Shard>; 16] = [const { Lock::new(HashTable::new_in(Pages)) }; _];

fn hash(key: usize) -> u64 {
    let spread = (key as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    spread ^ spread >> 32
}

fn with_shard<R>(address: NonNull<u8>, work: impl FnOnce(&mut Shard, usize) -> R) -> R {
    let key = !address.addr().get();
    hiding_lock(|| {
        work(
            &mut SHARDS[(hash(key) >> 48) as usize % SHARDS.len()].lock(),
            key,
        )
    })
}

/// Says whether there was memory for the record. The block has none yet.
pub(super) fn insert(block: NonNull<u8>, size: usize, stand_in: NonNull<u8>) -> bool {
    with_shard(block, |shard, key| {
        let has_room = shard.try_reserve(1, |it| hash(it.key)).is_ok();
        if has_room {
            let record = Record {
                key,
                size,
                stand_in,
            };
            shard.insert_unique(hash(key), record, |it| hash(it.key));
        }
        has_room
    })
}

pub(super) fn find(block: NonNull<u8>) -> Option<Record> {
    with_shard(block, |shard, key| {
        shard.find(hash(key), |it| it.key == key).copied()
    })
}

pub(super) fn take(block: NonNull<u8>) -> Option<Record> {
    with_shard(block, |shard, key| {
        Some(
            shard
                .find_entry(hash(key), |it| it.key == key)
                .ok()?
                .remove()
                .0,
        )
    })
}

/// Takes time in proportion to the blocks, unless one starts at the address.
pub(super) fn contains(address: NonNull<u8>) -> bool {
    let holds = |it: &Record| address.addr().get().wrapping_sub(!it.key) < it.size;
    let is_inside = || SHARDS.iter().any(|shard| shard.lock().iter().any(holds));
    find(address).is_some() || hiding_lock(is_inside)
}

pub(super) fn watch_forks() {
    unsafe fn before() {
        // SAFETY: `after` undoes just this, and no thread holds two of the locks.
        SHARDS.iter().for_each(|it| unsafe { it.hold_for_fork() });
    }

    unsafe fn after() {
        // SAFETY: `before` took them.
        SHARDS
            .iter()
            .for_each(|it| unsafe { it.release_after_fork() });
    }

    let handlers = &Handlers {
        before,
        in_parent: after,
        in_child: after,
    };
    fork::watch(Stage::Checked, handlers);
}
