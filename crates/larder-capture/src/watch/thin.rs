//! Keeps a followed capture far smaller than its file may be, so that an update costs the same in
//! the first minutes as after hours. The newest frames, the outliers and what the user holds stay exact.

use std::ops::Range;

use foldhash::HashSet;

use crate::analysis::selection::{frame_count, numbered};
use crate::page::live::SHOWN_FRAMES;
use crate::{Capture, Frame, Window, coarsen, outliers};

/// The caps on rows and windows of the newest frames, which do not merge, of the others that the
/// timeline follows, and of all earlier ones.
const CAPS: (usize, usize) = (40_000, 600);
/// Earlier frames merge into at most this many records, and at least half as many.
const OLD_FRAMES: u64 = 1024;
/// A held range that is no longer keeps every frame.
const HELD_FRAMES: u64 = 2048;

/// At how many rows to merge again in the middle of a long read.
pub(super) fn next_limit(capture: &Capture) -> usize {
    capture.rows + 2 * CAPS.0
}

/// Says whether anything merged.
pub(super) fn all(capture: &mut Capture, holds: &[Range<u64>]) -> bool {
    windows(capture) | frames(capture, holds)
}

/// One window can hold a row for every site and category, so the cap grows with those in use.
fn caps_of(windows: &[Window]) -> (usize, usize) {
    let sites = windows.iter().flat_map(|it| &it.sites);
    let categories = windows.iter().flat_map(|it| &it.categories);
    let charges = windows.iter().flat_map(|it| &it.charges);
    let used = [
        HashSet::from_iter(sites.map(|it| it.id)),
        HashSet::from_iter(categories.map(|it| it.id)),
        HashSet::from_iter(charges.map(|it| it.id)),
    ];
    (
        CAPS.0 + 2 * used.iter().map(|it| it.len()).sum::<usize>(),
        CAPS.1,
    )
}

pub(super) fn windows(capture: &mut Capture) -> bool {
    let (borders, pins, before) = (
        capture.borders(),
        capture.pins.clone(),
        capture.windows().len(),
    );
    capture.edit_timeline(|frames, all| {
        let mut rows = 0;
        let is_exact = |window: &&Window| {
            let fits = rows <= CAPS.0;
            rows += coarsen::row_count(window);
            fits
        };
        let exact = all.iter().rev().take(CAPS.1).take_while(is_exact).count();
        let end = all.last().map_or(0, |last| last.frames.end);
        let newest = all.split_off(all.len() - exact);
        let first_shown =
            all.partition_point(|it| end.saturating_sub(it.frames.end) > SHOWN_FRAMES);
        let mut shown = all.split_off(first_shown);
        for part in [&mut *all, &mut shown] {
            let caps = caps_of(part);
            if part.len() > caps.1 || part.iter().map(coarsen::row_count).sum::<usize>() > caps.0 {
                coarsen::windows(part, frames, (borders.clone(), &pins), caps);
            }
        }
        all.extend(shown.into_iter().chain(newest));
    });
    capture.windows().len() < before
}

fn keeps_every_frame(hold: &Range<u64>) -> bool {
    hold.end.saturating_sub(hold.start) <= HELD_FRAMES
}

/// Merges the earlier frames in equal stretches, which only ever join in pairs.
fn frames(capture: &mut Capture, holds: &[Range<u64>]) -> bool {
    let (count, before) = (frame_count(capture.frames()), capture.frames().len());
    if count <= SHOWN_FRAMES + OLD_FRAMES {
        return false;
    }
    let old = count - SHOWN_FRAMES;
    let stretch = old.div_ceil(OLD_FRAMES).next_power_of_two();
    let mut alone = HashSet::from_iter(outliers::find(capture.frames()));
    alone.insert(0);
    let start_up = capture.start_up().len();
    let starts_anew = |number: u64| {
        let is_held = |it: &Range<u64>| match keeps_every_frame(it) {
            true => (it.start..=it.end).contains(&number),
            false => number == it.start || number == it.end,
        };
        number >= old || number.is_multiple_of(stretch) || holds.iter().any(is_held)
    };
    let mut kept = Vec::<Frame>::new();
    for (index, (numbers, frame)) in numbered(capture).enumerate() {
        let is_apart =
            |index| index == start_up || alone.contains(&index) || alone.contains(&(index - 1));
        match kept.last_mut() {
            Some(last) if !is_apart(index) && !starts_anew(numbers.start) => last.absorb(frame),
            _ => kept.push(*frame),
        }
    }
    capture.edit_timeline(|frames, _| *frames = kept);
    capture.frames().len() < before
}

/// Whether a range is as exact as it would be if it had always been held.
pub(super) fn has_detail(capture: &Capture, hold: &Range<u64>) -> bool {
    let is_cut = |it: &Range<u64>| {
        [hold.start, hold.end]
            .iter()
            .any(|&at| it.start < at && at < it.end)
    };
    let is_merged_inside = |it: &Range<u64>| {
        keeps_every_frame(hold) && it.end - it.start > 1 && hold.contains(&it.start)
    };
    !capture.windows().iter().any(|it| is_cut(&it.frames))
        && !numbered(capture).any(|(it, _)| is_cut(&it) || is_merged_inside(&it))
}
