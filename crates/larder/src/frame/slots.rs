//! The arenas of one frame, and how each thread finds its own.

use std::cell::UnsafeCell;
use std::iter;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};

use larder_core::arena::{ArenaError, BlockArena};

use crate::backing::{self, Backing};
use crate::module::guest::unique_number;
use crate::retention::Lull;

pub(super) type FrameArena = BlockArena<Backing>;

/// How many sets of arenas a thread can alternate between without searching.
const WAYS: usize = 4;
const NOBODY: u64 = 0;

larder_sys::lasting_local! {
    /// The serial number of a frame, and this thread's arena in it.
    static RECENT: Cell<[(u64, *const FrameArena); WAYS]> = [(0, ptr::null()); WAYS];
    static THREAD: Cell<u64> = NOBODY;
}

/// No later thread has the same number, so an arena never changes hands within a frame.
fn this_thread() -> u64 {
    if THREAD.get() == NOBODY {
        THREAD.set(unique_number());
    }
    THREAD.get()
}

/// What only the slot's user touches, on cache lines of its own.
#[repr(align(128))]
pub(super) struct Private {
    pub(super) arena: FrameArena,
    pub(super) lull: Lull,
    /// The arena's overflows and failures that have been added to the totals.
    pub(super) counted: (u64, u64),
}

struct Slot {
    private: UnsafeCell<Private>,
    /// The thread that has the arena for this frame.
    user: AtomicU64,
    last_user: u64,
    next: *mut Slot,
}

/// A list that only grows while it is shared.
pub(super) struct Slots {
    serial: u64,
    way: usize,
    first: AtomicPtr<Slot>,
    /// What a new arena starts with.
    pub(super) reserved: usize,
    /// Threads that could get no arena.
    pub(super) failures: AtomicU64,
}

impl Slots {
    pub(super) fn new() -> Self {
        static NEXT_WAY: AtomicUsize = AtomicUsize::new(0);
        Self {
            serial: unique_number(),
            way: NEXT_WAY.fetch_add(1, Relaxed),
            first: AtomicPtr::new(ptr::null_mut()),
            reserved: 0,
            failures: AtomicU64::new(0),
        }
    }

    /// This thread's arena, if the thread has used it lately.
    #[inline(always)]
    pub(super) fn recent(&self) -> Option<&FrameArena> {
        let (serial, arena) =
            RECENT.with(|recent| recent.as_array_of_cells()[self.way % WAYS].get());
        // SAFETY: serial numbers are unique, so this thread claimed that arena in this very frame.
        (serial == self.serial).then(|| unsafe { &*arena })
    }

    /// Finds, claims or makes this thread's arena.
    #[cold]
    #[inline(never)]
    pub(super) fn claim(&self) -> Result<&FrameArena, ArenaError> {
        let me = this_thread();
        // `&mut self` came between the arena's last user and now, so the claim orders nothing.
        let take = |slot: &&Slot| {
            slot.user.load(Relaxed) == NOBODY
                && (slot.user.compare_exchange(NOBODY, me, Relaxed, Relaxed)).is_ok()
        };
        // The arena that it had before is the right size, and may still be in its cache.
        let found = (self.iter().find(|slot| slot.user.load(Relaxed) == me))
            .or_else(|| self.iter().filter(|slot| slot.last_user == me).find(take))
            .or_else(|| self.iter().find(take));
        let slot = found.map_or_else(|| self.add_for(me), Ok)?;
        // SAFETY: no other thread touches it in this frame, and this one only shares it.
        let arena = unsafe { &(*slot.private.get()).arena };
        RECENT.with(|recent| recent.as_array_of_cells()[self.way % WAYS].set((self.serial, arena)));
        Ok(arena)
    }

    /// Adds an arena that any thread may claim.
    pub(super) fn add(&mut self) -> Result<(), ArenaError> {
        self.add_for(NOBODY).map(drop)
    }

    fn add_for(&self, user: u64) -> Result<&Slot, ArenaError> {
        let arena = backing::arena(Backing);
        let slot = arena.reserve(self.reserved).and_then(|()| {
            backing::create(
                Backing,
                Slot {
                    private: UnsafeCell::new(Private {
                        arena,
                        lull: Lull::default(),
                        counted: (0, 0),
                    }),
                    user: AtomicU64::new(user),
                    last_user: NOBODY,
                    next: ptr::null_mut(),
                },
            )
        });
        let slot = slot.inspect_err(|_| _ = self.failures.fetch_add(1, Relaxed))?;
        self.first.update(Release, Relaxed, |first| {
            // SAFETY: nobody else sees the slot until the update succeeds.
            unsafe { (*slot.as_ptr()).next = first };
            slot.as_ptr()
        });
        // SAFETY: it lives as long as the list.
        Ok(unsafe { slot.as_ref() })
    }

    fn pointers(&self) -> impl Iterator<Item = NonNull<Slot>> + use<> {
        let first = NonNull::new(self.first.load(Acquire));
        // SAFETY: callers keep the list alive. The link is read before its slot is yielded.
        iter::successors(first, |slot| NonNull::new(unsafe { slot.as_ref() }.next))
    }

    fn iter(&self) -> impl Iterator<Item = &Slot> {
        // SAFETY: slots live as long as the list, and only their cells change while it is shared.
        self.pointers().map(|slot| unsafe { slot.as_ref() })
    }

    /// Takes every arena away from its thread, and lends it to the caller.
    pub(super) fn recall(&mut self) -> impl Iterator<Item = &mut Private> {
        self.serial = unique_number();
        for mut slot in self.pointers() {
            // SAFETY: `&mut self` shows that nobody else has it.
            let slot = unsafe { slot.as_mut() };
            match std::mem::replace(slot.user.get_mut(), NOBODY) {
                NOBODY => {}
                user => slot.last_user = user,
            }
        }
        // SAFETY: likewise, and each is lent once.
        self.iter().map(|slot| unsafe { &mut *slot.private.get() })
    }
}

impl Drop for Slots {
    fn drop(&mut self) {
        // SAFETY: the list owns its slots.
        (self.pointers()).for_each(|slot| unsafe { backing::destroy(Backing, slot) });
    }
}
