//! The host's side of the tracker's table.

use std::mem::ManuallyDrop;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::forms::{
    CallForm, FaultForm, OverBudgetForm, PoolForm, PoolStatsForm, Run, SiteForm, StackForm,
    category,
};
use super::{Tracker, recording};
use crate::module::table::Event;
use crate::module::wire::{self, MaybeSize, Plain, Sink, Slice, Text};
use crate::module::{self, guests};
use crate::track::settings::LEVELS;
use crate::track::tenant::{INSIDE, Thread};
use crate::track::{
    self, Category, Fault, FrameStats, Level, OverBudget, Pool, Stack, Totals, Usage, budget,
    fault, internal, scope,
};

pub(crate) static TRACKER: Tracker = Tracker {
    level,
    set_level,
    set_stack_depth,
    set_sample_interval,
    category_named,
    category_name,
    category_count,
    current_category,
    swap_category,
    swap_forbidding,
    swap_inside,
    category_stats,
    totals,
    budget,
    set_budget,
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
    start_recording: recording::serve::start,
    finish_recording: recording::serve::finish,
    save: recording::serve::save,
    snapshot: recording::serve::snapshot,
};

static GUEST_MARKS_FRAMES: AtomicBool = AtomicBool::new(false);

pub(crate) fn guest_marks_frames() -> bool {
    GUEST_MARKS_FRAMES.load(Relaxed)
}

/// Makes a guest's handler ours. Once that guest has gone, it is as if there were none.
pub(crate) fn relay(event: Event, is_heard: bool) {
    fn over_budget(event: &OverBudget) {
        // SAFETY: that is what the event carries.
        if !unsafe { guests::tell_listener(Event::OVER_BUDGET, &OverBudgetForm::new(event)) } {
            budget::print(event);
        }
    }

    fn fault(fault: &Fault) {
        // SAFETY: that is what the event carries.
        if !unsafe { guests::tell_listener(Event::FAULT, &FaultForm::new(fault)) } {
            fault::print(fault);
        }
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
    if crate::route::DETOUR.get().is_some() {
        level = Level::Off;
    } else if module::is_preloaded() {
        level = level.max(*LEAST.get_or_init(track::level));
    }
    Text::new(track::set_level(level).map_or_else(|error| error.reason(), |()| ""))
}

// The guest has checked these two's ranges.

extern "C" fn set_stack_depth(frames: usize) {
    let _ = track::set_stack_depth(frames);
}

extern "C" fn set_sample_interval(bytes: usize) {
    let _ = track::set_sample_interval(bytes);
}

extern "C" fn category_named(name: Text<'_>) -> u8 {
    Category::named(name.get()).index() as u8
}

extern "C" fn category_name(index: u8) -> Text<'static> {
    Text::new(category(index).name())
}

extern "C" fn category_count() -> u8 {
    Category::all().count() as u8
}

extern "C" fn current_category() -> u8 {
    Category::current().index() as u8
}

extern "C" fn swap_category(index: u8) -> u8 {
    scope::swap_category(category(index)).index() as u8
}

extern "C" fn swap_forbidding(is_forbidding: bool) -> bool {
    scope::swap_forbidding(is_forbidding)
}

extern "C" fn swap_inside(is_inside: bool) -> bool {
    Thread::warm().is_some_and(|thread| thread.set(INSIDE, is_inside))
}

extern "C" fn category_stats(index: u8, mut answer: Sink<'_, Plain<Usage>>) {
    answer.put(&category(index).stats());
}

extern "C" fn totals(mut answer: Sink<'_, Plain<Totals>>) {
    answer.put(&track::totals());
}

extern "C" fn budget(index: u8) -> MaybeSize {
    MaybeSize::new(category(index).budget())
}

extern "C" fn set_budget(index: u8, bytes: MaybeSize) {
    category(index).set_budget(bytes.get());
}

extern "C" fn frame() {
    GUEST_MARKS_FRAMES.store(true, Relaxed);
    track::frame();
}

extern "C" fn last_frame(mut answer: Sink<'_, Plain<FrameStats>>) {
    track::last_frame().inspect(|frame| answer.put(frame));
}

extern "C" fn mark(name: Text<'_>) {
    track::mark(name.get());
}

/// The guest owns the pool.
fn pool(slot: usize) -> ManuallyDrop<Pool> {
    ManuallyDrop::new(Pool { slot: Some(slot) })
}

extern "C" fn open_pool(name: Text<'_>) -> MaybeSize {
    MaybeSize::new(ManuallyDrop::new(Pool::new(name.get())).slot)
}

extern "C" fn publish(slot: usize, stats: PoolStatsForm<'_>) {
    pool(slot).publish(&stats.get());
}

extern "C" fn publish_map(slot: usize, runs: Slice<'_, Run>) {
    pool(slot).publish_map(runs.get().iter().map(Run::get));
}

extern "C" fn close_pool(slot: usize) {
    pool(slot).close();
}

extern "C" fn pools(mut answer: Sink<'_, PoolForm<'static>>) {
    internal::run(|| {
        for pool in track::pools() {
            let map = Vec::from_iter(pool.map().iter().map(Run::new));
            answer.put(&PoolForm {
                name: Text::new(pool.name()),
                stats: &pool.stats(),
                map: Slice::new(&map),
                version: pool.version,
                id: pool.id,
            });
        }
    });
}

#[cfg(feature = "stacks")]
extern "C" fn top_sites(rank: u32, count: usize, mut answer: Sink<'_, SiteForm<'static>>) {
    if let Some(rank) = wire::numbered(&super::forms::RANKS, rank) {
        let sites = track::top_sites(rank, count);
        internal::run(|| sites.iter().for_each(|it| answer.put(&SiteForm::new(it))));
    }
}

/// Without stacks there are no sites.
#[cfg(not(feature = "stacks"))]
extern "C" fn top_sites(_: u32, _: usize, _: Sink<'_, SiteForm<'static>>) {}

extern "C" fn stack_here(mut answer: Sink<'_, StackForm<'static>>) {
    internal::run(|| answer.put(&StackForm::new(&Stack::current())));
}

extern "C" fn calls(stack: StackForm<'_>, mut answer: Sink<'_, CallForm<'static>>) {
    internal::run(|| {
        for call in stack.get().calls() {
            answer.put(&CallForm::new(&call));
        }
    });
}

extern "C" fn report(fault: &FaultForm<'_>) {
    internal::run(|| fault.get().inspect(fault::raise));
}
