//! What a capture can show. A gate must never pass for want of figures.

use std::ops::Range;

use super::Measure;
use crate::analysis::selection::numbered;
use crate::units::Size;
use crate::{Analysis, Capture, Frame};

/// Growth is a rise over this many periods, and each needs a frame or time slice.
const GROWTH_FRAMES: u64 = 16;
/// A rise of fewer samples than this is easily missed.
const GROWTH_SAMPLES: u64 = 16;

/// The selected records, each with the numbers of its frames.
pub(super) fn selected<'a>(
    analysis: &'a Analysis,
) -> impl Iterator<Item = (Range<u64>, &'a Frame)> {
    numbered(analysis.capture).filter(|(numbers, _)| analysis.selection.overlap(numbers) > 0)
}

/// What a record holds of a per-frame measure. A merged one holds the sum of its frames.
pub(super) fn amount(measure: Measure, frame: &Frame) -> u64 {
    match measure.is_bytes() {
        true => frame.counts.allocated_bytes,
        false => frame.counts.allocations,
    }
}

/// The most that any selected frame can have had: all of its record.
pub(super) fn worst_possible(analysis: &Analysis, measure: Measure) -> u64 {
    let amounts = selected(analysis).map(|(_, frame)| amount(measure, frame));
    amounts.max().unwrap_or(0)
}

/// The lowest limit on growth that the capture can vouch for.
pub(super) fn least_visible_growth(capture: &Capture) -> u64 {
    match capture.is_estimated() {
        true => capture.sample_interval().saturating_mul(GROWTH_SAMPLES),
        false => 0,
    }
}

/// Why the capture has no figures at all.
pub(super) fn emptiness(capture: &Capture) -> Option<&'static str> {
    match (capture.level(), capture.totals().counts.allocations) {
        ("", _) => Some("the capture ends before its first figures"),
        ("off", 0) => Some(
            "tracking was off, so the capture counts nothing; record at level `categories` or higher",
        ),
        (_, 0) => {
            Some("the capture counts no allocation: the program does not seem to use Larder's heap")
        }
        _ => None,
    }
}

/// Why the capture has no figure for this measure.
pub(super) fn lack(analysis: &Analysis, measure: Measure) -> Option<String> {
    match measure {
        Measure::PeakBytes | Measure::CategoryBytes => None,
        Measure::GrowthBytes => {
            let count = analysis.selection.frame_count();
            (count < GROWTH_FRAMES).then(|| {
                format!(
                    "growth shows only over {GROWTH_FRAMES} frames or time slices, and the \
                     selection has {count}"
                )
            })
        }
        _ if selected(analysis).any(|(_, frame)| !frame.is_slice) => None,
        _ if analysis.capture.frames().iter().all(|it| it.is_slice) => Some(
            "the capture has no frames: the program neither marked one nor presented one".into(),
        ),
        _ => Some("the selection holds no frame, only start-up".into()),
    }
}

/// Why even figures within all limits would prove nothing.
pub(super) fn gap(capture: &Capture, allows_truncated: bool) -> Option<String> {
    if !capture.is_complete() && !allows_truncated {
        return Some(format!(
            "the capture is truncated after {:.1} s, so the rest of the run is unknown; if the \
             program is killed on purpose, set allow_truncated = true",
            capture.totals().time_us as f64 / 1e6
        ));
    }
    let when = match (capture.level(), capture.is_interrupted()) {
        ("off", _) => "before the end",
        (_, true) => "for a while",
        _ => return None,
    };
    Some(format!(
        "tracking was turned off {when}, so part of the run is unknown"
    ))
}

/// Why a figure within this limit would not prove that it was kept.
pub(super) fn doubt(analysis: &Analysis, measure: Measure, limit: u64) -> Option<String> {
    let capture = analysis.capture;
    let (untracked, visible) = (capture.totals().untracked, least_visible_growth(capture));
    match measure {
        Measure::GrowthBytes if untracked > 0 => Some(format!(
            "{untracked} events are untracked, and growth may hide among them"
        )),
        Measure::GrowthBytes if limit < visible => Some(format!(
            "sampling can miss growth below {}; record at level `full`, or allow that much",
            Size(visible)
        )),
        Measure::FrameAllocations | Measure::FrameBytes
            if worst_possible(analysis, measure) > limit =>
        {
            Some(
                "old frames were merged at the capture's cap, and one of them may be over the \
                 limit; record a shorter run, or select later frames"
                    .into(),
            )
        }
        _ => None,
    }
}
