//! How high a figure may be when the same program runs again.
//!
//! With several threads, the scheduler decides which frame a job's allocations fall in, how many jobs
//! hold their buffers at once, and how long a queue gets. One run shows only one such outcome.

use super::Measure;
use super::evidence::{self, GROWTH_FRAMES};
use super::run::Member;
use crate::{Analysis, SiteStats};

/// A thread may be held up this long, or for this many frames if that is less, while others work on.
const STALL_US: u64 = 250_000;
const STALL_FRAMES: usize = 32;
/// What the scheduler decides may come out this many times as high.
const LUCK: u64 = 4;
/// A few blocks that another thread allocates sooner or later can look like growth, or not.
const LEAST_GROWTH: u64 = 64 << 10;
/// Where memory lies still, a leak of this size shows. That is no noise.
const STILL: u64 = 1 << 10;

/// The selected frames' amounts, each with the time at which it ended.
fn amounts(analysis: &Analysis, measure: Measure) -> Vec<(u64, u64)> {
    let frames = evidence::selected(analysis);
    Vec::from_iter(frames.map(|(_, it)| (evidence::amount(measure, it), it.end_us)))
}

/// The most that neighbouring frames allocate in the time of one stall.
fn in_one_stall(frames: &[(u64, u64)]) -> u64 {
    let from = |first: usize| {
        let next = frames[first..].iter().take(STALL_FRAMES);
        let within = next.take_while(|it| it.1.saturating_sub(frames[first].1) <= STALL_US);
        within.map(|it| it.0).fold(0, u64::saturating_add)
    };
    (0..frames.len()).map(from).max().unwrap_or(0)
}

/// The sites that allocate in the selection, each with its bytes there.
fn active_sites<'a>(analysis: &'a Analysis) -> impl Iterator<Item = (u32, &'a SiteStats, f64)> {
    let all = (0..)
        .zip(analysis.capture.site_stats())
        .zip(analysis.activity());
    all.filter(|(_, it)| it.allocations > 0.0)
        .map(|((id, stats), it)| (id, stats, it.bytes))
}

/// The share of the selection's bytes that a category passes to other threads, as through a queue.
fn queued_share(analysis: &Analysis, category: Option<usize>) -> f64 {
    let (mut queued, mut all, capture) = (0.0, 1.0, analysis.capture);
    let within = category.map(|id| capture.categories_within(&capture.categories()[id].name));
    for (id, stats, bytes) in active_sites(analysis) {
        let home = analysis.capture.sites().at(id as usize).category() as usize;
        if within.as_ref().is_none_or(|within| within[home]) {
            let passed = stats.counts.frees.saturating_sub(stats.freed_on_thread);
            queued += bytes * (passed as f64 / stats.counts.allocations.max(1) as f64).min(1.0);
        }
        all += bytes;
    }
    queued / all
}

/// Whether the other threads have no part in the selected frames.
fn is_one_threads_work(analysis: &Analysis, frames: &[(u64, u64)]) -> bool {
    let threads = active_sites(analysis).fold(0, |all, (_, it, _)| all | it.threads);
    threads.count_ones() == 1 && frames.windows(2).all(|it| it[0].0 == it[1].0)
}

/// The highest floor of the total, and of each category with those nested in it.
fn held(analysis: &Analysis) -> Option<(u64, Vec<u64>)> {
    let (of_total, mut each) = analysis.floors(GROWTH_FRAMES)?;
    analysis.capture.add_nested(&mut each, |sums, nested| {
        (sums.iter_mut().zip(nested)).for_each(|(sum, it)| *sum = sum.saturating_add(*it));
    });
    let highest = |floors: &Vec<u64>| floors.iter().copied().max();
    Some((
        highest(&of_total)?,
        each.iter().map(highest).collect::<Option<_>>()?,
    ))
}

fn peak(member: &Member, category: Option<usize>, peak: u64) -> Option<u64> {
    let analysis = &member.analysis;
    let (of_total, each) = member.held.get_or_init(|| held(analysis)).as_ref()?;
    let held = category.map_or(*of_total, |id| each[id]).min(peak);
    let (brief, threads) = (
        peak.saturating_sub(held),
        analysis.capture.threads(category).count,
    );
    let at_hand = in_one_stall(&amounts(analysis, Measure::FrameBytes));
    let side_by_side = brief.saturating_mul(threads.max(LUCK)).min(at_hand);
    let queued = (at_hand as f64 * queued_share(analysis, category)) as u64;
    let piled_up = held.saturating_add(side_by_side.max(queued));
    // A named category that several threads share may also be one that loads side by side.
    let is_shared = threads > 1 && category.is_some_and(|id| id > 0);
    Some(piled_up.max(peak.saturating_add(if is_shared { brief } else { 0 })))
}

/// The most of a net rise that could be taken for growth, most of which comes late.
fn growth(analysis: &Analysis) -> Option<u64> {
    let possible = |floors: &Vec<u64>| {
        let (earlier, later) = floors.split_at(floors.len() / 2);
        let rise_from = |low: &[u64]| Some(later.iter().max()?.saturating_sub(*low.iter().min()?));
        let late = rise_from(&floors[earlier.len().saturating_sub(1)..])?;
        Some(rise_from(floors)?.min(late.saturating_mul(LUCK)))
    };
    let (of_total, each) = analysis.floors(4 * GROWTH_FRAMES)?;
    let sum = each
        .iter()
        .filter_map(possible)
        .fold(0, u64::saturating_add);
    Some(possible(&of_total)?.max(sum).max(LEAST_GROWTH))
}

/// What a rerun may reach, where this run's figure is at most `figure`.
pub(super) fn most(member: &Member, measure: Measure, category: Option<usize>, figure: u64) -> u64 {
    let analysis = &member.analysis;
    let is_threaded = analysis.capture.threads(None).count > 1;
    let frames = || amounts(analysis, measure);
    let most = match measure {
        Measure::PeakBytes | Measure::CategoryBytes => {
            let error = analysis.capture.threads(category).peak_error;
            let most = is_threaded
                .then(|| peak(member, category, figure))
                .flatten();
            most.unwrap_or(figure)
                .saturating_add(error.saturating_mul(2))
        }
        Measure::ResidentBytes => {
            let live = analysis.capture.totals().peak_bytes;
            super::resident::in_rerun(figure, most(member, Measure::PeakBytes, None, live) - live)
        }
        Measure::GrowthBytes => {
            let noise = analysis
                .least_visible_even_growth()
                .filter(|&it| it > STILL && figure < it);
            let is_timed = is_threaded || analysis.capture.frames().iter().all(|it| it.is_slice);
            let most = is_timed.then(|| growth(analysis)).flatten();
            let [_, possible] = analysis.growth_bytes();
            let most = most.max(noise).unwrap_or(0).max(possible);
            most.saturating_add(analysis.drift_outside())
        }
        _ if !is_threaded || is_one_threads_work(analysis, &frames()) => figure,
        Measure::FrameAllocations | Measure::FrameBytes => {
            in_one_stall(&frames()).max(figure.saturating_mul(LUCK))
        }
        Measure::ThreadAllocations => unreachable!("no draft limits a thread"),
        Measure::MedianAllocations => {
            let mut frames = frames();
            frames.sort_unstable();
            let sum = frames.iter().map(|it| it.0).fold(0, u64::saturating_add);
            let busy = frames[frames.len() * 9 / 10].0;
            busy.max((sum / frames.len() as u64).min(busy.saturating_mul(LUCK)))
        }
    };
    most.max(figure)
}
