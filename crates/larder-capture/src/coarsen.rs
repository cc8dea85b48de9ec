//! Keeps the timeline within its caps. Each function frees a good share of its cap at once, so
//! that the work per record stays constant.

use std::mem;

use crate::{Frame, Mark, Row, Sample, Window, limits, outliers};

/// Outliers may keep this fraction of the rows to themselves, and of the windows or frames.
const OUTLIERS_SHARE: usize = 8;
/// The worst frame by each figure stays exact however many rows it has.
const ALWAYS_EXACT: usize = 4;

/// Merges the shortest neighbours until a quarter of the caps on rows and windows is free, and
/// returns the number of rows left. Windows merge across a time in `borders` only when no others
/// are left, and last of all with those of an outlier among `frames`, or across the start of a
/// frame in `pins`.
pub(crate) fn windows(
    windows: &mut Vec<Window>,
    frames: &[Frame],
    (mut borders, pins): (Vec<u64>, &[u64]),
    (row_cap, window_cap): (usize, usize),
) -> usize {
    borders.sort_unstable();
    let mut outliers = outlier_borders(windows, frames, (row_cap, window_cap));
    let pinned = pins
        .iter()
        .filter_map(|&pin| before_frame(windows, pin).last());
    outliers.extend(pinned.map(|it| it.end_us));
    outliers.sort_unstable();
    loop {
        let rows = windows.iter().map(row_count).sum();
        let fits = rows <= row_cap / 4 * 3 && windows.len() <= window_cap / 4 * 3;
        if fits || windows.len() < 2 {
            return rows;
        }
        merge_shortest(windows, &borders, &outliers);
    }
}

/// When the outliers begin and end, and when the open frame began, which may turn out to be one.
fn outlier_borders(windows: &[Window], frames: &[Frame], caps: (usize, usize)) -> Vec<u64> {
    let mut borders = Vec::from_iter(frames.last().map(|last| last.end_us));
    let mut rows = 0;
    for (place, index) in outliers::find(frames).into_iter().enumerate() {
        let times = [frames[index - 1].end_us, frames[index].end_us];
        let [first, end] = times.map(|time| windows.partition_point(|it| it.end_us <= time));
        let own = windows.get(first..end).unwrap_or_default();
        rows += own.iter().map(row_count).sum::<usize>();
        let has_room = rows <= caps.0 / OUTLIERS_SHARE && place < caps.1 / OUTLIERS_SHARE;
        if place >= ALWAYS_EXACT && !has_room {
            break;
        }
        borders.extend(times);
    }
    borders
}

/// The windows that have ended when the frame with this number begins.
pub(crate) fn before_frame(windows: &[Window], number: u64) -> &[Window] {
    &windows[..windows.partition_point(|it| it.frames.end <= number)]
}

fn merge_shortest(windows: &mut Vec<Window>, borders: &[u64], outliers: &[u64]) {
    let cost = |earlier: &Window, later: &Window| {
        let crosses = |times: &[u64]| {
            let next = times.partition_point(|&time| time < earlier.end_us);
            times.get(next).is_some_and(|&time| time <= later.start_us)
        };
        let length = later.end_us.saturating_sub(earlier.start_us);
        ((crosses(outliers), crosses(borders)), length)
    };
    let costs: Vec<_> = windows
        .windows(2)
        .map(|pair| cost(&pair[0], &pair[1]))
        .collect();
    let least_harm = costs.iter().map(|it| it.0).min();
    let candidates = costs.iter().filter(|it| Some(it.0) == least_harm).count();
    let threshold = *costs.clone().select_nth_unstable(candidates / 2).1;

    let mut rest = mem::take(windows).into_iter().enumerate();
    while let Some((index, mut window)) = rest.next() {
        if costs.get(index).is_some_and(|&cost| cost <= threshold)
            && let Some((_, later)) = rest.next()
        {
            absorb(&mut window, later);
        }
        windows.push(window);
    }
}

fn absorb(window: &mut Window, later: Window) {
    window.frames.end = window.frames.end.max(later.frames.end);
    window.end_us = window.end_us.max(later.end_us);
    window.sampling = window.sampling.sparser(later.sampling);
    window.categories.extend(later.categories);
    window.sites.extend(later.sites);
    window.threads.extend(later.threads);
    window.charges.extend(later.charges);
    sort_rows(window);
}

pub(crate) fn row_count(window: &Window) -> usize {
    window.categories.len() + window.sites.len() + window.threads.len() + window.charges.len()
}

/// Leaves one row for each id, in order. Of rows with one id, the last has the live figures.
pub(crate) fn sort_rows(window: &mut Window) {
    for rows in [&mut window.categories, &mut window.sites] {
        rows.sort_by_key(|row| row.id);
        rows.dedup_by(|later: &mut Row, row: &mut Row| {
            if row.id != later.id {
                return false;
            }
            row.counts.add(&later.counts);
            row.freed_in_frame = row.freed_in_frame.saturating_add(later.freed_in_frame);
            (row.live_blocks, row.live_bytes) = (later.live_blocks, later.live_bytes);
            true
        });
        rows.shrink_to_fit();
    }
    window.threads.sort_by_key(|row| row.id);
    (window.threads).dedup_by(|later, row| (row.id == later.id).then(|| row.add(later)).is_some());
    window.threads.shrink_to_fit();
    window.charges.sort_by_key(|row| row.id);
    (window.charges).dedup_by(|later, row| (row.id == later.id).then(|| *row = *later).is_some());
    window.charges.shrink_to_fit();
}

/// Merges the older half in pairs, down to `cap` records, which is at least 64. The first frame, which
/// holds start-up, stays alone, and so do the outliers.
pub(crate) fn frames(frames: &mut Vec<Frame>, cap: usize) {
    while frames.len() > cap {
        let mut alone = outliers::find(frames);
        alone.truncate(cap / OUTLIERS_SHARE);
        alone.push(0);
        alone.sort_unstable();
        let is_alone = |index: usize| alone.binary_search(&index).is_ok();
        let older = frames.len() / 2;
        let (mut read, mut write) = (0, 0);
        while read < older {
            let mut frame = frames[read];
            if !is_alone(read) && !is_alone(read + 1) {
                read += 1;
                frame.absorb(&frames[read]);
            }
            frames[write] = frame;
            (read, write) = (read + 1, write + 1);
        }
        frames.drain(write..read);
    }
}

/// Keeps the first marks and the latest, and returns how many went.
pub(crate) fn marks(marks: &mut Vec<Mark>) -> u64 {
    if marks.len() <= limits::MARKS {
        return 0;
    }
    marks
        .drain(limits::MARKS / 4..marks.len() - limits::MARKS / 2)
        .len() as u64
}

/// Cuts time into equal stretches, and keeps the sample with the most resident memory of each.
pub(crate) fn samples(samples: &mut Vec<Sample>) {
    if samples.len() <= limits::SAMPLES {
        return;
    }
    samples.sort_by_key(|sample| sample.time_us);
    let (first, last) = (samples[0].time_us, samples[samples.len() - 1].time_us);
    let stretch = (last - first) / (limits::SAMPLES as u64 / 2) + 1;
    samples.dedup_by(|later, kept| {
        let together = (later.time_us - first) / stretch == (kept.time_us - first) / stretch;
        if together && later.resident_bytes > kept.resident_bytes {
            *kept = *later;
        }
        together
    });
}
