//! Each thread's own part of the recorder. It lasts for good, and passes to later threads with the
//! thread's heap.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU32, AtomicUsize, compiler_fence, fence};

use super::at_peak::LastChange;
use super::shortcuts::Shortcuts;
use super::side_table::slice_of;
use super::table::{Lazy, List, Table, Zeroed, chunks};
use crate::category::{CATEGORIES, Category};
use crate::guard::OpenBatch;
use crate::thread::Thread;

static RECORDERS: List<Recorder, { chunks(1 << 22) }> = List::new();

/// A thread reclaims some slots after this many frees.
const FREES_PER_TURN: usize = 1024;

/// Other threads only read it, except for the batch.
#[repr(align(128))]
pub(crate) struct Recorder {
    id: AtomicU32,
    /// Set while the thread is in the recorder. A signal handler that finds it so uses `nested`.
    is_busy: AtomicBool,
    nested: AtomicU32,
    /// The slice whose slots the thread is using, plus one.
    pinned: AtomicUsize,
    /// Counts frees, and as many for a new array, up to the thread's turn to reclaim.
    work: AtomicUsize,
    pub(super) next_extras: AtomicU32,
    /// The start of the list of its shards.
    #[cfg(feature = "capture")]
    pub(super) newest_shard: AtomicU32,
    /// By category and in all: the bytes asked for, less those freed, under full tracking.
    requested: Table<AtomicI64, { chunks(CATEGORIES) }>,
    all_requested: AtomicI64,
    pub(super) last_change: LastChange,
    shortcuts: Lazy<Shortcuts>,
    pub(crate) batch: OpenBatch,
}

// SAFETY: it holds only numbers, and pointers that may be null.
unsafe impl Zeroed for Recorder {}

pub(crate) fn all() -> impl Iterator<Item = &'static Recorder> {
    RECORDERS.iter()
}

/// The shards of all the threads that have had a heap, but for those of signal handlers.
#[cfg(feature = "capture")]
pub(crate) fn shards_of(heap: larder_heap::occupant::SharedHeap) -> impl Iterator<Item = u32> {
    let recorder = RECORDERS.get(heap.notes().recorder.load(Acquire));
    super::sites::shards_from(recorder.map_or(0, |it| it.newest_shard.load(Acquire)))
}

/// Frees the recorders that other threads were in at a `fork`, for their heaps' next threads.
///
/// # Safety
///
/// The calling thread is the only one in the process, and is in no recorder.
pub(crate) unsafe fn after_fork_in_child() {
    for recorder in all().filter(|recorder| recorder.is_busy.load(Relaxed)) {
        if let Some(shortcuts) = recorder.shortcuts.get() {
            // SAFETY: their thread is gone, perhaps halfway through a change, and zeros are valid.
            unsafe { shortcuts.0.get().write_bytes(0, 1) };
        }
        recorder.pinned.store(0, Relaxed);
        recorder.is_busy.store(false, Relaxed);
    }
}

/// The caller has passed a sequentially consistent fence.
pub(super) fn is_pinned(slice: usize) -> bool {
    all().any(|recorder| recorder.pinned.load(Acquire) == slice + 1)
}

/// The bytes asked for by the live blocks that were allocated under full tracking, in one category
/// or in all.
pub(crate) fn requested_bytes(category: Option<Category>) -> u64 {
    let counters = all().filter_map(|recorder| match category {
        Some(category) => recorder.requested.get(category.index() as u32),
        None => Some(&recorder.all_requested),
    });
    counters.map(|it| it.load(Relaxed)).sum::<i64>().max(0) as u64
}

impl Recorder {
    #[cold]
    fn new() -> Option<&'static Self> {
        super::watch_trims();
        let (id, recorder) = RECORDERS.push()?;
        recorder.id.store(id, Relaxed);
        Some(recorder)
    }

    #[cold]
    fn new_for(thread: Thread) -> Option<&'static Self> {
        let new = Self::new()?;
        thread.recorder().set(Some(new));
        (thread.0.shared().notes().recorder).store(new.id(), Release);
        Some(new)
    }

    #[inline(always)]
    pub(super) fn id(&self) -> u32 {
        self.id.load(Relaxed)
    }

    #[cold]
    fn first_idle(&'static self) -> Option<&'static Self> {
        let mut recorder = self;
        while recorder.is_busy.load(Relaxed) {
            if recorder.nested.load(Relaxed) == 0 {
                recorder.nested.store(Self::new()?.id(), Relaxed);
            }
            recorder = RECORDERS.get(recorder.nested.load(Relaxed))?;
        }
        Some(recorder)
    }

    #[inline(always)]
    pub(super) fn add_requested(&self, category: Category, bytes: i64) -> Option<()> {
        let of_category = self.requested.get_or_map(category.index() as u32)?;
        for counter in [of_category, &self.all_requested] {
            counter.store(counter.load(Relaxed) + bytes, Relaxed);
        }
        Some(())
    }

    #[inline(always)]
    pub(super) fn charge(&self, work: usize) {
        self.work.store(self.work.load(Relaxed) + work, Relaxed);
    }
}

/// The calling thread's sole use of a [`Recorder`]. The thread is inside the tracker meanwhile.
pub(crate) struct Entered {
    recorder: &'static Recorder,
    pub(crate) is_nested: bool,
}

impl Entered {
    /// `None` means that there was no memory.
    #[inline(always)]
    pub(crate) fn new(thread: Thread) -> Option<Self> {
        let mut recorder = match thread.recorder().get() {
            Some(recorder) => recorder,
            None => Recorder::new_for(thread)?,
        };
        let is_nested = recorder.is_busy.load(Relaxed);
        if is_nested {
            recorder = recorder.first_idle()?;
        }
        recorder.is_busy.store(true, Relaxed);
        compiler_fence(SeqCst);
        Some(Self {
            recorder,
            is_nested,
        })
    }

    #[inline(always)]
    pub(crate) fn recorder(&self) -> &'static Recorder {
        self.recorder
    }

    #[inline(always)]
    pub(super) fn shortcuts(&mut self) -> Option<&mut super::shortcuts::Sets> {
        // SAFETY: only the holder of the recorder's one `Entered` reaches them.
        Some(unsafe { &mut *self.recorder.shortcuts.get_or_map()?.0.get() })
    }

    /// Keeps the slots of the slice at `address` from being reclaimed.
    #[inline(always)]
    pub(crate) fn pin(&mut self, address: usize) -> Pinned<'_> {
        self.pin_across(address, |_| fence(SeqCst))
    }

    /// The same, where `work` is sure to pass a sequentially consistent fence, which saves one.
    #[inline(always)]
    pub(super) fn pin_across(
        &mut self,
        address: usize,
        work: impl FnOnce(&Recorder),
    ) -> Pinned<'_> {
        self.recorder.pinned.store(slice_of(address) + 1, Release);
        work(self.recorder);
        Pinned {
            entered: self,
            address,
        }
    }
}

impl Drop for Entered {
    #[inline(always)]
    fn drop(&mut self) {
        if self.recorder.work.load(Relaxed) >= FREES_PER_TURN && !self.is_nested {
            self.recorder.work.store(0, Relaxed);
            super::reclaim_some();
        }
        compiler_fence(SeqCst);
        self.recorder.is_busy.store(false, Relaxed);
    }
}

pub(crate) struct Pinned<'a> {
    entered: &'a mut Entered,
    address: usize,
}

impl Pinned<'_> {
    #[inline(always)]
    pub(super) fn address(&self) -> usize {
        self.address
    }

    #[inline(always)]
    pub(super) fn recorder(&self) -> &'static Recorder {
        self.entered.recorder
    }
}

impl Drop for Pinned<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.entered.recorder.pinned.store(0, Release);
    }
}
