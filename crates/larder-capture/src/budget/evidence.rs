//! What a capture can show. A gate must never pass for want of figures.

use std::ops::Range;

use super::run::Member;
use super::{Measure, resident};
use crate::analysis::selection::{numbered, start_of};
use crate::units::Size;
use crate::{Analysis, AreaKind, Capture, Frame, PerFrame, Resident};

/// Growth is a rise over this many periods, and each needs a frame or time slice.
pub(super) const GROWTH_FRAMES: u64 = 16;
/// A program has an allocator of its own if its anonymous memory is this many times its heap.
const OWN_ALLOCATOR: u64 = 10;
/// Any process may have this much in stacks and static data.
const USUAL_OUTSIDE: u64 = 4 << 20;

/// What one process shows of one limit. It is kept if it is neither broken nor in doubt.
pub(super) struct Reading {
    pub(super) measured: u64,
    pub(super) error: u64,
    pub(super) is_broken: bool,
    pub(super) doubt: Option<String>,
}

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

/// Why the capture has no figures at all.
pub(super) fn emptiness(capture: &Capture) -> Option<&'static str> {
    match (capture.level(), capture.totals().counts.allocations) {
        ("", _) => Some("the capture ends before its first figures"),
        ("off", 0) if !capture.is_complete() => Some("the capture ends before its first figures"),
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
        Measure::ResidentBytes => resident::lack(analysis.capture),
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

/// The capture's figure, and its error. Merged frames count with their means.
pub(super) fn measure(
    analysis: &Analysis,
    measure: Measure,
    category: Option<usize>,
) -> (u64, u64) {
    let capture = analysis.capture;
    match measure {
        Measure::PeakBytes | Measure::CategoryBytes => {
            let of_category = category.map(|id| capture.categories()[id].peak_bytes);
            let peak = of_category.unwrap_or(capture.totals().peak_bytes);
            (peak, capture.threads(category).peak_error)
        }
        Measure::ResidentBytes => resident::measure(capture),
        Measure::GrowthBytes => (analysis.growth_bytes()[0], 0),
        Measure::ThreadAllocations => unreachable!("`threads` reads those"),
        Measure::MedianAllocations => {
            let per_frame = PerFrame::new(analysis, 0);
            (per_frame.map_or(0, |it| it.median_allocations), 0)
        }
        Measure::FrameAllocations | Measure::FrameBytes => {
            let means = selected(analysis).map(|(_, it)| amount(measure, it).div_ceil(it.weight()));
            (means.max().unwrap_or(0), 0)
        }
    }
}

/// Of the `outside` bytes, those in which growth could have been missed. Mappings whose calls were seen
/// are judged like the heap, unless they gained pages late, as in a run too brief for that to be a trend.
fn unjudged(analysis: &Analysis, outside: u64) -> Option<u64> {
    let (capture, ranges) = (analysis.capture, analysis.selection.ranges());
    let (areas, frames) = (capture.areas(), ranges.first()?.start..ranges.last()?.end);
    let [start, middle] =
        [frames.start, frames.start.midpoint(frames.end)].map(|it| start_of(capture, it));
    let (mut by_area, mut now) = (vec![0; areas.list.len()], 0u64);
    let [mut early, mut late, mut most] = [0; 3];
    for record in &areas.resident {
        for row in
            (record.rows.iter()).filter(|it| areas.list[it.area as usize].kind == AreaKind::Mapping)
        {
            let was = std::mem::replace(&mut by_area[row.area as usize], row.bytes);
            now = now.wrapping_sub(was).wrapping_add(row.bytes);
            most = most.max(now.saturating_add(row.peak_bytes.saturating_sub(row.bytes)));
        }
        match record.time_us {
            time if time <= start => early = now,
            time if time <= middle => early = early.max(now),
            _ => late = late.max(now),
        }
    }
    Some(
        outside
            .saturating_sub(most)
            .saturating_add(late.saturating_sub(early)),
    )
}

/// The bytes outside the heap and in it, if the program seems to have an allocator of its own.
fn mostly_outside(capture: &Capture) -> Option<[u64; 2]> {
    let memory = Resident::most_anonymous(capture)?;
    let (outside, heap) = (
        memory.outside_bytes,
        memory.heap_bytes.max(capture.totals().peak_bytes),
    );
    (outside > USUAL_OUTSIDE.max(heap.saturating_mul(OWN_ALLOCATOR - 1))).then_some([outside, heap])
}

/// Why the capture's figure says nothing of this many bytes.
fn own_allocator(analysis: &Analysis, measure: Measure, limit: u64) -> Option<String> {
    let [outside, heap] = mostly_outside(analysis.capture)?;
    let (unknown, why) = match measure {
        Measure::GrowthBytes => (
            unjudged(analysis, outside).unwrap_or(outside),
            "whose memory came late in the run or from calls that were not seen; record a longer \
             run, or limit resident_bytes",
        ),
        _ => (
            outside,
            "which peak_bytes does not count; limit resident_bytes instead",
        ),
    };
    (unknown > limit.max(USUAL_OUTSIDE)).then(|| {
        format!(
            "the program holds {} outside the heap and only {} in it, so it seems to have an \
             allocator of its own, {why}",
            Size(outside),
            Size(heap)
        )
    })
}

fn uncaptured(bytes: u64, limit: u64) -> Option<String> {
    (bytes > limit).then(|| {
        format!(
            "a process of the run reached {} and left no capture; it may be statically linked",
            Size(bytes)
        )
    })
}

/// Why a figure within this limit would not prove that it was kept.
fn doubt(analysis: &Analysis, measure: Measure, limit: u64) -> Option<String> {
    let untracked = analysis.capture.totals().untracked;
    match measure {
        Measure::ResidentBytes => resident::doubt(analysis.capture),
        Measure::GrowthBytes if untracked > 0 => Some(format!(
            "{untracked} events are untracked, and growth may hide among them"
        )),
        Measure::GrowthBytes => {
            let [_, possible] = analysis.growth_bytes();
            (possible > limit).then(|| {
                format!(
                    "{} may be growth, but the run cannot tell it from levels of different sizes or \
                     a cache; play more levels, set a mark where one has been unloaded, or select \
                     later frames",
                    Size(possible)
                )
            })
        }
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

/// What a process shows of a limit. The program must show all but others' categories, and the
/// other processes of its run only what they can.
pub(super) fn read(
    member: &Member,
    measure: Measure,
    category: Option<&str>,
    limit: u64,
) -> Option<Reading> {
    let (analysis, capture) = (&member.analysis, member.analysis.capture);
    let category = member.category_id(category)?;
    let unknown = |reason| Reading {
        measured: 0,
        error: 0,
        is_broken: false,
        doubt: Some(reason),
    };
    let uncaptured = || uncaptured(member.uncaptured_bytes, limit);
    let outside = match measure {
        Measure::PeakBytes | Measure::GrowthBytes => {
            own_allocator(analysis, measure, limit).or_else(uncaptured)
        }
        Measure::ResidentBytes => uncaptured(),
        _ => None,
    };
    let is_of_selection = !matches!(
        measure,
        Measure::PeakBytes | Measure::CategoryBytes | Measure::ResidentBytes
    );
    if let Some(reason) = lack(analysis, measure) {
        return outside.or(member.is_program.then_some(reason)).map(unknown);
    } else if is_of_selection && member.has_lost_marks {
        let reason =
            "marks were left out of the capture, so the selection may have the wrong frames";
        return Some(unknown(reason.into()));
    } else if is_of_selection && measure != Measure::GrowthBytes && !member.has_selection {
        return None;
    }
    let (measured, error) = self::measure(analysis, measure, category);
    let is_broken = measured.saturating_sub(error) > limit;
    let straddles = (measured.saturating_add(error) > limit).then(|| {
        let remedy = match measure {
            Measure::ResidentBytes => "`categories`, where the tracker takes little memory",
            _ => "`full`, where peaks are exact",
        };
        format!(
            "the peak of {} may be off by {}, and so on either side of the limit; record at level \
             {remedy}",
            Size(measured),
            Size(error)
        )
    });
    let overflow = capture.overflow().filter(|it| {
        let may_belong = category.is_some_and(|id| capture.categories()[id].name != it.name);
        may_belong && measured.saturating_add(it.peak_bytes) > limit
    });
    let misplaced = overflow.map(|it| {
        format!(
            "up to {} count under (overflow), and may belong to this category",
            Size(it.peak_bytes)
        )
    });
    let doubt = outside
        .or(straddles)
        .or(misplaced)
        .or_else(|| doubt(analysis, measure, limit));
    Some(Reading {
        measured,
        error,
        is_broken,
        doubt: doubt.filter(|_| !is_broken),
    })
}

/// What a limit on growth that was kept leaves open.
pub(super) fn reach_of_growth(analysis: &Analysis, limit: u64) -> Option<String> {
    let least = Size(analysis.least_visible_growth()?);
    let mut words = format!("a steady leak of {least} would have shown");
    let (floors, _) = analysis.floors(GROWTH_FRAMES)?;
    let net = floors.last()?.saturating_sub(floors[0]);
    if net > limit.max(least.0) {
        words += &format!(
            "; live bytes rose by {}, but not steadily enough to count",
            Size(net)
        );
    }
    if mostly_outside(analysis.capture).is_some() {
        words += "; the program's own mappings are judged as a whole, not by the blocks in them";
    }
    Some(words)
}
