//! The recorder: which site each sampled or fully tracked block came from. `docs/stacks.md` gives
//! the design.
//!
//! No allocation or free waits for another thread here, and no table moves when it grows.

pub(crate) mod at_peak;
mod block;
#[cfg_attr(not(feature = "capture"), allow(dead_code))]
mod changed;
mod hash;
mod index;
#[cfg(feature = "capture")]
pub(crate) mod live;
pub(crate) mod mappings;
mod peak;
pub(super) mod ranking;
pub(super) mod recorder;
mod shard;
mod shortcuts;
pub(super) mod side_table;
pub(super) mod sites;
mod stacks;
pub(super) mod table;
#[cfg(test)]
mod tests;
mod walk;

use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, fence};

pub(super) use block::Record;
use recorder::{Entered, Pinned};
pub(super) use recorder::{Recorder, requested_bytes};
use shard::Moment;
#[cfg(feature = "capture")]
pub(super) use shard::SiteStats;
pub(super) use side_table::RECLAIMING;
use side_table::{GONE, SideTable, Slot};
#[cfg(feature = "capture")]
pub(super) use stacks::STACK_IDS;
use stacks::Stacks;
use walk::{recognise, walk};

use super::category::Category;
use super::fault::{self, FaultKind};
use super::frames::PERIOD;
use super::hooks::{Origin, RECORDED};
use super::settings::Level;
use super::stack::{self, Stack};
use super::thread::{INSIDE, Thread};
use super::{guard, internal, usage};
use larder_heap::thread::CENTRAL;
use larder_heap::{process, tags};
use larder_sys::{Native, Os};
use larder_unwind::{self as unwind, Address, Start};

/// A slot for every block of a slice: for full tracking, and for samples where they are dense.
static RECORDS: SideTable = SideTable::new();
/// A few slots for each slice, and then some more where those are taken.
static SAMPLES: [SideTable; 2] = [const { SideTable::new() }; 2];
const SAMPLE_SLOTS: [u32; 2] = [4, 32];
const LIVE: u8 = GONE + 1;

/// The stacks that free blocks, for the `guard` level. They have no statistics.
static FREE_STACKS: Stacks = Stacks::new();
/// Stands for their category among the shortcuts.
const FREE_LABEL: u16 = u16::MAX;

static HAS_ESTIMATES: AtomicBool = AtomicBool::new(false);

/// How many slots a thread looks at when it is its turn to reclaim.
const RECLAIM_BUDGET: usize = 2048;

impl Moment {
    #[inline(always)]
    fn now(thread: Thread) -> Self {
        static LAST_THREAD: AtomicU32 = AtomicU32::new(0);

        let number = &thread.state().number;
        if number.get() == 0 {
            number.set(LAST_THREAD.fetch_add(1, Relaxed).wrapping_add(1));
        }
        Self {
            thread: number.get(),
            period: PERIOD.load(Relaxed),
            ms: Native.now_ms() as u32,
        }
    }
}

/// Runs `work` inside the tracker, with the thread's recorder. `None` means that there was no memory.
#[inline(always)]
pub(super) fn enter<R>(thread: Thread, work: impl FnOnce(&mut Entered) -> Option<R>) -> Option<R> {
    #[cfg(feature = "capture")]
    let _time = thread.0.sample(larder_heap::stopwatch::Account::Tracker);
    thread.inside(
        #[inline(always)]
        || work(&mut Entered::new(thread)?),
    )
}

/// Whether any statistic is scaled up from a sample.
#[cfg(feature = "capture")]
pub(super) fn has_estimates() -> bool {
    HAS_ESTIMATES.load(Relaxed)
}

/// The memory of the tables that are not in the tracker's heap.
pub(super) fn table_bytes() -> usize {
    table::mapped_bytes() + usize::from(sites::last() > 0) * unwind::TABLE_BYTES
}

/// Records a new block, if the level or the sampler says so, and returns its site if it did.
#[inline(always)]
pub(super) fn allocation(
    thread: Thread,
    level: Level,
    block: NonNull<u8>,
    (size, usable): (usize, usize),
    category: Category,
    resized: Option<Origin>,
) -> Option<u32> {
    let estimate = match level >= Level::Full {
        true => 0,
        false => thread.sample(category, usable)?,
    };
    let chain = match resized {
        None => 0,
        Some(Origin::Recorded(before)) => before.chain.saturating_add(1),
        Some(_) => 1,
    };
    let record = Record {
        size,
        shard: 0,
        estimate,
        period: 0,
        born_ms: 0,
        thread: 0,
        chain,
        category,
    };
    let depth = stack::depth(chain > 0) + usize::from(level == Level::Guard) * stack::GUARD_FRAMES;
    let site = Start::with(
        depth,
        #[inline(always)]
        |start| add(thread, start, depth, block, usable, record),
    );
    #[cfg(any(feature = "tracy-events", test))]
    if site.is_some() && estimate == 0 {
        thread.inside(|| super::events::allocated(block, size, category));
    }
    site
}

#[inline(never)]
fn add(
    thread: Thread,
    start: &Start,
    depth: usize,
    block: NonNull<u8>,
    usable: usize,
    mut record: Record,
) -> Option<u32> {
    let address = block.addr().get();
    RECORDS.prefetch(address);
    #[cfg(feature = "capture")]
    super::scan::offer_registers();
    let now = Moment::now(thread);
    (record.thread, record.period, record.born_ms) = (now.thread, now.period, now.ms);
    let site = enter(
        thread,
        #[inline(always)]
        |entered| {
            // A record that names this thread is taken to lie in its outer recorder's shard.
            if entered.is_nested {
                record.thread = 0;
            }
            record.shard = find_shard(entered, start, depth, &record)?;
            let pin = entered.pin_across(
                address,
                #[inline(always)]
                |recorder| {
                    count_requested(recorder, &record, 1);
                    sites::count_allocation(recorder, &record).unwrap_or_else(|| fence(SeqCst));
                },
            );
            let is_stored = store(&pin, usable, &record);
            drop(pin);
            if !is_stored {
                count_end(entered, thread, &record);
            }
            is_stored.then(|| sites::site_of_shard(record.shard))
        },
    );
    if site.is_none() {
        usage::count_untracked();
    }
    site
}

/// The thread's shard of the caller's site. Past a limit, it is that of the site with no stack.
#[inline(always)]
fn find_shard(entered: &mut Entered, start: &Start, depth: usize, record: &Record) -> Option<u32> {
    let (recorder, category) = (entered.recorder(), record.category);
    let look_up = |stack: &[Address]| sites::shard_of_stack(recorder, category, stack);
    let shard = if record.is_exact() {
        recognise(entered, start, category.index() as u16, depth, look_up)
    } else {
        if !HAS_ESTIMATES.load(Relaxed) {
            HAS_ESTIMATES.store(true, Relaxed);
        }
        // Samples are too few for shortcuts to repay their memory.
        walk(start, depth, |stack, _| look_up(stack))
    };
    shard.or_else(|| look_up(&[]).inspect(|_| usage::count_untracked()))
}

/// Says whether there was memory for the record.
#[inline(always)]
fn store(pin: &Pinned, usable: usize, record: &Record) -> bool {
    let sparse = (!record.is_exact()).then(|| sparse_slot(pin));
    let slot = sparse.flatten().or_else(|| RECORDS.slot(pin, usable));
    slot.inspect(|slot| slot.write(pin.address(), LIVE, record.pack()))
        .is_some()
}

fn sparse_slot<'a>(pin: &'a Pinned) -> Option<&'a Slot> {
    (SAMPLES.iter().zip(SAMPLE_SLOTS)).find_map(|(table, count)| table.sparse_slot(pin, count))
}

#[inline(always)]
fn take(pin: &Pinned) -> Option<Record> {
    let take = |slot: &Slot| slot.change(pin.address(), LIVE, GONE);
    let words = RECORDS.find(pin).and_then(take);
    words.or_else(|| take_sample(pin)).map(Record::unpack)
}

#[inline(never)]
fn take_sample(pin: &Pinned) -> Option<side_table::Words> {
    let mut slots = SAMPLES.iter().flat_map(|table| table.find_sparse(pin));
    slots.find_map(|slot| slot.change(pin.address(), LIVE, GONE))
}

#[inline(always)]
fn count_requested(recorder: &Recorder, record: &Record, sign: i64) {
    if record.is_exact() {
        (recorder.add_requested(record.category, sign * record.size as i64))
            .unwrap_or_else(usage::count_untracked);
    }
}

#[inline(always)]
fn count_end(entered: &Entered, thread: Thread, record: &Record) {
    let (recorder, now) = (entered.recorder(), Moment::now(thread));
    recorder.charge(record.weight().min(64) as usize);
    count_requested(recorder, record, -1);
    let shard = match record.thread == now.thread && !entered.is_nested {
        true => Some(record.shard),
        false => sites::shard_of_site(recorder, sites::site_of_shard(record.shard)),
    };
    (shard.and_then(|shard| sites::count_free(recorder, shard, record, now)))
        .unwrap_or_else(usage::count_untracked);
}

/// Takes out the record of a block that is being freed, or if not `is_final`, resized. `None` means
/// that the block must be left alone: it is no live block, which has been reported, or there is no
/// memory to count in. Any address may be given.
#[inline(never)]
pub(super) fn detach(thread: Thread, block: NonNull<u8>, is_final: bool) -> Option<Origin> {
    RECORDS.prefetch(block.addr().get());
    let record = enter(
        thread,
        #[inline(always)]
        |entered| {
            let record = take(&entered.pin(block.addr().get()));
            if let Some(record) = record.as_ref().filter(|_| is_final) {
                count_end(entered, thread, record);
            }
            Some(record)
        },
    );
    let Some(record) = record else {
        usage::count_untracked();
        return None;
    };
    #[cfg(feature = "capture")]
    if let Some(record) = record.as_ref().filter(|it| is_final && it.is_exact()) {
        let listed = || live::Block::new(block.addr().get(), record);
        // SAFETY: it had a record, so it is a live block, and it is being freed.
        unsafe { super::scan::before_free(block, record.size, listed) };
    }
    #[cfg(any(feature = "tracy-events", test))]
    if record.is_some_and(|record| record.is_exact()) {
        thread.inside(|| super::events::freed(block));
    }
    record
        .map(Origin::Recorded)
        .or_else(|| examine_unrecorded(thread, block))
}

/// Tells a block from another level, or of the tracker's own, from a bad address.
#[cold]
#[inline(never)]
fn examine_unrecorded(thread: Thread, block: NonNull<u8>) -> Option<Origin> {
    let is_block = CENTRAL.has_block_at(block) || internal::HEAP.has_block_at(block);
    if is_block {
        // SAFETY: the recorder runs only once tags are enabled, and the block's span is in use.
        let tag = unsafe { tags::of(block) };
        let was = tag.load(Relaxed);
        if was != RECORDED {
            // With this tag and no record, a second free will be recognised.
            tag.store(RECORDED, Relaxed);
            // SAFETY: as above.
            return Some(unsafe { Origin::from_tag(block, was) });
        }
    }
    let last_here = enter(thread, |entered| {
        let pin = entered.pin(block.addr().get());
        let slot = RECORDS.find(&pin)?;
        let record = slot
            .state_of(pin.address())
            .map(|_| Record::unpack(slot.read()))?;
        Some((
            record.size,
            sites::stack(sites::site_of_shard(record.shard)),
        ))
    });
    let (size, allocated_at) = last_here.unzip();
    let kind = if is_block || size.is_some() {
        FaultKind::DoubleFree
    } else {
        FaultKind::ForeignFree
    };
    fault::report(thread, kind, block, size, allocated_at);
    None
}

/// Counts the end of a detached block that has been resized.
pub(super) fn retire(thread: Thread, _block: NonNull<u8>, record: Record) {
    enter(thread, |entered| {
        count_end(entered, thread, &record);
        Some(())
    });
}

/// Puts back the record of a block that could not be resized, and says whether there was room.
#[cold]
pub(super) fn restore(thread: Thread, block: NonNull<u8>, usable: usize, record: Record) -> bool {
    let store =
        |entered: &mut Entered| Some(store(&entered.pin(block.addr().get()), usable, &record));
    let has_room = enter(thread, store) == Some(true);
    if !has_room {
        retire(thread, block, record);
        usage::count_untracked();
    }
    #[cfg(any(feature = "tracy-events", test))]
    if has_room && record.is_exact() {
        thread.inside(|| super::events::allocated(block, record.size, record.category));
    }
    has_room
}

/// A number for the caller's stack, which is freeing a block, unless there is no room for it.
#[inline(always)]
pub(super) fn free_stack_here(thread: Thread) -> Option<u32> {
    let depth = stack::depth(true) + stack::GUARD_FRAMES;
    let look_up = |stack: &[Address]| FREE_STACKS.id(0, stack, drop);
    let number = Start::with(
        depth,
        #[inline(always)]
        |start| {
            enter(thread, |it| {
                recognise(it, start, FREE_LABEL, depth, look_up)
            })
        },
    );
    if number.is_none() {
        usage::count_untracked();
    }
    number
}

/// The thread is inside the tracker.
pub(super) fn free_stack(number: u32) -> Stack {
    FREE_STACKS.copy(number)
}

fn side_tables() -> impl Iterator<Item = &'static SideTable> {
    [&RECORDS, &guard::BLOCKS].into_iter().chain(&SAMPLES)
}

/// The thread is inside the tracker.
#[cold]
#[inline(never)]
fn reclaim_some() {
    if side_tables().any(SideTable::has_spare)
        && let Some(lock) = RECLAIMING.try_lock()
    {
        side_tables().for_each(|table| table.reclaim_some(&lock, RECLAIM_BUDGET));
    }
}

fn watch_trims() {
    process::GIVE_UP_SPARE_MEMORY.get_or_init(|| give_up_spare_memory);
}

fn give_up_spare_memory() {
    guard::empty_quarantine();
    let is_inside = Thread::current().is_some_and(|thread| thread.has(INSIDE));
    if !is_inside && side_tables().any(SideTable::has_spare) {
        internal::run(|| {
            let lock = RECLAIMING.lock();
            side_tables().for_each(|table| table.reclaim_all(&lock));
        });
        internal::HEAP.trim(None);
    }
}
