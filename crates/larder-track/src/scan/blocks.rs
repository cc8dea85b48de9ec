//! Walks the recorder's live blocks, a few at a time, so that a `fork` or a trim hardly waits.

use larder_sys::lock::Guard;
use larder_sys::thread::nap;

use super::work::Work;
use crate::record::RECLAIMING;
use crate::record::live::{self, Block, Slice};

pub(super) const SLICE: usize = 16 << 10;
/// Further blocks are left out of a list.
const MOST_BLOCKS: usize = 1 << 23;

const SLOT_COST: u64 = 8;
const SLICE_COST: u64 = 32;
const COST_PER_LOCK: u64 = 50_000;
const NAP_COST: u64 = 50_000;

pub(super) fn cost_of_walk() -> u64 {
    live::slot_count() as u64 * SLOT_COST
}

/// A signal handler may have stopped the lock's holder for good, and be waiting for the writer.
fn lock(work: &mut Work) -> Option<Guard<'static, ()>> {
    loop {
        match RECLAIMING.try_lock() {
            Some(lock) => return Some(lock),
            None => work.spend(NAP_COST).map(|()| nap())?,
        }
    }
}

/// Visits the slices that may have a block of `least_size` or more, in order of address.
pub(super) fn walk(
    least_size: usize,
    work: &mut Work,
    mut visit: impl FnMut(&Slice),
) -> Option<()> {
    let most_slots = (SLICE / least_size.max(1)).max(1);
    let mut next = Some(0);
    while let Some(first) = next {
        let mut cost = 0;
        let lock = lock(work)?;
        next = live::visit_slices(&lock, first, |slice| {
            cost += SLICE_COST;
            if slice.capacity() <= most_slots {
                cost += slice.capacity() as u64 * SLOT_COST;
                visit(&slice);
            }
            cost < COST_PER_LOCK
        });
        drop(lock);
        work.spend(cost)?;
    }
    Some(())
}

/// Adds to a list whose size follows the program's, unless it is at `most` or there is no memory.
#[inline]
pub(super) fn try_push<T>(list: &mut Vec<T>, item: T, most: usize) -> bool {
    let has_room = list.len() < most && list.try_reserve(1).is_ok();
    if has_room {
        list.push(item);
    }
    has_room
}

/// `len` copies of a value, unless there is no memory.
pub(super) fn try_filled<T: Clone>(value: T, len: usize) -> Option<Vec<T>> {
    let mut list = Vec::new();
    list.try_reserve_exact(len).ok()?;
    list.resize(len, value);
    Some(list)
}

/// The live blocks of `least_size` or more, in order of address.
pub(super) fn list(least_size: usize, work: &mut Work) -> Option<Vec<Block>> {
    let mut blocks = Vec::new();
    walk(least_size, work, |slice| {
        for block in slice.live().filter(|it| it.size >= least_size) {
            try_push(&mut blocks, block, MOST_BLOCKS);
        }
    })?;
    Some(blocks)
}

/// The indices of the listed blocks that have been freed since, apart from those to `skip`.
pub(super) fn find_freed(
    blocks: &[Block],
    skip: impl Fn(usize) -> bool,
    work: &mut Work,
) -> Option<Vec<u32>> {
    const AT_ONCE: usize = 1024;
    let mut freed = Vec::new();
    for first in (0..blocks.len()).step_by(AT_ONCE) {
        let (lock, part) = (lock(work)?, first..blocks.len().min(first + AT_ONCE));
        for index in part.clone().filter(|&it| !skip(it)) {
            if !blocks[index].is_live(&lock) && !try_push(&mut freed, index as u32, usize::MAX) {
                return None;
            }
        }
        drop(lock);
        work.spend(part.len() as u64 * SLOT_COST)?;
    }
    Some(freed)
}
