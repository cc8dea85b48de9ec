//! The arena that serves one scope at a time.

use std::cell::{Cell, UnsafeCell};
use std::mem;
use std::ptr::NonNull;
use std::sync::atomic::AtomicBool;

use larder_core::arena::{ArenaError, BlockArena};

use super::retention::{LowUse, Retention};
use super::stats::{self, CountedBacking};

/// No frame has an odd number.
const OPEN: u32 = 1;

#[repr(C)]
pub(super) struct ScopeArena {
    /// The open scope's alone. First, so that one register addresses both.
    pub(super) state: UnsafeCell<State>,
    /// [`OPEN`], or else the state's `frame`. One comparison so tells that the arena is ready.
    stamp: Cell<u32>,
    /// Whether a thread has it at hand. That thread may read `stamp`, so no other writes it.
    pub(super) is_latest: AtomicBool,
    /// Stands for the thread that last had it at hand.
    pub(super) home: Cell<usize>,
    /// What follows it in its list.
    pub(super) next: Cell<Option<NonNull<Self>>>,
}

#[repr(C)]
pub(super) struct State {
    pub(super) arena: BlockArena<CountedBacking>,
    /// The arena's peak is that of the scopes that were opened in this frame.
    frame: u32,
    /// A frame, and what the arena has added to its use.
    counted_use: (u32, u64),
    counted_overflows: u64,
    reserved: usize,
    low_use: LowUse,
}

impl ScopeArena {
    pub(super) fn new() -> Self {
        let state = State {
            arena: BlockArena::doubling_in(CountedBacking),
            frame: stats::frame(),
            counted_use: (0, 0),
            counted_overflows: 0,
            reserved: 0,
            low_use: LowUse::default(),
        };
        Self {
            stamp: Cell::new(state.frame),
            state: UnsafeCell::new(state),
            is_latest: AtomicBool::new(false),
            home: Cell::new(0),
            next: Cell::new(None),
        }
    }

    pub(super) fn is_open(&self) -> bool {
        self.stamp.get() == OPEN
    }

    /// Opens the arena, if it is idle and has been open before in this frame.
    #[inline(always)]
    pub(super) fn open_again(&self) -> bool {
        let is_ready = self.stamp.get() == stats::frame();
        if is_ready {
            self.stamp.set(OPEN);
        }
        is_ready
    }

    /// # Safety
    ///
    /// The arena is idle.
    #[inline]
    pub(super) unsafe fn open(&self) {
        if self.stamp.replace(OPEN) != stats::frame() {
            // SAFETY: no scope had it, and no other can take it now.
            unsafe { &mut *self.state.get() }.begin_frame();
        }
    }

    /// Frees everything. Shared statistics are written only when there is something new to say.
    ///
    /// # Safety
    ///
    /// The caller is the open scope, and nothing in the arena is borrowed.
    #[inline(always)]
    pub(super) unsafe fn reset(&self) {
        // SAFETY: passed on to the caller.
        let state = unsafe { &mut *self.state.get() };
        if !state.arena.reset_if_steady() {
            state.reset_and_count();
        }
    }

    /// Makes the arena idle.
    ///
    /// # Safety
    ///
    /// The caller has [reset](Self::reset) it, and no other thread has it at hand.
    #[inline(always)]
    pub(super) unsafe fn close(&self) {
        // SAFETY: passed on to the caller.
        self.stamp.set(unsafe { (*self.state.get()).frame });
    }
}

impl State {
    pub(super) fn reserve(&mut self, bytes: usize) -> Result<(), ArenaError> {
        (self.arena.reserve(bytes)).inspect_err(|_| stats::count_failure())?;
        self.reserved = self.reserved.max(bytes);
        Ok(())
    }

    #[cold]
    #[inline(never)]
    fn begin_frame(&mut self) {
        let last = mem::replace(&mut self.frame, stats::frame());
        let frames = self.frame.wrapping_sub(last) / stats::FRAME_STEP;
        let retention = Retention {
            reserved: self.reserved,
            give_back_after: stats::give_back_after(),
        };
        let peak = self.arena.reset_and_take_peak();
        (self.low_use).observe(&mut self.arena, retention, (frames, peak));
        self.counted_overflows = self.arena.stats().overflows;
    }

    #[cold]
    #[inline(never)]
    extern "C" fn reset_and_count(&mut self) {
        self.arena.reset();
        let (arena, frame) = (self.arena.stats(), stats::frame());
        let overflows = mem::replace(&mut self.counted_overflows, arena.overflows);
        stats::count_overflows(arena.overflows - overflows);
        let (counted_in, bytes) = self.counted_use;
        let counted = if counted_in == frame { bytes } else { 0 };
        stats::count_use(arena.peak.saturating_sub(counted));
        self.counted_use = (frame, arena.peak.max(counted));
    }
}
