//! A second counter for each category, without the memory that comes and goes.
//!
//! Levels of unlike sizes can swing a category by more than it leaks. So the callers that
//! *recycle*, which both allocate and free, are left out. The rest are the category's *keepers*.
//! A caller that only frees is among them, so memory that moves from one to another still cancels.

use super::rise::Rise;
use super::series::{Series, Span};
use super::{Finding, Timeline, place};
use crate::Counts;
use crate::analysis::{Analysis, live};

/// A caller recycles if its allocations and its frees are within this factor of each other.
const RECYCLED: u64 = 8;
/// Beside a rise that is certain, the keepers' is told only if it is this many times as large, since
/// theirs may take in the end of start-up.
const FAR_MORE: u64 = 4;

/// By caller, whether it recycles before the program begins to exit.
fn recyclers(analysis: &Analysis, timeline: &Timeline) -> Vec<bool> {
    let places = &timeline.span.places;
    let played = places.start + 1..=places.end - (places.end - places.start) / 8;
    let mut did = vec![Counts::default(); analysis.callers.count()];
    let windows = analysis.capture.windows().iter();
    for window in windows.filter(|it| played.contains(&place(it.frames.end))) {
        for row in &window.sites {
            did[analysis.callers.id(row.id) as usize].add(&row.counts);
        }
    }
    let recycles = |it: &Counts| {
        let (allocated, freed) = (it.allocated_bytes, it.freed_bytes);
        allocated.min(freed) > allocated.max(freed) / RECYCLED
    };
    did.iter().map(recycles).collect()
}

/// A counter in two parts.
pub(super) struct Parts {
    keepers: Series,
    recyclers: Series,
}

/// Each category's parts, and then the total's.
pub(super) fn parts(analysis: &Analysis, timeline: &Timeline) -> Vec<Parts> {
    let (capture, recycles) = (analysis.capture, recyclers(analysis, timeline));
    let at_start = live::sites_before(capture, 0);
    let split = |counters: usize, counter: &dyn Fn(u32) -> usize| {
        let recycles = |site| usize::from(recycles[analysis.callers.id(site) as usize]);
        let key = |site| Some(2 * counter(site) + recycles(site));
        timeline.series(|it| &it.sites, &at_start, 2 * counters, key)
    };
    let category = |site| capture.sites().at(site as usize).category() as usize;
    let each = split(capture.categories().len(), &category);
    let mut all = each.into_iter().chain(split(1, &|_| 0));
    Vec::from_iter(std::iter::from_fn(|| {
        let (keepers, recyclers) = (all.next()?, all.next()?);
        Some(Parts { keepers, recyclers })
    }))
}

impl Parts {
    /// What the keepers gain, unless the recyclers lose that.
    fn rise(&self, span: &Span) -> Option<Rise> {
        if self.recyclers.is_still() {
            return None;
        }
        let [rise, _] = self.keepers.rise(span);
        // The latest blocks of a line that seldom allocates have not had the time to be freed.
        let half = (span.places.end - span.places.start) / 2;
        let rise = rise.filter(|it| it.ends[1].end - it.ends[0].start > half)?;
        let falls = self.recyclers.upside_down().rise(span);
        let is_lost = |fall: &Rise| fall.by.bytes >= rise.by.bytes / 2;
        (!falls.iter().flatten().any(is_lost)).then_some(rise)
    }

    /// Amends what is certain of `whole`, and what is in doubt. Sampled sites make nothing certain.
    pub(super) fn amend(
        self,
        timeline: &Timeline,
        (category, whole): (Option<u32>, &Series),
        [sure, doubt]: &mut [Option<Finding>; 2],
    ) {
        let Some(mut rise) = self.rise(&timeline.span) else {
            return;
        };
        let most = rise.by.most_usable_bytes();
        rise.by = rise.by.usable();
        let ([first, last], kept) = (whole.at_ends(&rise), rise.by.bytes);
        let (is_net, is_exact) = (
            last.above(first).bytes >= kept / 2,
            !timeline.capture.is_estimated(),
        );
        // Without a rise of their own, the recyclers add only how much larger the last level is.
        let is_better = sure.as_ref().is_none_or(|Finding { rise, .. }| {
            rise.by.bytes > most
                && !rise.has_even_steps
                && matches!(self.recyclers.rise(&timeline.span), [None, None])
        });
        let least_doubt = Finding::bytes(doubt).max(Finding::bytes(sure).saturating_mul(FAR_MORE));
        let place = match is_exact && is_net && is_better {
            true => sure,
            false if (is_exact || is_net) && kept > least_doubt => doubt,
            false => return,
        };
        *place = Some(Finding {
            category,
            rise,
            series: self.keepers,
        });
    }
}
