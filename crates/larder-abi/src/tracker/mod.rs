//! The tracker's part of the table, which is ABI in the same way.

mod forms;
mod measuring;

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::ptr::NonNull;

use larder_track::callbacks::Callbacks;
use larder_track::measure::{Counts, Id};
use larder_track::{FrameStats, Totals, Usage};

use crate::wire::{MaybeSize, Plain, Sink, Slice, Text};
#[cfg(feature = "stacks")]
pub use forms::RANKS;
pub(crate) use forms::{BYTE_CATEGORIES, OverBudgetForm, as_byte};
pub use forms::{
    CallForm, FaultForm, IoErrorForm, PoolForm, PoolStatsForm, Run, SiteForm, StackForm, category,
};
pub use measuring::Measuring;

/// The process's tracker, or this copy's if the host was built without one.
#[inline]
pub fn tracker() -> &'static Tracker {
    match crate::table().tracker {
        // SAFETY: that is the pointer's type, and a host is never unloaded.
        Some(tracker) => unsafe { tracker.cast().as_ref() },
        None => &crate::serve::tracker::TRACKER,
    }
}

pub type IoSink<'a> = Sink<'a, IoErrorForm<'static>>;

/// Each entry is as the public call of that name. A category is its index.
#[repr(C)]
pub struct Tracker {
    pub level: extern "C" fn() -> u32,
    /// Gives the reason for a refusal, or nothing.
    pub set_level: extern "C" fn(u32) -> Text<'static>,
    pub set_stack_depth: extern "C" fn(usize),
    pub set_sample_interval: extern "C" fn(usize),

    // Only guests before version 1.3 call the entries that take a category as a byte.
    pub(crate) byte_category_named: extern "C" fn(Text<'_>) -> u8,
    pub(crate) byte_category_name: extern "C" fn(u8) -> Text<'static>,
    pub(crate) byte_category_count: extern "C" fn() -> u8,
    pub(crate) byte_current_category: extern "C" fn() -> u8,
    /// These three change something of the thread's, and return what it was.
    pub(crate) byte_swap_category: extern "C" fn(u8) -> u8,
    pub swap_forbidding: extern "C" fn(bool) -> bool,
    /// Only guests of version 1.0 call this.
    pub(crate) swap_inside: extern "C" fn(bool) -> bool,

    pub(crate) byte_category_stats: extern "C" fn(u8, Sink<'_, Plain<Usage>>),
    pub totals: extern "C" fn(Sink<'_, Plain<Totals>>),
    pub(crate) byte_budget: extern "C" fn(u8) -> MaybeSize,
    pub(crate) byte_set_budget: extern "C" fn(u8, MaybeSize),

    pub frame: extern "C" fn(),
    pub last_frame: extern "C" fn(Sink<'_, Plain<FrameStats>>),
    pub mark: extern "C" fn(Text<'_>),

    pub open_pool: extern "C" fn(Text<'_>) -> MaybeSize,
    pub publish: extern "C" fn(usize, PoolStatsForm<'_>),
    /// The caller has coarsened the map to the most runs that a pool keeps.
    pub publish_map: extern "C" fn(usize, Slice<'_, Run>),
    pub close_pool: extern "C" fn(usize),
    pub pools: extern "C" fn(Sink<'_, PoolForm<'static>>),

    pub top_sites: extern "C" fn(u32, usize, Sink<'_, SiteForm<'static>>),
    pub stack_here: extern "C" fn(Sink<'_, StackForm<'static>>),
    pub calls: extern "C" fn(StackForm<'_>, Sink<'_, CallForm<'static>>),
    pub report: extern "C" fn(&FaultForm<'_>),

    /// Takes a path and nanoseconds. With neither a session nor an error, there is nothing to finish.
    pub start_recording:
        unsafe extern "C" fn(Slice<'_, u8>, u64, IoSink<'_>) -> Option<NonNull<c_void>>,
    pub finish_recording: unsafe extern "C" fn(NonNull<c_void>, IoSink<'_>),
    pub save: unsafe extern "C" fn(Slice<'_, u8>, IoSink<'_>),
    /// Gives the bytes of a capture file.
    pub snapshot: extern "C" fn(Sink<'_, Slice<'static, u8>>, IoSink<'_>),

    // Version 1.1.
    /// Calls the sink once, as the tracker's own work, with or without a thread cache.
    pub(crate) run_inside: extern "C" fn(Sink<'_, Plain<()>>, bool),
    /// Whether this thread is doing the program's work, and not the tracker's.
    pub is_programs_call: extern "C" fn() -> bool,
    /// Gives the live, kept, tracker's and outside bytes, or nothing.
    pub resident: extern "C" fn(Sink<'_, Slice<'static, u64>>),
    /// Names what lies at an address, whose module stays loaded meanwhile.
    pub calls_at: unsafe extern "C" fn(usize, Sink<'_, CallForm<'static>>),
    /// These two give the reason for a refusal, or nothing.
    pub set_callbacks: unsafe extern "C" fn(Option<&Callbacks>) -> Text<'static>,
    pub abandon_callbacks: extern "C" fn(&Callbacks) -> Text<'static>,

    // Version 1.3.
    pub category_named: extern "C" fn(Text<'_>) -> u32,
    /// In the host's memory, a zero follows the text.
    pub category_name: extern "C" fn(u32) -> Text<'static>,
    pub category_count: extern "C" fn() -> u32,
    pub category_parent: extern "C" fn(u32) -> u32,
    pub current_category: extern "C" fn() -> u32,
    pub swap_category: extern "C" fn(u32) -> u32,
    pub(crate) watch_scope: extern "C" fn() -> u32,
    /// With or without the nested categories.
    pub category_stats: extern "C" fn(u32, bool, Sink<'_, Plain<Usage>>),
    pub budget: extern "C" fn(u32) -> MaybeSize,
    pub set_budget: extern "C" fn(u32, MaybeSize),
    /// Takes a category, its backing and a change. False means that less than that was charged.
    pub charge: extern "C" fn(u32, u32, i64) -> bool,
    /// Takes a slot, a category and its backing.
    pub charge_pool: extern "C" fn(usize, u32, u32),

    // Version 1.4. The first six are as the functions of `larder_track::measure`.
    /// Takes a purpose, and gives the reason for a refusal, or nothing.
    pub(crate) open_measurement: extern "C" fn(u32, &mut Id) -> Text<'static>,
    pub(crate) close_measurement:
        extern "C" fn(Id, Sink<'_, Plain<Counts>>, Option<&mut Sink<'_, Text<'static>>>),
    pub share_measurement: extern "C" fn() -> Id,
    pub swap_measurement: extern "C" fn(Id) -> Id,
    pub resume_measurement: extern "C" fn(Id) -> Id,
    pub fail_measurement: extern "C" fn(Text<'_>) -> bool,
    /// Whether the tracker sees the blocks that the first function allocates, and the second frees.
    pub reaches_heap: unsafe extern "C" fn(
        unsafe extern "C" fn() -> *mut c_void,
        unsafe extern "C" fn(*mut c_void),
    ) -> bool,
    pub claim_resized_blocks: extern "C" fn(u32),
}

/// Stands for a category's index where there is none.
pub const NO_CATEGORY: u32 = u32::MAX;

const _: () = assert!(
    size_of::<Usage>() == 64,
    "it lies inside `Totals`, so a new field needs new entries"
);

impl Tracker {
    /// Runs `work` as the tracker's own, unless there is no memory to do so.
    pub fn inside<R>(&self, work: impl FnOnce() -> R) -> R {
        self.run(work, false)
    }

    /// The same, for work that allocates enough to repay a thread cache in the tracker's heap.
    pub fn inside_with_cache<R>(&self, work: impl FnOnce() -> R) -> R {
        self.run(work, true)
    }

    fn run<R>(&self, work: impl FnOnce() -> R, with_cache: bool) -> R {
        let (mut work, mut outcome) = (Some(AssertUnwindSafe(work)), None);
        // A panic must not unwind through the host's frames.
        let mut once = |(): &()| outcome = work.take().map(catch_unwind);
        (self.run_inside)(Sink::new(&mut once), with_cache);
        let outcome = outcome.expect("the host runs the work once");
        outcome.unwrap_or_else(|panic| resume_unwind(panic))
    }
}

impl Tracker {
    /// The caller's stack, in the tracker's own memory.
    #[inline(always)]
    pub fn stack_here(&self) -> larder_track::Stack {
        let mut here = larder_track::Stack::default();
        (self.stack_here)(Sink::new(&mut |stack: &StackForm<'_>| here = stack.get()));
        here
    }

    /// Reports misuse that was found outside the heap.
    pub fn report(&self, fault: &larder_track::Fault) {
        (self.report)(&FaultForm::new(fault));
    }
}
