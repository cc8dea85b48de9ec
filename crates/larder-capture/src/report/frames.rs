//! What happens in a frame, once start-up is over.

use serde::Serialize;

use super::{StackFrame, highest, stack};
use crate::{Capture, Counts, Frame, Row};

/// What divides a capture into frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FrameKind {
    /// The program's frame marks or present calls.
    Marks,
    /// The clock, since the program marked no frame.
    Slices,
}

/// Figures of the frames after start-up, which lasts until the first frame mark, or without one
/// for the first time slice. What follows the last frame is left out too.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PerFrame {
    /// How many frames these figures cover.
    pub frames: u64,
    /// How many of them allocate.
    pub allocating_frames: u64,
    /// The allocations of the median frame.
    pub median_allocations: u64,
    /// The most allocations in one frame.
    pub worst_allocations: u64,
    /// The number of that frame, where time slices count too and the first is 0.
    pub worst_frame: u64,
    /// The bytes that the median frame allocates.
    pub median_bytes: u64,
    /// The most bytes allocated in one frame.
    pub worst_bytes: u64,
    /// The sites that allocate most often in these frames.
    pub sites: Vec<FrameSite>,
}

/// What one site does in the frames after start-up.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FrameSite {
    /// Its id in the capture.
    pub id: u32,
    /// Its category's name.
    pub category: String,
    /// Its mean allocations in a frame.
    pub allocations_per_frame: f64,
    /// The mean bytes it allocates in a frame.
    pub bytes_per_frame: f64,
    /// The share of its blocks, from 0 to 1, that are freed in the frame that allocated them.
    pub freed_in_frame: f64,
    /// Innermost first.
    pub stack: Vec<StackFrame>,
}

pub(super) fn count(capture: &Capture) -> (u64, FrameKind) {
    match total(capture.frames().iter().filter(|frame| !frame.is_slice)) {
        0 => (total(capture.frames()), FrameKind::Slices),
        marked => (marked, FrameKind::Marks),
    }
}

/// How many frames a record stands for.
fn weight(frame: &Frame) -> u64 {
    frame.merged.saturating_add(1)
}

fn total<'a>(frames: impl IntoIterator<Item = &'a Frame>) -> u64 {
    frames.into_iter().map(weight).fold(0, u64::saturating_add)
}

fn allocations(frame: &Frame) -> u64 {
    frame.counts.allocations.div_ceil(weight(frame))
}

fn bytes(frame: &Frame) -> u64 {
    frame.counts.allocated_bytes.div_ceil(weight(frame))
}

fn median(frames: &[Frame], figure: fn(&Frame) -> u64) -> Option<u64> {
    let mut figures: Vec<_> = frames
        .iter()
        .map(|frame| (figure(frame), weight(frame)))
        .collect();
    figures.sort_unstable();
    let (half, mut seen) = (total(frames).div_ceil(2), 0u64);
    figures.into_iter().find_map(|(figure, weight)| {
        seen = seen.saturating_add(weight);
        (seen >= half).then_some(figure)
    })
}

impl PerFrame {
    pub(super) fn new(capture: &Capture, top: usize) -> Option<Self> {
        let start_up = capture.start_up();
        let steady = &capture.frames()[start_up.len()..];
        // Of equal frames, the earliest.
        let (worst, _) = steady
            .iter()
            .enumerate()
            .rev()
            .max_by_key(|(_, frame)| allocations(frame))?;
        let frames = total(steady);
        let time_us = start_up.last()?.end_us..steady.last()?.end_us;
        Some(Self {
            frames,
            allocating_frames: total(steady.iter().filter(|frame| frame.counts.allocations > 0)),
            median_allocations: median(steady, allocations)?,
            worst_allocations: allocations(&steady[worst]),
            worst_frame: total(&capture.frames()[..start_up.len() + worst]),
            median_bytes: median(steady, bytes)?,
            worst_bytes: steady.iter().map(bytes).max()?,
            sites: sites(capture, time_us, frames, top),
        })
    }
}

fn sites(
    capture: &Capture,
    time_us: std::ops::Range<u64>,
    frames: u64,
    top: usize,
) -> Vec<FrameSite> {
    let mut sums = vec![(Counts::default(), 0u64); capture.sites().len()];
    let windows = capture
        .windows()
        .iter()
        .filter(|window| time_us.contains(&window.start_us));
    for Row {
        id,
        counts,
        freed_in_frame,
        ..
    } in windows.flat_map(|window| &window.sites)
    {
        let (sum, freed) = &mut sums[*id as usize];
        sum.add(counts);
        *freed = freed.saturating_add(*freed_in_frame);
    }
    let summary = |id: u32| {
        let (site, (sum, freed)) = (capture.sites().at(id as usize), sums[id as usize]);
        FrameSite {
            id,
            category: capture.categories()[site.category() as usize].name.clone(),
            allocations_per_frame: sum.allocations as f64 / frames as f64,
            bytes_per_frame: sum.allocated_bytes as f64 / frames as f64,
            freed_in_frame: (freed as f64 / sum.allocations as f64).min(1.0),
            stack: stack::resolve(capture, site.stack()),
        }
    };
    highest(sums.iter().map(|(sum, _)| sum.allocations), top)
        .map(summary)
        .collect()
}
