//! The tracker's state for one thread, which lies in that thread's heap.

use std::cell::Cell;

use larder_heap::{Local, THREAD_STATE, thread};

use super::category::Category;

/// All zeros is how a new thread starts.
#[repr(C)]
pub(super) struct State {
    /// The tracker's own threads, and tools, have a cache in the tracker's heap.
    pub(super) private_heap: Cell<Option<Local>>,
    /// Counts from 1, and is given on first use.
    #[cfg(feature = "stacks")]
    pub(super) number: Cell<u32>,
    /// [`INSIDE`], [`FORBIDDING`] and [`MEASURED`]. Each keeps the thread off the fast paths.
    flags: Cell<u8>,
    pub(super) is_in_budget_handler: Cell<bool>,
    pub(super) is_in_callback: Cell<bool>,
    /// The category of the block that it last resized, as a tag.
    pub(super) resized_tag: Cell<u16>,
    pub(super) measurement: Cell<super::measure::Id>,
}

/// The thread is running the tracker's own code.
pub(super) const INSIDE: u8 = 1;
/// The thread is in a no-allocation scope.
pub(super) const FORBIDDING: u8 = 2;
/// The thread is in a measurement, which may have ended since.
pub(super) const MEASURED: u8 = 4;

#[repr(C)]
struct Whole {
    state: State,
    _gap: [u8; THREAD_STATE / 2 - size_of::<State>()],
    /// These pass to the heap's next thread, as the rows and their sample points do.
    #[cfg(feature = "stacks")]
    sampler: super::sampler::Sampler,
    #[cfg(feature = "stacks")]
    recorder: Cell<Option<&'static super::record::Recorder>>,
}

const _: () = assert!(size_of::<Whole>() <= THREAD_STATE);

/// The calling thread, as the tracker sees it.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Thread(pub(super) Local);

impl Thread {
    #[inline(always)]
    pub(super) fn current() -> Option<Self> {
        thread::current().map(Self)
    }

    /// The calling thread, given a heap if it can still have one.
    #[inline]
    pub(super) fn warm() -> Option<Self> {
        thread::for_allocating().ok().flatten().map(Self)
    }

    #[inline(always)]
    fn whole(&self) -> &Whole {
        // SAFETY: the heap has room for it, zeros are a valid value, and it is this thread's alone.
        unsafe { &*self.0.state().cast() }
    }

    #[inline(always)]
    pub(super) fn state(&self) -> &State {
        &self.whole().state
    }

    #[cfg(feature = "stacks")]
    #[inline(always)]
    pub(super) fn recorder(&self) -> &Cell<Option<&'static super::record::Recorder>> {
        &self.whole().recorder
    }

    #[cfg(feature = "stacks")]
    pub(super) fn sampler(&self) -> &super::sampler::Sampler {
        &self.whole().sampler
    }

    #[inline(always)]
    pub(super) fn category(self) -> Category {
        Category::from_tag(self.0.tag()).unwrap_or(Category::NONE)
    }

    #[inline]
    pub(super) fn has(self, flag: u8) -> bool {
        self.state().flags.get() & flag != 0
    }

    /// Sets or clears a flag, and returns what it was.
    #[inline]
    pub(super) fn set(self, flag: u8, on: bool) -> bool {
        let flags = &self.state().flags;
        let old = flags.replace(flags.get() & !flag | if on { flag } else { 0 });
        thread::divert(self.0, flags.get() != 0);
        old & flag != 0
    }
}
