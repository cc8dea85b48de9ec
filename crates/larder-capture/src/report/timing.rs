//! How long frames take, and whether memory caused the hitches.

use std::cmp::Reverse;

use serde::Serialize;

use crate::analysis::estimate::{Amount, Estimates};
pub use crate::analysis::hitches::HitchCause;
use crate::analysis::hitches::{Found, Timed};
use crate::units::{Count, Size, Time};
use crate::{Analysis, FrameTime, Origin};

/// Each listed hitch costs a look at all sites.
const MOST_LISTED: usize = 50;

/// The times of the selected frames, in microseconds. Start-up is never among them.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Timing {
    /// How long the median frame took.
    pub median_us: u64,
    /// How long the longest took.
    pub worst_us: u64,
    /// The number of that frame.
    pub worst_frame: u64,
    /// In how many frames it was measured where the time went. The means are of those.
    pub measured_frames: u64,
    /// The mean time that the thread which marks frames ran in the heap's slow paths. An estimate.
    pub mean_heap_us: f64,
    /// The mean of its page faults.
    pub mean_page_faults: f64,
    /// An estimate of their mean time.
    pub mean_page_fault_us: f64,
    /// An estimate of its mean time in the tracker.
    pub mean_tracker_us: f64,
    /// The number of hitches, listed or not.
    pub hitch_count: u64,
    /// How many of them memory caused.
    pub memory_hitch_count: u64,
    /// How many more it may have caused.
    pub possible_memory_hitch_count: u64,
    /// How many the tracker caused.
    pub tracker_hitch_count: u64,
    /// The longest hitches, and the longest that memory caused, up to 50 of each. The longest is first.
    pub hitches: Vec<Hitch>,
}

/// A frame that took at least half as long again as those around it, and 2 ms longer.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Hitch {
    /// Its number.
    pub frame: u64,
    /// How long it took.
    pub duration_us: u64,
    /// How long the frames around it take.
    pub usual_us: u64,
    /// Whether memory is why.
    pub cause: HitchCause,
    /// The figures behind that, in words.
    pub evidence: String,
    /// Where its time went.
    pub time: FrameTime,
    /// If memory may be the cause: the caller that allocated at least half of the frame's bytes.
    pub origin: Option<Origin>,
}

impl HitchCause {
    /// A word or two for a table.
    pub fn words(self) -> &'static str {
        match self {
            Self::Memory => "memory",
            Self::PossiblyMemory => "possibly memory",
            Self::NotMemory => "not memory",
            Self::Tracker => "the tracker",
            Self::Unmeasured => "not measured",
        }
    }
}

impl Timing {
    pub(super) fn new(analysis: &Analysis, top: usize) -> Option<Self> {
        let frames = analysis.timed_frames();
        let weight = |it: &Timed| {
            let numbers = it.number..it.number.saturating_add(it.count);
            analysis.selection.overlap(&numbers)
        };
        let mut selected = Vec::from_iter(frames.iter().map(|it| (it, weight(it))));
        selected.retain(|(_, weight)| *weight > 0);
        // Of equal frames, the earliest.
        let (worst, _) = *selected.iter().rev().max_by_key(|it| it.0.duration_us)?;
        let measured = || selected.iter().filter(|it| it.0.time.is_measured);
        let measured_frames: u64 = measured().map(|it| it.1).sum();
        let mean = |figure: fn(&FrameTime) -> u64| {
            let parts = measured().map(|(it, weight)| figure(&it.time) as f64 * *weight as f64);
            parts.fold(0.0, |sum, part| sum + part) / measured_frames.max(1) as f64
        };

        let mut found = analysis.hitches(&frames);
        found.sort_by_key(|it| Reverse(it.frame.duration_us));
        let count = |cause| found.iter().filter(|it| it.cause() == cause).count() as u64;
        let (top, mut of_memory) = (top.min(MOST_LISTED), 0);
        let listed = found.iter().enumerate().filter(|(place, it)| {
            let is_memory = it.cause() == HitchCause::Memory;
            of_memory += usize::from(is_memory);
            *place < top || is_memory && of_memory <= top
        });
        Some(Self {
            median_us: super::frames::median(selected.iter().map(|it| (it.0.duration_us, it.1)))?,
            worst_us: worst.duration_us,
            worst_frame: worst.number,
            measured_frames,
            mean_heap_us: mean(|it| it.heap_us),
            mean_page_faults: mean(|it| it.page_faults),
            mean_page_fault_us: mean(|it| it.page_fault_us),
            mean_tracker_us: mean(|it| it.tracker_us),
            hitch_count: found.len() as u64,
            memory_hitch_count: count(HitchCause::Memory),
            possible_memory_hitch_count: count(HitchCause::PossiblyMemory),
            tracker_hitch_count: count(HitchCause::Tracker),
            hitches: listed.map(|(_, it)| Hitch::new(analysis, it)).collect(),
        })
    }
}

impl Hitch {
    fn new(analysis: &Analysis, found: &Found) -> Self {
        let cause = found.cause();
        let may_be_memory = matches!(cause, HitchCause::Memory | HitchCause::PossiblyMemory);
        Self {
            frame: found.frame.number,
            duration_us: found.frame.duration_us,
            usual_us: found.usual.duration_us,
            cause,
            evidence: evidence(found),
            time: found.frame.time,
            origin: (may_be_memory.then(|| main_caller(analysis, found))).flatten(),
        }
    }
}

/// Names the cause, and each part that is at least a twentieth of the extra time.
fn evidence(found: &Found) -> String {
    let (extra, excess_us) = (found.extra(), found.excess_us());
    if !extra.is_measured {
        return format!("{} longer than usual", Time(excess_us));
    }
    let faults = format!("in {} page faults", Count(extra.page_faults));
    let parts = [
        (extra.heap_us, "about ", "in the heap's slow paths"),
        (extra.page_fault_us, "about ", &faults),
        (
            extra.heap_wait_us.saturating_sub(found.preempted_us()),
            "up to ",
            "waiting inside the heap",
        ),
        (
            extra.other_threads_us,
            "about ",
            "of memory work on other threads",
        ),
        (extra.tracker_us, "about ", "in the tracker"),
    ];
    let least_us = match found.cause() {
        HitchCause::Tracker => extra.tracker_us.min(excess_us / 20),
        _ => excess_us / 20,
    };
    let notable = parts.iter().filter(|(us, ..)| *us >= least_us);
    let mut parts =
        Vec::from_iter(notable.map(|(us, how, what)| format!("{how}{} {what}", Time(*us))));
    if extra.major_faults > 0 {
        parts.push(format!(
            "{} page faults that read the disk",
            Count(extra.major_faults)
        ));
    }
    if found.unmapping_us() >= excess_us / 20 {
        let (time, size) = (Time(found.unmapping_us()), Size(found.unmapped_bytes));
        parts.push(format!("up to {time} unmapping {size}"));
    }
    if parts.is_empty() {
        parts.push("next to none in the heap or in page faults".into());
    }
    if found.preempted_us() >= excess_us / 20 {
        parts.push(format!(
            "up to {} waiting for a core",
            Time(found.preempted_us())
        ));
    }
    format!(
        "{} longer than usual: {}",
        Time(excess_us),
        parts.join("; ")
    )
}

fn main_caller(analysis: &Analysis, found: &Found) -> Option<Origin> {
    let frame = found.frame.number;
    let (capture, all) = (analysis.capture, analysis.capture.windows());
    let first = all.partition_point(|it| it.frames.end <= frame);
    let end = all.partition_point(|it| it.frames.start <= frame);
    let windows = all.get(first..end)?;
    if windows.iter().any(|it| it.frame_count() > 1) {
        return None;
    }
    let estimates = Estimates::of_windows(capture, windows.iter().map(|it| (it, 1.0)));
    let mut sites = Vec::from_iter(windows.iter().flat_map(|it| &it.sites).map(|row| row.id));
    sites.sort_unstable();
    sites.dedup();
    let weights = sites
        .iter()
        .map(|&it| (it, estimates.allocated(it).bytes.value));
    let heaviest = analysis.callers.rank(weights).into_iter().next()?;
    let amount: Amount = heaviest
        .sites
        .iter()
        .map(|&it| estimates.allocated(it))
        .sum();
    let categories = windows.iter().flat_map(|it| &it.categories);
    let bytes: f64 = (categories
        .clone()
        .map(|it| it.counts.allocated_bytes as f64))
    .sum();
    // A frame that mostly gave memory back was not slowed by the little that it allocated.
    let freed = categories.fold(found.unmapped_bytes as f64, |sum, it| {
        sum + it.counts.freed_bytes as f64
    });
    (amount.bytes.low() >= (bytes / 2.0).max(freed / 8.0)).then(|| analysis.origin(&heaviest.sites))
}
