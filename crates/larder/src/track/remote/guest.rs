//! A guest's side of the tracker's table.

use std::ffi::c_void;
use std::ops::Range;

use super::Tracker;
use super::forms::{
    CallForm, FaultForm, OverBudgetForm, PoolForm, PoolStatsForm, Run, StackForm, category,
};
use crate::module::table::Event;
use crate::module::wire::{self, MaybeSize, Sink, Slice, Text};
use crate::track::settings::LEVELS;
use crate::track::{
    BEFORE_FRAME, BlockState, Call, Category, Fault, FrameStats, Level, PoolSnapshot, PoolStats,
    SettingError, Stack, Totals, Usage, budget, fault,
};

/// Returns whether there was a handler.
///
/// # Safety
///
/// `payload` is what the event carries.
pub(crate) unsafe fn receive(event: Event, payload: *const c_void) -> bool {
    let handled = match event {
        Event::FRAME_ENDS => BEFORE_FRAME.get().map(|publish| publish(&())),
        Event::OVER_BUDGET => budget::HANDLER.get().map(|handler| {
            // SAFETY: passed on to the caller.
            handler(&unsafe { &*payload.cast::<OverBudgetForm>() }.get());
        }),
        Event::FAULT => fault::HANDLER.get().and_then(|handler| {
            // SAFETY: passed on to the caller.
            handler(&unsafe { &*payload.cast::<FaultForm<'_>>() }.get()?);
            Some(())
        }),
        _ => None,
    };
    handled.is_some()
}

fn index(category: Category) -> u8 {
    category.index() as u8
}

/// Each is as the tracker's own call of that name.
impl Tracker {
    pub(in crate::track) fn level(&self) -> Level {
        wire::numbered(&LEVELS, (self.level)()).unwrap_or(Level::Guard)
    }

    pub(in crate::track) fn set_level(&self, level: Level) -> Result<(), SettingError> {
        let refusal = (self.set_level)(wire::number(&LEVELS, level)).unless_empty();
        refusal.map_or(Ok(()), |reason| Err(SettingError::because(reason)))
    }

    pub(in crate::track) fn set_stack_depth(&self, frames: usize) {
        (self.set_stack_depth)(frames);
    }

    pub(in crate::track) fn set_sample_interval(&self, bytes: usize) {
        (self.set_sample_interval)(bytes);
    }

    pub(in crate::track) fn category_named(&self, name: &str) -> Category {
        category((self.category_named)(Text::new(name)))
    }

    pub(in crate::track) fn category_name(&self, category: Category) -> &'static str {
        (self.category_name)(index(category)).get()
    }

    pub(in crate::track) fn category_count(&self) -> u8 {
        (self.category_count)()
    }

    pub(in crate::track) fn current_category(&self) -> Category {
        category((self.current_category)())
    }

    pub(in crate::track) fn swap_category(&self, new: Category) -> Category {
        category((self.swap_category)(index(new)))
    }

    pub(in crate::track) fn swap_forbidding(&self, is_forbidding: bool) -> bool {
        (self.swap_forbidding)(is_forbidding)
    }

    /// Runs the tracker's own work.
    pub(in crate::track) fn inside<R>(&self, work: impl FnOnce() -> R) -> R {
        struct Restore<'a>(&'a Tracker, bool);

        impl Drop for Restore<'_> {
            fn drop(&mut self) {
                (self.0.swap_inside)(self.1);
            }
        }

        let _restore = Restore(self, (self.swap_inside)(true));
        work()
    }

    pub(in crate::track) fn is_inside(&self) -> bool {
        let is_inside = (self.swap_inside)(true);
        (self.swap_inside)(is_inside);
        is_inside
    }

    pub(in crate::track) fn category_stats(&self, category: Category) -> Usage {
        wire::answer(|sink| (self.category_stats)(index(category), sink)).unwrap_or_default()
    }

    pub(in crate::track) fn totals(&self) -> Totals {
        wire::answer(|sink| (self.totals)(sink)).unwrap_or_default()
    }

    pub(in crate::track) fn budget(&self, category: Category) -> Option<usize> {
        (self.budget)(index(category)).get()
    }

    pub(in crate::track) fn set_budget(&self, category: Category, bytes: Option<usize>) {
        (self.set_budget)(index(category), MaybeSize::new(bytes));
    }

    pub(in crate::track) fn frame(&self) {
        (self.frame)();
    }

    pub(in crate::track) fn last_frame(&self) -> Option<FrameStats> {
        wire::answer(|sink| (self.last_frame)(sink))
    }

    pub(in crate::track) fn mark(&self, name: &str) {
        (self.mark)(Text::new(name));
    }

    pub(in crate::track) fn open_pool(&self, name: &str) -> Option<usize> {
        (self.open_pool)(Text::new(name)).get()
    }

    pub(in crate::track) fn publish(&self, slot: usize, stats: &PoolStats) {
        (self.publish)(slot, PoolStatsForm::new(stats));
    }

    pub(in crate::track) fn publish_map(&self, slot: usize, map: &[(Range<u64>, BlockState)]) {
        (self.publish_map)(slot, Slice::new(&Vec::from_iter(map.iter().map(Run::new))));
    }

    pub(in crate::track) fn close_pool(&self, slot: usize) {
        (self.close_pool)(slot);
    }

    pub(in crate::track) fn pools(&self) -> Vec<PoolSnapshot> {
        let mut pools = Vec::new();
        (self.pools)(Sink::new(&mut |pool: &PoolForm<'_>| {
            let map = Vec::from_iter(pool.map.get().iter().map(Run::get));
            pools.push(PoolSnapshot {
                id: pool.id,
                name: pool.name.get().into(),
                stats: *pool.stats,
                map: Some(map.into()),
                version: pool.version,
            });
        }));
        pools
    }

    #[cfg(feature = "stacks")]
    pub(in crate::track) fn top_sites(
        &self,
        rank: crate::track::Rank,
        count: usize,
    ) -> Vec<crate::track::Site> {
        use super::forms::{RANKS, SiteForm};

        let mut sites = Vec::new();
        let mut keep = |site: &SiteForm<'_>| sites.push(site.get());
        (self.top_sites)(wire::number(&RANKS, rank), count, Sink::new(&mut keep));
        sites
    }

    pub(in crate::track) fn stack_here(&self) -> Stack {
        let mut here = Stack::default();
        (self.stack_here)(Sink::new(&mut |stack: &StackForm<'_>| here = stack.get()));
        here
    }

    pub(in crate::track) fn calls(&self, stack: &Stack) -> Vec<Call> {
        let mut calls = Vec::new();
        let mut keep = |call: &CallForm<'_>| calls.push(call.get());
        (self.calls)(StackForm::new(stack), Sink::new(&mut keep));
        calls
    }

    pub(in crate::track) fn report(&self, fault: &Fault) {
        (self.report)(&FaultForm::new(fault));
    }
}
