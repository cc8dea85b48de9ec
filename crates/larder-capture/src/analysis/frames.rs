//! How many frames a capture has, and what the selected ones allocate.

use serde::Serialize;

use super::Analysis;
use super::selection::{frame_count, numbered};
use crate::Capture;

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

impl FrameKind {
    /// "frame" or "slice".
    pub fn unit(self) -> &'static str {
        match self {
            Self::Marks => "frame",
            Self::Slices => "slice",
        }
    }
}

pub(crate) fn count(capture: &Capture) -> (u64, FrameKind) {
    match frame_count(capture.frames().iter().filter(|frame| !frame.is_slice)) {
        0 => (frame_count(capture.frames()), FrameKind::Slices),
        marked => (marked, FrameKind::Marks),
    }
}

pub(crate) fn mean_allocations(analysis: &Analysis) -> f64 {
    let selection = &analysis.selection;
    let parts = numbered(analysis.capture).map(|(numbers, frame)| {
        frame.counts.allocations as f64 * selection.overlap(&numbers) as f64 / frame.weight() as f64
    });
    parts.fold(0.0, |sum, part| sum + part) / selection.frame_count().max(1) as f64
}
