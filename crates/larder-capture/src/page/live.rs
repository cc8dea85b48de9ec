//! The figures of one update of a watched capture's page.

use std::io;
use std::ops::Range;

use serde::Serialize;

use super::{Data, document};
use crate::analysis::selection::frame_count;
use crate::analysis::warnings::TRUNCATED;
use crate::{Analysis, Capture, Diff, coarsen};

/// The timeline follows this many frames.
pub(crate) const SHOWN_FRAMES: u64 = 1800;
/// The figures and the ranking follow this many.
const RANKED_FRAMES: u64 = 120;
/// While the program runs, only this many stacks are listed, so that an update is quick.
pub(crate) const STACKS: usize = 3000;
/// How many callers are listed that have gained since the baseline.
const GAINS: usize = 50;

#[derive(Serialize)]
pub(crate) struct Figures<'a> {
    data: Data<'a>,
    /// What the timeline follows, and what the ranking does. Both end with the last whole frame.
    shown: Range<u64>,
    ranked: Range<u64>,
    gains: Option<Gains>,
}

#[derive(Serialize)]
struct Gains {
    /// How many frames had ended at the baseline, and have now.
    from: u64,
    to: u64,
    top: usize,
    diff: Diff,
}

/// The newest frames that can be added up without cutting through merged ones.
fn ranked(capture: &Capture, shown: &Range<u64>) -> Range<u64> {
    let wanted = shown.end.saturating_sub(RANKED_FRAMES).max(shown.start);
    let next = capture
        .windows()
        .get(coarsen::before_frame(capture.windows(), wanted).len());
    let start = match next.map(|it| &it.frames) {
        Some(frames) if frames.start < wanted && frames.end < shown.end => frames.end,
        Some(frames) => frames.start.min(wanted),
        None => wanted,
    };
    start..shown.end
}

impl<'a> Figures<'a> {
    /// `wanted` marks further sites to list, and `baseline` counts the frames that had ended when it was set.
    pub(crate) fn new(
        analysis: &'a Analysis,
        is_over: bool,
        wanted: &[bool],
        baseline: Option<u64>,
    ) -> Self {
        let capture = analysis.capture;
        let stacks = if is_over { super::STACKS } else { STACKS };
        let mut data = Data::new(analysis, stacks, wanted);
        if !is_over {
            data.report.warnings.retain(|it| !it.starts_with(TRUNCATED));
        }
        // The selection leaves start-up out, and any frames whose windows are still to come.
        let all = 0..frame_count(capture.frames());
        let steady = analysis.selection.ranges().last().cloned().unwrap_or(all);
        let shown = steady.end.saturating_sub(SHOWN_FRAMES).max(steady.start)..steady.end;
        let time = |frame| {
            let earlier = coarsen::before_frame(capture.windows(), frame);
            earlier.last().map_or(0, |last| last.end_us)
        };
        let baseline = baseline.filter(|&frames| frames <= shown.end);
        Self {
            data,
            ranked: ranked(capture, &shown),
            gains: baseline.map(|from| Gains {
                from,
                to: shown.end,
                top: GAINS,
                diff: analysis.gains([from, shown.end].map(time), GAINS),
            }),
            shown,
        }
    }

    pub(crate) fn warn(&mut self, warnings: impl Iterator<Item = String>) {
        self.data.report.warnings.extend(warnings);
    }
}

pub(crate) fn write_page(out: impl io::Write) -> io::Result<()> {
    document::write(&document::LIVE, &(), out)
}
