//! The host's side of the tracker's table.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use larder_track::callbacks::{self, Callbacks};
use larder_track::settings::LEVELS;
use larder_track::{
    self as track, Call, Fault, FrameStats, Level, OverBudget, Stack, Totals, detour, run_anyway,
    scope,
};

use super::categories::{self, as_bytes};
use super::{measure, recording};
use crate::table::Event;
use crate::tracker::{
    CallForm, FaultForm, OverBudgetForm, PoolForm, PoolStatsForm, Run, SiteForm, StackForm, Tracker,
};
use crate::wire::{self, MaybeSize, Plain, Sink, Slice, Text};
use crate::{bind, registry};

pub(crate) static TRACKER: Tracker = Tracker {
    level,
    set_level,
    set_stack_depth,
    set_sample_interval,
    byte_category_named: as_bytes::category_named,
    byte_category_name: as_bytes::category_name,
    byte_category_count: as_bytes::category_count,
    byte_current_category: as_bytes::current_category,
    byte_swap_category: as_bytes::swap_category,
    swap_forbidding,
    swap_inside,
    byte_category_stats: as_bytes::category_stats,
    totals,
    byte_budget: as_bytes::budget,
    byte_set_budget: as_bytes::set_budget,
    frame,
    last_frame,
    mark,
    open_pool,
    publish,
    publish_map,
    close_pool,
    pools,
    top_sites,
    stack_here,
    calls,
    report,
    start_recording: recording::start,
    finish_recording: recording::finish,
    save: recording::save,
    snapshot: recording::snapshot,
    run_inside,
    is_programs_call,
    resident: recording::resident,
    calls_at,
    set_callbacks,
    abandon_callbacks,
    category_named: categories::category_named,
    category_name: categories::category_name,
    category_count: categories::category_count,
    category_parent: categories::category_parent,
    current_category: categories::current_category,
    swap_category: categories::swap_category,
    watch_scope: categories::watch_scope,
    category_stats: categories::category_stats,
    budget: categories::budget,
    set_budget: categories::set_budget,
    charge: categories::charge,
    charge_pool: categories::charge_pool,
    open_measurement: measure::open,
    close_measurement: measure::close,
    share_measurement: measure::share,
    swap_measurement: measure::swap,
    resume_measurement: measure::resume,
    fail_measurement: measure::fail,
    reaches_heap: measure::reaches_heap,
    claim_resized_blocks: categories::claim_resized_blocks,
};

/// Only a guest whose host has no tracker is left with its own, which then sees no allocation.
pub(super) const NO_TRACKER: &str = "the process's Larder was built without tracking";

/// Passes an event on to the copy that listens, for as long as that is loaded.
pub(super) fn relay(event: Event, is_heard: bool) {
    fn over_budget(event: &OverBudget) -> bool {
        // SAFETY: that is what the event carries.
        unsafe { registry::tell_listener(Event::OVER_BUDGET, &OverBudgetForm::new(event)) }
    }

    fn fault(fault: &Fault) -> bool {
        // SAFETY: that is what the event carries.
        unsafe { registry::tell_listener(Event::FAULT, &FaultForm::new(fault)) }
    }

    match event {
        Event::OVER_BUDGET => track::set_budget_handler(is_heard.then_some(over_budget)),
        Event::FAULT => track::set_fault_handler(is_heard.then_some(fault)),
        _ => {}
    }
}

extern "C" fn level() -> u32 {
    wire::number(&LEVELS, track::level())
}

/// What `larder run` was told comes before what the program asks for.
extern "C" fn set_level(number: u32) -> Text<'static> {
    static LEAST: OnceLock<Level> = OnceLock::new();

    let mut level = wire::numbered(&LEVELS, number).unwrap_or_default();
    if level != Level::Off && bind::host().is_some() {
        return Text::new(NO_TRACKER);
    }
    if detour::get().is_some() {
        level = Level::Off;
    } else if bind::is_preloaded() {
        level = level.max(*LEAST.get_or_init(track::level));
    }
    Text::new(track::set_level(level).map_or_else(|error| error.reason(), |()| ""))
}

// The caller has checked these two's ranges.

extern "C" fn set_stack_depth(frames: usize) {
    let _ = track::set_stack_depth(frames);
}

extern "C" fn set_sample_interval(bytes: usize) {
    let _ = track::set_sample_interval(bytes);
}

extern "C" fn swap_forbidding(is_forbidding: bool) -> bool {
    scope::swap_forbidding(is_forbidding)
}

extern "C" fn swap_inside(is_inside: bool) -> bool {
    scope::swap_inside(is_inside)
}

extern "C" fn totals(mut answer: Sink<'_, Plain<Totals>>) {
    answer.put(&track::totals());
}

static PROGRAM_MARKS_FRAMES: AtomicBool = AtomicBool::new(false);

fn end_frame() {
    registry::end_frame();
    track::frame();
    larder_heap::thread::CENTRAL.end_frame();
}

extern "C" fn frame() {
    PROGRAM_MARKS_FRAMES.store(true, Relaxed);
    end_frame();
}

/// Ends a frame for the preloaded library, unless the program marks its own.
pub fn end_inferred_frame() {
    if !PROGRAM_MARKS_FRAMES.load(Relaxed) {
        end_frame();
    }
}

extern "C" fn last_frame(mut answer: Sink<'_, Plain<FrameStats>>) {
    track::last_frame().inspect(|frame| answer.put(frame));
}

extern "C" fn mark(name: Text<'_>) {
    track::mark(name.get());
}

extern "C" fn open_pool(name: Text<'_>) -> MaybeSize {
    MaybeSize::new(track::pools::open(name.get()))
}

extern "C" fn publish(slot: usize, stats: PoolStatsForm<'_>) {
    track::pools::publish(slot, stats.get());
}

extern "C" fn publish_map(slot: usize, runs: Slice<'_, Run>) {
    track::pools::publish_map(slot, runs.get().iter().map(Run::get));
}

extern "C" fn close_pool(slot: usize) {
    track::pools::close(slot);
}

extern "C" fn pools(mut answer: Sink<'_, PoolForm<'static>>) {
    run_anyway(|| {
        for pool in track::pools() {
            let map = Vec::from_iter(pool.map().iter().map(Run::new));
            answer.put(&PoolForm::new(pool.name(), &pool.stats(), &map));
        }
    });
}

#[cfg(feature = "stacks")]
extern "C" fn top_sites(rank: u32, count: usize, mut answer: Sink<'_, SiteForm<'static>>) {
    if let Some(rank) = wire::numbered(&crate::tracker::RANKS, rank) {
        let sites = track::top_sites(rank, count);
        run_anyway(|| sites.iter().for_each(|it| answer.put(&SiteForm::new(it))));
    }
}

/// Without stacks there are no sites.
#[cfg(not(feature = "stacks"))]
extern "C" fn top_sites(_: u32, _: usize, _: Sink<'_, SiteForm<'static>>) {}

extern "C" fn stack_here(mut answer: Sink<'_, StackForm<'static>>) {
    let here = Stack::here();
    run_anyway(|| answer.put(&StackForm::new(&here)));
}

extern "C" fn calls(stack: StackForm<'_>, mut answer: Sink<'_, CallForm<'static>>) {
    run_anyway(|| {
        for call in stack.get().calls() {
            answer.put(&CallForm::new(&call));
        }
    });
}

extern "C" fn report(fault: &FaultForm<'_>) {
    run_anyway(|| fault.get().inspect(track::report_fault));
}

extern "C" fn run_inside(mut work: Sink<'_, Plain<()>>, with_cache: bool) {
    match with_cache {
        true => track::uncounted(|| work.put(&())),
        false => run_anyway(|| work.put(&())),
    }
}

extern "C" fn is_programs_call() -> bool {
    detour::admits()
}

unsafe extern "C" fn calls_at(address: usize, mut answer: Sink<'_, CallForm<'static>>) {
    run_anyway(|| {
        // SAFETY: the caller vouches for the module.
        for call in unsafe { Call::at(address) } {
            answer.put(&CallForm::new(&call));
        }
    });
}

unsafe extern "C" fn set_callbacks(callbacks: Option<&Callbacks>) -> Text<'static> {
    if callbacks.is_some() && bind::host().is_some() {
        return Text::new(NO_TRACKER);
    }
    // SAFETY: the caller vouches for the functions and their context.
    let outcome = unsafe { callbacks::set(callbacks.copied()) };
    Text::new(outcome.map_or_else(|error| error.reason(), |()| ""))
}

extern "C" fn abandon_callbacks(callbacks: &Callbacks) -> Text<'static> {
    Text::new(callbacks::abandon(callbacks).map_or_else(|error| error.reason(), |()| ""))
}
