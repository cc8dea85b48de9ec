//! Walks the recorder's live blocks, a few at a time, so that a `fork` or a trim hardly waits.

use std::ops::Range;

use larder_heap::Class;
use larder_sys::lock::Guard;
use larder_sys::thread::nap;

use super::is_in_order;
use super::work::Work;
use crate::record::live::{self, Block, GRANULE_SHIFT, Slice};
use crate::record::{RECLAIMING, mappings};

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

/// Visits all slices in order of address. `visit` says how many slots it has looked at.
fn walk_all(work: &mut Work, mut visit: impl FnMut(&Slice) -> usize) -> Option<()> {
    let mut next = Some(0);
    while let Some(first) = next {
        let mut cost = 0;
        let lock = lock(work)?;
        next = live::visit_slices(&lock, first, |slice| {
            cost += SLICE_COST + visit(&slice) as u64 * SLOT_COST;
            cost < COST_PER_LOCK
        });
        drop(lock);
        work.spend(cost)?;
    }
    Some(())
}

/// Visits the slices that may have a block of `least_size` or more, in order of address.
pub(super) fn walk(
    least_size: usize,
    work: &mut Work,
    mut visit: impl FnMut(&Slice),
) -> Option<()> {
    let most_slots = (SLICE / least_size.max(1)).max(1);
    walk_all(work, |slice| {
        let is_wanted = slice.capacity() <= most_slots;
        if is_wanted {
            visit(slice);
        }
        slice.capacity() * usize::from(is_wanted)
    })
}

/// The memory that a block of this size takes.
pub(super) fn room(size: usize) -> usize {
    Class::of_size(size.max(1)).map_or(size.next_multiple_of(SLICE), |it| it.size())
}

/// Where the recorder keeps its records and tables, which point to no block. Parts that are quicker
/// to read than to skip are left out.
pub(super) fn places_of_records(work: &mut Work) -> Option<Vec<Range<usize>>> {
    const LEAST_BYTES: usize = 8192;
    let mut places = Vec::from_iter(mappings::all());
    walk_all(work, |slice| {
        let place = slice.place();
        usize::from(place.len() >= 512 && try_push(&mut places, place, usize::MAX)) * 8
    })?;
    places.sort_unstable_by_key(|it| it.start);
    places.dedup_by(|next, last| {
        let is_joined = next.start <= last.end;
        if is_joined {
            last.end = last.end.max(next.end);
        }
        is_joined
    });
    places.retain(|it| it.len() >= LEAST_BYTES);
    Some(places)
}

/// For each of these granules, which are in order and lie in no block of a list that was begun at
/// `listed_ms`: whether it has been part of one freed block ever since.
pub(super) fn stayed_freed(
    granules: &[usize],
    listed_ms: u32,
    work: &mut Work,
) -> Option<Vec<bool>> {
    // The record of a freed block outlasts the use of its memory by blocks of other sizes. So this
    // counts the records that cover each granule, by where their numbers change.
    let mut changes = try_filled([0i32; 2], granules.len() + 1)?;
    walk_all(work, |slice| {
        let start = slice.start() >> GRANULE_SHIFT;
        let rest = &granules[granules.partition_point(|&it| it < start)..];
        let reach = start + ((2 * SLICE) >> GRANULE_SHIFT);
        if slice.capacity() > 1 && rest.first().is_none_or(|&it| it >= reach) {
            return 1;
        }
        let mut cover = |range: Range<usize>, is_used: bool| {
            let len = if is_used {
                room(range.len())
            } else {
                range.len()
            };
            for (address, change) in [(range.start, 1), (range.start + len, -1)] {
                let granule = address.div_ceil(1 << GRANULE_SHIFT);
                changes[granules.partition_point(|&it| it < granule)][usize::from(is_used)] +=
                    change;
            }
        };
        for (range, born_ms) in slice.freed() {
            cover(range, is_in_order(listed_ms, born_ms));
        }
        slice.live().for_each(|it| cover(it.range(), true));
        4 * slice.capacity()
    })?;
    let (mut flags, mut freed, mut used) = (try_filled(false, granules.len())?, 0, 0);
    for (flag, change) in flags.iter_mut().zip(changes) {
        (freed, used) = (freed + change[0], used + change[1]);
        *flag = freed > 0 && used == 0;
    }
    Some(flags)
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
        let mut looks = 0;
        for index in part.clone().filter(|&it| !skip(it)) {
            looks += 1;
            if !blocks[index].is_live(&lock) && !try_push(&mut freed, index as u32, usize::MAX) {
                return None;
            }
        }
        drop(lock);
        work.spend(part.len() as u64 + looks * 4 * SLOT_COST)?;
    }
    Some(freed)
}
