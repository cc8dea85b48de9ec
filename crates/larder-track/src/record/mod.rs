//! The recorder: which site each sampled or fully tracked block came from.
//!
//! One lock guards it. Stacks are unwound before it is taken, and only the tracker's own heap is used
//! under it.

pub(super) mod frees;
pub(super) mod hash;
mod histogram;
mod index;
mod live;
pub(super) mod ranking;
pub(super) mod sampler;
mod shortcuts;
pub(super) mod sites;

use std::ptr::NonNull;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use frees::Frees;
use live::LiveBlocks;
use shortcuts::Shortcuts;
use sites::{SITE_LIMIT, Sites};

use super::category::Category;
use super::fault::{self, FaultKind};
use super::frames::PERIOD;
use super::hooks::{Origin, RECORDED};
use super::settings::{Level, SAMPLE_INTERVAL};
use super::stack::{self, Stack};
use super::tenant::Thread;
use super::{internal, usage};
use larder_heap::tags;
use larder_heap::thread::CENTRAL;
use larder_sys::lock::Lock;
use larder_sys::{Native, Os};
use larder_unwind::{self as unwind, Address, Start};

/// How many of the latest frees are remembered, to tell where a block freed twice came from.
const RECENT_FREES: usize = 1 << 14;

/// What is known of one live block.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Record {
    size: usize,
    site: u32,
    /// How many blocks it stands for.
    weight: u32,
    period: u32,
    born_ms: u32,
    thread: u32,
    /// How many reallocations in a row have led to it.
    chain: u16,
    pub(super) category: Category,
    /// One if it was made under full tracking. A `bool` would lend its spare values to the enums that
    /// hold records, which are then copied in unaligned pieces that stall the processor.
    exact: u8,
}

impl Record {
    #[inline(always)]
    fn is_exact(&self) -> bool {
        self.exact != 0
    }
}

#[derive(Clone, Copy)]
struct Freed {
    address: usize,
    size: usize,
    site: u32,
}

pub(super) struct Recorder {
    live: LiveBlocks,
    shortcuts: Shortcuts,
    pub(super) sites: Sites,
    frees: Frees,
    /// A ring, of which `next_freed` is the oldest entry once it is full.
    freed: Vec<Freed>,
    next_freed: usize,
    /// Whether any figure is scaled up from a sample.
    pub(super) has_estimates: bool,
}

pub(super) static RECORDER: Lock<Recorder> = Lock::new(Recorder {
    live: LiveBlocks::new(),
    shortcuts: Shortcuts::new(),
    sites: Sites::new(SITE_LIMIT),
    frees: Frees::new(),
    freed: Vec::new(),
    next_freed: 0,
    has_estimates: false,
});

impl Thread {
    #[inline]
    fn number(self) -> u32 {
        static LAST: AtomicU32 = AtomicU32::new(0);

        let number = &self.tenant().number;
        if number.get() == 0 {
            number.set(LAST.fetch_add(1, Relaxed).wrapping_add(1));
        }
        number.get()
    }
}

impl Recorder {
    /// The site of a stack, or past the limit, its category's site without one.
    fn site(&mut self, category: Category, stack: &[Address]) -> Option<(u32, bool)> {
        match self.sites.id(category, stack) {
            Some(id) => Some((id, !stack.is_empty())),
            None => Some((self.sites.id(category, &[])?, false)),
        }
    }

    #[inline(always)]
    fn add(&mut self, block: NonNull<u8>, usable: usize, record: Record) -> Option<u32> {
        self.live.insert(block.addr().get(), usable, record)?;
        self.sites.touch(record.site).count_allocation(&record);
        self.has_estimates |= !record.is_exact();
        Self::adjust_requested(&record, u64::wrapping_add);
        Some(record.site)
    }

    /// The caller holds the lock.
    #[inline]
    fn adjust_requested(record: &Record, operation: fn(u64, u64) -> u64) {
        if record.is_exact() {
            let requested = &usage::REQUESTED[record.category.index()];
            requested.store(
                operation(requested.load(Relaxed), record.size as u64),
                Relaxed,
            );
        }
    }

    #[inline(always)]
    fn retire(&mut self, thread: Thread, block: NonNull<u8>, record: &Record) {
        let (period, now_ms) = (PERIOD.load(Relaxed), Native.now_ms() as u32);
        self.sites
            .touch(record.site)
            .count_free(record, thread.number(), period, now_ms);
        Self::adjust_requested(record, u64::wrapping_sub);
        if record.is_exact() {
            let freed = Freed {
                address: block.addr().get(),
                size: record.size,
                site: record.site,
            };
            if let Some(oldest) = self.freed.get_mut(self.next_freed) {
                *oldest = freed;
            } else if self.freed.try_reserve(1).is_ok() {
                self.freed.push(freed);
            } else {
                return;
            }
            self.next_freed = (self.next_freed + 1) % RECENT_FREES;
        }
    }

    /// The size and stack of the last block that was freed at an address.
    fn last_freed(&self, block: NonNull<u8>) -> Option<(usize, Stack)> {
        let (newer, older) = self.freed.split_at(self.next_freed);
        let freed = older
            .iter()
            .chain(newer)
            .rfind(|freed| freed.address == block.addr().get())?;
        Some((freed.size, self.sites.copy_stack(freed.site)))
    }
}

/// The thread is inside the tracker.
pub(super) fn stack_of_site(site: u32) -> Stack {
    RECORDER.lock().sites.copy_stack(site)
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
    let is_exact = level >= Level::Full;
    let sample = || thread.tenant().sampler.sample(size, SAMPLE_INTERVAL.get());
    let weight = is_exact.then_some(1).or_else(sample)?;
    let chain = match resized {
        None => 0,
        Some(Origin::Recorded(before)) => before.chain.saturating_add(1),
        Some(_) => 1,
    };
    let (period, born_ms) = (PERIOD.load(Relaxed), Native.now_ms() as u32);
    let record = Record {
        size,
        site: 0,
        weight,
        period,
        born_ms,
        thread: thread.number(),
        chain,
        category,
        exact: is_exact.into(),
    };
    let depth = stack::depth(chain > 0) + usize::from(level == Level::Guard) * stack::GUARD_FRAMES;
    let site = Start::with(
        depth,
        #[inline(always)]
        |start| add_from(thread, start, depth, block, usable, record),
    );
    #[cfg(any(feature = "tracy", test))]
    if site.is_some() && is_exact {
        thread.inside(|| super::events::allocated(block, size, category));
    }
    site
}

#[inline(always)]
fn add_from(
    thread: Thread,
    start: &Start,
    depth: usize,
    block: NonNull<u8>,
    usable: usize,
    record: Record,
) -> Option<u32> {
    let added = thread.inside(
        #[inline(always)]
        || {
            // Samples are too few for shortcuts to repay their memory.
            if record.is_exact() {
                let mut recorder = RECORDER.lock();
                // Unlocking waits for the record to be written, so its line should be here by then.
                recorder.live.prefetch(block.addr().get());
                if let Some(site) = recorder.shortcuts.site(start, record.category, depth) {
                    return recorder.add(block, usable, Record { site, ..record });
                }
            }
            add_by_walking(start, depth, block, usable, record)
        },
    );
    if added.is_none() {
        usage::count_untracked();
    }
    added
}

#[inline(never)]
fn add_by_walking(
    start: &Start,
    depth: usize,
    block: NonNull<u8>,
    usable: usize,
    record: Record,
) -> Option<u32> {
    let mut stack = [Address::default(); stack::CAPACITY];
    let (len, footprint) = unwind::capture_from(start, &mut stack[..depth]);
    let mut recorder = RECORDER.lock();
    let (site, is_own) = recorder.site(record.category, &stack[..len])?;
    if !is_own {
        usage::count_untracked();
    } else if let Some(footprint) = footprint.as_ref().filter(|_| record.is_exact()) {
        recorder
            .shortcuts
            .add(start, record.category, depth, footprint, site);
    }
    recorder.add(block, usable, Record { site, ..record })
}

/// Takes out the record of a block that is being freed, or if not `is_final`, resized. `None` means
/// that it is no live block, which has been reported. Any address may be given.
#[inline(always)]
pub(super) fn detach(thread: Thread, block: NonNull<u8>, is_final: bool) -> Option<Origin> {
    let record = thread.inside(
        #[inline(always)]
        || {
            let mut recorder = RECORDER.lock();
            let record = recorder.live.remove(block.addr().get())?;
            if is_final {
                recorder.retire(thread, block, &record);
            }
            Some(record)
        },
    );
    #[cfg(any(feature = "tracy", test))]
    if record.is_some_and(|record| record.is_exact()) {
        thread.inside(|| super::events::freed(block));
    }
    record
        .map(Origin::Recorded)
        .or_else(|| examine_stranger(thread, block))
}

/// Tells a block from another level, or of the tracker's own, from a bad address.
#[cold]
#[inline(never)]
fn examine_stranger(thread: Thread, block: NonNull<u8>) -> Option<Origin> {
    let is_block = CENTRAL.has_block_at(block) || internal::HEAP.has_block_at(block);
    if is_block {
        // SAFETY: the recorder runs only once tags are enabled, and the block's span is in use.
        let tag = unsafe { tags::of(block) };
        let was = tag.load(Relaxed);
        if was != RECORDED {
            // With this tag and no record, a second free will be recognised.
            tag.store(RECORDED, Relaxed);
            return Some(Origin::from_tag(was));
        }
    }
    let (size, allocated_at) = thread.inside(|| RECORDER.lock().last_freed(block)).unzip();
    let kind = if is_block || size.is_some() {
        FaultKind::DoubleFree
    } else {
        FaultKind::ForeignFree
    };
    fault::report(thread, kind, block, size, allocated_at);
    None
}

/// Counts the end of a detached block that has been resized.
pub(super) fn retire(thread: Thread, block: NonNull<u8>, record: Record) {
    thread.inside(|| RECORDER.lock().retire(thread, block, &record));
}

/// Puts back the record of a block that could not be resized, and says whether there was room.
#[cold]
pub(super) fn restore(thread: Thread, block: NonNull<u8>, usable: usize, record: Record) -> bool {
    thread.inside(|| {
        let mut recorder = RECORDER.lock();
        let has_room = recorder
            .live
            .insert(block.addr().get(), usable, record)
            .is_some();
        if !has_room {
            recorder.retire(thread, block, &record);
            usage::count_untracked();
        }
        drop(recorder);
        #[cfg(any(feature = "tracy", test))]
        if has_room && record.is_exact() {
            super::events::allocated(block, record.size, record.category);
        }
        has_room
    })
}
