//! Keeps the timeline within its caps. Each function frees a good share of its cap at once, so
//! that the work per record stays constant.

use std::mem;

use crate::{Frame, Mark, Row, Sample, Window, limits};

/// Merges the shortest neighbours until a quarter of both caps is free, and returns the number
/// of rows left. Windows merge across a time in `borders` only when no others are left.
pub(crate) fn windows(windows: &mut Vec<Window>, mut borders: Vec<u64>, row_cap: usize) -> usize {
    borders.sort_unstable();
    loop {
        let rows = windows.iter().map(row_count).sum();
        let fits = rows <= row_cap / 4 * 3 && windows.len() <= limits::WINDOWS / 4 * 3;
        if fits || windows.len() < 2 {
            return rows;
        }
        merge_shortest(windows, &borders);
    }
}

fn merge_shortest(windows: &mut Vec<Window>, borders: &[u64]) {
    let cost = |earlier: &Window, later: &Window| {
        let next = borders.partition_point(|&time| time < earlier.end_us);
        let at_border = borders
            .get(next)
            .is_some_and(|&time| time <= later.start_us);
        (at_border, later.end_us.saturating_sub(earlier.start_us))
    };
    let costs: Vec<_> = windows
        .windows(2)
        .map(|pair| cost(&pair[0], &pair[1]))
        .collect();
    let open = costs.iter().filter(|(at_border, _)| !at_border).count();
    let candidates = if open > 0 { open } else { costs.len() };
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
    sort_rows(window);
}

pub(crate) fn row_count(window: &Window) -> usize {
    window.categories.len() + window.sites.len()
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
}

/// Merges the older half in pairs. The first frame, which holds start-up, stays alone.
pub(crate) fn frames(frames: &mut Vec<Frame>) {
    while frames.len() > limits::FRAMES {
        let older = frames.len() / 2;
        let (mut read, mut write) = (0, 0);
        while read < older {
            let mut frame = frames[read];
            if read > 0 {
                read += 1;
                let later = &frames[read];
                frame.counts.add(&later.counts);
                frame.merged = frame.merged.saturating_add(later.merged).saturating_add(1);
                (frame.end_us, frame.live_bytes) = (later.end_us, later.live_bytes);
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
