//! The arenas of one frame, and how each thread finds its own.

use std::cell::UnsafeCell;
use std::iter;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};

use larder_core::arena::ArenaError;

use larder_sys::local_offset::LocalOffset;

use super::supply::{FrameArena, Supply};
use larder_abi::guest::unique_number;

/// How many sets of arenas a thread can alternate between without searching.
const WAYS: usize = 4;
const NOBODY: u64 = 0;

/// A thread's latest claim among the sets that share a way.
#[derive(Clone, Copy)]
#[repr(C)]
struct Claim {
    /// The serial number of the frame, less one if the thread has changed its category since.
    frame: u64,
    slot: *const Slot,
    /// The slot lives as long as the set of this number.
    set: u64,
}

const NO_CLAIM: Claim = Claim {
    frame: 0,
    slot: ptr::null(),
    set: 0,
};

larder_sys::lasting_local! {
    static RECENT: Cell<[Claim; WAYS]> = [NO_CLAIM; WAYS];
    static THREAD: Cell<u64> = NOBODY;
}

/// It is odd, and so differs from what an unknown [`LocalOffset`] reads.
fn new_serial() -> u64 {
    unique_number() * 2 + 1
}

/// No later thread has the same number, so an arena never changes hands within a frame.
fn this_thread() -> u64 {
    if THREAD.get() == NOBODY {
        THREAD.set(unique_number());
    }
    THREAD.get()
}

/// What only the slot's user touches, on cache lines of its own.
#[repr(C, align(128))]
pub(super) struct Private {
    pub(super) arena: FrameArena,
    /// Its peak in the last frame.
    pub(super) last_use: usize,
    #[cfg(feature = "tracking")]
    pub(super) meter: std::cell::RefCell<crate::track::Meter>,
}

#[cfg(feature = "tracking")]
impl Private {
    fn follow_scope(&self) {
        /// Has the thread claim its arenas again before it next allocates.
        fn forget_frames((): &()) {
            RECENT.set(RECENT.get().map(|claim| Claim {
                frame: claim.frame & !1,
                ..claim
            }));
        }

        let listener = &larder_abi::guest::ON_SCOPE_CHANGE[0];
        if listener.get().is_none() {
            listener.set(Some(forget_frames));
        }
        if let Ok(mut meter) = self.meter.try_borrow_mut() {
            meter.follow_scope(|| self.arena.stats().used);
        }
    }
}

#[repr(C)]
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
    /// That of each thread's claim in this way.
    offset: LocalOffset,
    number: u64,
    first: AtomicPtr<Slot>,
    /// All slots before this one are claimed. A race may set it back, which costs only time.
    unclaimed: AtomicPtr<Slot>,
    pub(super) supply: Supply,
    /// Threads that could get no arena.
    pub(super) failures: AtomicU64,
}

impl Slots {
    pub(super) const RECORD_SIZE: usize = size_of::<Slot>();

    pub(super) fn new() -> Self {
        static NEXT_WAY: AtomicUsize = AtomicUsize::new(0);
        let (way, offset) = (
            NEXT_WAY.fetch_add(1, Relaxed) % WAYS,
            LocalOffset::unknown(),
        );
        RECENT.with(|recent| offset.learn(&recent.as_array_of_cells()[way]));
        Self {
            serial: new_serial(),
            way,
            offset,
            number: unique_number(),
            first: AtomicPtr::new(ptr::null_mut()),
            unclaimed: AtomicPtr::new(ptr::null_mut()),
            supply: Supply::new(),
            failures: AtomicU64::new(0),
        }
    }

    /// This thread's arena, if the thread has used it lately.
    #[inline(always)]
    pub(super) fn recent(&self) -> Option<&FrameArena> {
        self.at_hand().or_else(|| self.look_up())
    }

    /// This thread's arena.
    #[inline(always)]
    pub(super) fn arena(&self) -> Result<&FrameArena, ArenaError> {
        #[cold]
        #[inline(never)]
        fn find(slots: &Slots) -> Result<&FrameArena, ArenaError> {
            let claim = slots.latest_claim();
            (slots.claimed(claim.frame, claim.slot)).map_or_else(|| slots.claim(), Ok)
        }

        self.at_hand().map_or_else(|| find(self), Ok)
    }

    #[inline(always)]
    fn at_hand(&self) -> Option<&FrameArena> {
        // SAFETY: where it can be read, a claim starts with two words.
        let [frame, slot] = unsafe { self.offset.read() };
        self.claimed(frame.addr() as u64, slot.cast())
    }

    /// A call of its own, so that a fiber cannot keep the thread-local's address.
    #[inline(never)]
    fn look_up(&self) -> Option<&FrameArena> {
        let claim = self.latest_claim();
        // A block that is resized stays with its category, so a change of scope does not matter here.
        self.claimed(claim.frame | 1, claim.slot)
    }

    /// The two are from this thread's latest claim.
    #[inline(always)]
    fn claimed(&self, frame: u64, slot: *const Slot) -> Option<&FrameArena> {
        // SAFETY: serial numbers are unique, so this thread claimed that slot in this very frame.
        (frame == self.serial).then(|| unsafe {
            std::hint::assert_unchecked(!slot.is_null());
            &(*(*slot).private.get()).arena
        })
    }

    #[inline(always)]
    fn latest_claim(&self) -> Claim {
        RECENT.with(|recent| recent.as_array_of_cells()[self.way % WAYS].get())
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
        let is_mine = |slot: &&Slot| slot.user.load(Relaxed) == me;
        // The arena that it had before is the right size, and may still be in its cache.
        let familiar = match self.latest_claim() {
            Claim { set: 0, .. } => None,
            Claim { set, slot, .. } if set == self.number => {
                // SAFETY: it is one of this list's.
                Some(unsafe { &*slot }).filter(|slot| is_mine(slot) || take(slot))
            }
            // Another set has taken the way, so the thread has forgotten.
            _ => (self.iter().find(is_mine))
                .or_else(|| self.iter().filter(|slot| slot.last_user == me).find(take)),
        };
        let found = familiar.or_else(|| {
            let found = self.iter_from(self.unclaimed.load(Relaxed)).find(take);
            let rest = found.map_or(ptr::null_mut(), |slot| slot.next);
            self.unclaimed.store(rest, Relaxed);
            found
        });
        let slot = found.map_or_else(|| self.add_for(me), Ok)?;
        let (frame, set) = (self.serial, self.number);
        let claim = Claim { frame, slot, set };
        RECENT.with(|recent| recent.as_array_of_cells()[self.way % WAYS].set(claim));
        // SAFETY: no other thread touches it in this frame, and this one only shares it.
        let private = unsafe { &*slot.private.get() };
        #[cfg(feature = "tracking")]
        private.follow_scope();
        Ok(&private.arena)
    }

    /// Adds an arena that any thread may claim.
    pub(super) fn add(&mut self) -> Result<(), ArenaError> {
        self.add_for(NOBODY)?;
        *self.unclaimed.get_mut() = *self.first.get_mut();
        Ok(())
    }

    fn add_for(&self, user: u64) -> Result<&Slot, ArenaError> {
        let slot = self.supply.create(Slot {
            private: UnsafeCell::new(Private {
                arena: self.supply.new_arena(),
                last_use: 0,
                #[cfg(feature = "tracking")]
                meter: Default::default(),
            }),
            user: AtomicU64::new(user),
            last_user: NOBODY,
            next: ptr::null_mut(),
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

    fn iter(&self) -> impl Iterator<Item = &Slot> {
        self.iter_from(self.first.load(Acquire))
    }

    /// `first` is null, or one of this list's that this thread can see.
    fn iter_from(&self, first: *mut Slot) -> impl Iterator<Item = &Slot> {
        // SAFETY: slots live as long as the list, and only their cells change while it is shared.
        pointers(first).map(|slot| unsafe { slot.as_ref() })
    }

    /// Takes every arena away from its thread, and shows it to the caller.
    pub(super) fn release_all(&mut self) -> impl Iterator<Item = &mut Private> {
        self.serial = new_serial();
        *self.unclaimed.get_mut() = *self.first.get_mut();
        for mut slot in pointers(*self.first.get_mut()) {
            // SAFETY: `&mut self` shows that nobody else has it.
            let slot = unsafe { slot.as_mut() };
            match std::mem::replace(slot.user.get_mut(), NOBODY) {
                NOBODY => {}
                user => slot.last_user = user,
            }
        }
        self.parts().1
    }

    /// The supply, and every arena.
    pub(super) fn parts(&mut self) -> (&Supply, impl Iterator<Item = &mut Private>) {
        // SAFETY: `&mut self` shows that nobody else has them, and each is yielded once.
        let all = self.iter().map(|slot| unsafe { &mut *slot.private.get() });
        (&self.supply, all)
    }
}

fn pointers(first: *mut Slot) -> impl Iterator<Item = NonNull<Slot>> {
    iter::successors(NonNull::new(first), |slot| {
        #[cfg(test)]
        super::tests::count_step();
        // SAFETY: callers keep the list alive. The link is read before its slot is yielded.
        NonNull::new(unsafe { slot.as_ref() }.next)
    })
}

impl Drop for Slots {
    fn drop(&mut self) {
        // SAFETY: the list owns its slots.
        pointers(*self.first.get_mut()).for_each(|slot| unsafe { self.supply.destroy(slot) });
    }
}
