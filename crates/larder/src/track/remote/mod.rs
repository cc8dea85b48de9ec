//! The tracker's part of the interface between modules. All of it is ABI, as in `module::table`.

mod forms;
mod guest;
pub(super) mod recording;
mod serve;

use std::ffi::c_void;
use std::ptr::NonNull;

pub(crate) use guest::receive;
pub(crate) use serve::{TRACKER, guest_marks_frames, relay};

use super::{FrameStats, Totals, Usage};
use crate::module::wire::{MaybeSize, Plain, Sink, Slice, Text};
use forms::{CallForm, FaultForm, IoErrorForm, PoolForm, PoolStatsForm, Run, SiteForm, StackForm};

/// The host's tracker, if this copy is a guest and the host has one.
#[inline(always)]
pub(super) fn host() -> Option<&'static Tracker> {
    crate::module::host()?.tracker()
}

type IoSink<'a> = Sink<'a, IoErrorForm<'static>>;

/// Each entry is as the public call of that name. A category is its index.
#[repr(C)]
pub(crate) struct Tracker {
    level: extern "C" fn() -> u32,
    /// Gives the reason for a refusal, or nothing.
    set_level: extern "C" fn(u32) -> Text<'static>,
    set_stack_depth: extern "C" fn(usize),
    set_sample_interval: extern "C" fn(usize),

    category_named: extern "C" fn(Text<'_>) -> u8,
    category_name: extern "C" fn(u8) -> Text<'static>,
    category_count: extern "C" fn() -> u8,
    current_category: extern "C" fn() -> u8,
    /// These three change something of the thread's, and return what it was.
    swap_category: extern "C" fn(u8) -> u8,
    swap_forbidding: extern "C" fn(bool) -> bool,
    swap_inside: extern "C" fn(bool) -> bool,

    category_stats: extern "C" fn(u8, Sink<'_, Plain<Usage>>),
    totals: extern "C" fn(Sink<'_, Plain<Totals>>),
    budget: extern "C" fn(u8) -> MaybeSize,
    set_budget: extern "C" fn(u8, MaybeSize),

    frame: extern "C" fn(),
    last_frame: extern "C" fn(Sink<'_, Plain<FrameStats>>),
    mark: extern "C" fn(Text<'_>),

    open_pool: extern "C" fn(Text<'_>) -> MaybeSize,
    publish: extern "C" fn(usize, PoolStatsForm<'_>),
    publish_map: extern "C" fn(usize, Slice<'_, Run>),
    close_pool: extern "C" fn(usize),
    pools: extern "C" fn(Sink<'_, PoolForm<'static>>),

    top_sites: extern "C" fn(u32, usize, Sink<'_, SiteForm<'static>>),
    stack_here: extern "C" fn(Sink<'_, StackForm<'static>>),
    calls: extern "C" fn(StackForm<'_>, Sink<'_, CallForm<'static>>),
    report: extern "C" fn(&FaultForm<'_>),

    /// Takes a path and nanoseconds. With neither a session nor an error, there is nothing to finish.
    start_recording:
        unsafe extern "C" fn(Slice<'_, u8>, u64, IoSink<'_>) -> Option<NonNull<c_void>>,
    finish_recording: unsafe extern "C" fn(NonNull<c_void>, IoSink<'_>),
    save: unsafe extern "C" fn(Slice<'_, u8>, IoSink<'_>),
    /// Gives the bytes of a capture file.
    snapshot: extern "C" fn(Sink<'_, Slice<'static, u8>>, IoSink<'_>),
}

const _: () = assert!(
    size_of::<Usage>() == 64,
    "it lies inside `Totals`, so a new field needs new entries"
);
