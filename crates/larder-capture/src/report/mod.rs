//! What a capture says, ready to be shown. These types serialise to the JSON report.

mod categories;
mod frames;
mod ranking;
mod sites;
pub(crate) mod threads;
mod timing;

use serde::Serialize;

use crate::analysis::{self, stack};
use crate::{Analysis, Capture, Counts, FrameKind, Growth, Mark, Resident, StackFrame};
pub use categories::{CategorySummary, FrameCategory, OwnUsage};
pub use frames::{FrameCaller, FrameErrors, FrameSite, PerFrame};
pub use ranking::Unranked;
pub use sites::{CallerSummary, Rank, SiteSummary, UsageErrors};
pub use threads::{ThreadCaller, ThreadFrames, ThreadSummary};
pub use timing::{Hitch, HitchCause, Timing};

/// The summary of a capture. Bytes are usable bytes, except those of sites, which are requested.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// What a reader must know to judge the figures. Show these in every output.
    pub warnings: Vec<String>,
    /// The program's command line.
    pub command: Vec<String>,
    /// The tracking level at the end.
    pub level: String,
    /// Whether the capture reaches the end of its recording.
    pub complete: bool,
    /// Whether the sites' figures are estimates from samples.
    pub estimated: bool,
    /// The time from the start of tracking to the capture's end.
    pub duration_us: u64,
    /// Blocks allocated.
    pub allocations: u64,
    /// Blocks freed.
    pub frees: u64,
    /// Bytes allocated.
    pub allocated_bytes: u64,
    /// Blocks live at the end.
    pub live_blocks: u64,
    /// Bytes live at the end.
    pub live_bytes: u64,
    /// The most bytes live at once.
    pub peak_bytes: u64,
    /// How far that may be off. Zero at level `full`.
    pub peak_bytes_error: u64,
    /// What was live then. None if the capture does not say, as an older one does not.
    pub at_peak: Option<crate::Moment>,
    /// The highest resident size, the tracker's memory included.
    pub peak_resident_bytes: u64,
    /// Where resident memory was, when the program's own part of it was at its peak.
    pub resident: Option<Resident>,
    /// Who owned all of it then, if the capture says.
    pub process: Option<crate::ProcessMemory>,
    /// The top stacks that mapped memory for the program itself.
    pub mappings: Vec<crate::MappingSummary>,
    /// What it allocated from graphics devices, if the recording could see that.
    pub device_memory: Option<crate::DeviceMemory>,
    /// What the capture cannot show of those three, and why.
    pub unseen: Vec<String>,
    /// Events that could not be recorded.
    pub untracked: u64,
    /// The tracker's own memory.
    pub tracker_bytes: u64,
    /// The number of frame marks, or of time slices where there were none.
    pub frames: u64,
    /// Which of the two `frames` counts.
    pub frame_kind: FrameKind,
    /// The selected frames, if there are any.
    pub per_frame: Option<PerFrame>,
    /// How long they took, and why some took longer. None unless the program marks frames.
    pub timing: Option<Timing>,
    /// The threads, by name. Those that allocate most in the selected frames are first.
    pub threads: Vec<ThreadSummary>,
    /// The callers behind the growth in them, by bytes.
    pub growth: Vec<Growth>,
    /// The steady net rise of the total, or of the categories if that is more. It is exact.
    pub growth_bytes: u64,
    /// The callers behind `possible_growth_bytes`.
    pub possible_growth: Vec<Growth>,
    /// A rise that may be a leak, or only a cache or levels of different sizes. Unless it is zero, it
    /// includes `growth_bytes`.
    pub possible_growth_bytes: u64,
    /// If nothing grows: an even leak of this many bytes would have been found. None if something
    /// grows, or if the frames are too few to tell.
    pub least_visible_growth_bytes: Option<u64>,
    /// The categories that were used or have a budget. Each comes before those nested in it, and
    /// otherwise the highest peak comes first.
    pub categories: Vec<CategorySummary>,
    /// The number of sites, listed or not.
    pub site_count: usize,
    /// The order of `sites`.
    pub rank: Rank,
    /// The top sites.
    pub sites: Vec<SiteSummary>,
    /// The top real callers, in the same order, each with all its sites.
    pub callers: Vec<CallerSummary>,
    /// The sites that have too few samples to be ranked.
    pub unranked_sites: Unranked,
    /// The callers that have too few.
    pub unranked_callers: Unranked,
    /// The named marks.
    pub marks: Vec<Mark>,
    /// The pools.
    pub pools: Vec<PoolSummary>,
    /// The number of faults, listed or not.
    pub fault_count: u64,
    /// The first faults.
    pub faults: Vec<FaultSummary>,
}

/// The figures that categories and sites share.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Usage {
    /// Blocks allocated.
    pub allocations: u64,
    /// Blocks freed.
    pub frees: u64,
    /// Bytes allocated.
    pub allocated_bytes: u64,
    /// Blocks live at the end.
    pub live_blocks: u64,
    /// Bytes live at the end.
    pub live_bytes: u64,
    /// The most bytes live at once.
    pub peak_bytes: u64,
}

impl Usage {
    fn new(counts: &Counts, peak_bytes: u64) -> Self {
        Self {
            allocations: counts.allocations,
            frees: counts.frees,
            allocated_bytes: counts.allocated_bytes,
            live_blocks: counts.live_blocks(),
            live_bytes: counts.live_bytes(),
            peak_bytes,
        }
    }
}

/// A pool in a report: [`Pool`](crate::Pool) without its map.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PoolSummary {
    /// Its name.
    pub name: String,
    /// It has been dropped.
    pub closed: bool,
    /// All that it can hold.
    pub capacity: u64,
    /// What it holds.
    pub used: u64,
    /// The most it has held.
    pub peak: u64,
    /// Its largest free run.
    pub largest_free: u64,
    /// Requests it refused.
    pub failures: u64,
    /// Requests it passed on to another allocator.
    pub overflows: u64,
    /// How many of those were in the last frame, if it is reset every frame.
    pub frame_overflows: u64,
    /// A zone's estimate of the capacity that it needs. Zero for other pools.
    pub enough: u64,
}

/// A fault in a report: [`Fault`](crate::Fault) with its stacks named.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FaultSummary {
    /// What went wrong.
    pub kind: String,
    /// The block's address.
    pub address: u64,
    /// The block's size, if known.
    pub size: u64,
    /// The number of the frame it fell in.
    pub frame: u64,
    /// Where it happened.
    pub stack: Vec<StackFrame>,
    /// Where the block was allocated; empty if unknown.
    pub allocated_at: Vec<StackFrame>,
    /// Where the block was freed; empty if unknown, or if it was not.
    pub freed_at: Vec<StackFrame>,
    /// What more is known, in words; often empty.
    pub detail: String,
}

impl Analysis<'_> {
    /// The summary, with at most `top` entries in each ranking.
    pub fn report(&self, rank: Rank, top: usize) -> Report {
        Report::of(self, rank, top)
    }
}

impl Report {
    /// Summarises `capture`, with at most `top` entries in each list of sites or faults.
    pub fn new(capture: &Capture, rank: Rank, top: usize) -> Self {
        Self::of(&Analysis::new(capture), rank, top)
    }

    pub(crate) fn of(analysis: &Analysis, rank: Rank, top: usize) -> Self {
        let capture = analysis.capture;
        let (totals, resident) = (capture.totals(), Resident::highest(capture));
        let [growth, possible] = analysis.growth(top);
        let (frames, frame_kind) = analysis::frames::count(capture);
        let run = sites::WholeRun::new(analysis, rank);
        let (sites, unranked_sites) = run.top_sites(top);
        let (callers, unranked_callers) = run.top_callers(top);
        Self {
            warnings: analysis.warnings(),
            command: capture
                .process()
                .map(|process| process.command.clone())
                .unwrap_or_default(),
            level: capture.level().to_owned(),
            complete: capture.is_complete(),
            estimated: capture.is_estimated(),
            duration_us: totals.time_us,
            allocations: totals.counts.allocations,
            frees: totals.counts.frees,
            allocated_bytes: totals.counts.allocated_bytes,
            live_blocks: totals.counts.live_blocks(),
            live_bytes: totals.counts.live_bytes(),
            peak_bytes: totals.peak_bytes,
            peak_bytes_error: capture.threads(None).peak_error,
            at_peak: analysis.at_peak(top),
            peak_resident_bytes: Resident::peak_bytes(capture),
            resident,
            process: resident.and_then(|it| analysis.process_memory(&it, top)),
            mappings: analysis.mappings(resident.as_ref(), top),
            device_memory: analysis.device_memory(top),
            unseen: analysis.unseen(),
            untracked: totals.untracked,
            tracker_bytes: totals.tracker_bytes,
            frames,
            frame_kind,
            per_frame: PerFrame::new(analysis, top),
            timing: Timing::new(analysis, top),
            threads: threads::summaries(analysis, top, |_| true),
            growth: growth.rows,
            growth_bytes: growth.bytes,
            possible_growth: possible.rows,
            possible_growth_bytes: possible.bytes,
            least_visible_growth_bytes: (growth.bytes == 0)
                .then(|| analysis.least_visible_growth())
                .flatten(),
            categories: categories::tree(capture),
            site_count: capture.sites().len(),
            rank,
            sites,
            callers,
            unranked_sites,
            unranked_callers,
            marks: capture.marks().to_vec(),
            pools: pools(capture),
            fault_count: totals.faults.max(capture.faults().len() as u64),
            faults: faults(capture, top),
        }
    }
}

fn pools(capture: &Capture) -> Vec<PoolSummary> {
    let summary = |pool: &crate::Pool| PoolSummary {
        name: pool.name.clone(),
        closed: pool.closed,
        capacity: pool.capacity,
        used: pool.used,
        peak: pool.peak,
        largest_free: pool.largest_free,
        failures: pool.failures,
        overflows: pool.overflows,
        frame_overflows: pool.frame_overflows,
        enough: pool.enough,
    };
    capture.pools().iter().map(summary).collect()
}

fn faults(capture: &Capture, top: usize) -> Vec<FaultSummary> {
    let summary = |fault: &crate::Fault| FaultSummary {
        kind: fault.kind.clone(),
        address: fault.address,
        size: fault.size,
        frame: fault.frame,
        stack: stack::resolve(capture, fault.stack.iter().copied()),
        allocated_at: stack::resolve(capture, fault.allocated_at.iter().copied()),
        freed_at: stack::resolve(capture, fault.freed_at.iter().copied()),
        detail: fault.detail.clone(),
    };
    capture.faults().iter().take(top).map(summary).collect()
}
