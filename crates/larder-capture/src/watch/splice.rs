//! Carries detail over from an earlier reading of a run to a later one, in which it has been merged.
//!
//! Both add up the same counts. So what a merged window did before some moment is what the earlier
//! reading has until then, less what the later one has before that window.

use foldhash::HashMap;

use crate::analysis::selection::start_of;
use crate::{Capture, ChargeRow, Counts, Row, ThreadRow, Window, coarsen};

/// Takes all of `old`'s windows in place of those that cover the same time.
pub(super) fn continue_from(new: &mut Capture, mut old: Capture) {
    let Some(last) = old.windows().last() else {
        return;
    };
    // After a mark, its frame goes on in the next window.
    let has_ended = start_of(new, last.frames.end) <= last.end_us;
    let next_frame = last.frames.end.saturating_sub((!has_ended).into());
    old.edit_timeline(|_, earlier| {
        new.edit_timeline(|_, windows| {
            let count = split(windows, earlier, next_frame);
            windows.splice(..count, earlier.drain(..));
        })
    });
}

/// Ends a window at each pinned frame at which `old` has one end.
pub(super) fn restore_pins(new: &mut Capture, old: &Capture) {
    let pins = new.pins.clone();
    new.edit_timeline(|_, windows| {
        for pin in pins {
            let earlier = coarsen::before_frame(old.windows(), pin);
            if earlier.last().is_some_and(|last| last.frames.end == pin) {
                split(windows, earlier, pin);
            }
        }
    });
}

/// Makes one of `windows` end where `earlier` do, and says how many then come before that moment.
/// The one after it begins in `next_frame`.
fn split(windows: &mut Vec<Window>, earlier: &[Window], next_frame: u64) -> usize {
    let Some(last) = earlier.last() else {
        return 0;
    };
    let count = windows.partition_point(|it| it.end_us <= last.end_us);
    let (before, after) = windows.split_at_mut(count);
    let is_split = before.last().is_some_and(|it| it.end_us == last.end_us);
    let Some(second) = after.first_mut().filter(|_| !is_split) else {
        return count;
    };
    let mut first = second.clone();
    (first.frames.end, first.end_us) = (last.frames.end, last.end_us);
    second.frames.start = next_frame.min(second.frames.end.saturating_sub(1));
    second.start_us = last.end_us;

    let part = |rows: fn(&Window) -> Vec<Row>, whole: &Window| {
        let [until, before] = [earlier, before].map(|it| sums(it.iter().flat_map(rows)));
        divide(rows(whole), &until, &before)
    };
    [first.categories, second.categories] = part(|it| it.categories.clone(), second);
    [first.sites, second.sites] = part(|it| it.sites.clone(), second);
    [first.threads, second.threads] = part(|it| it.threads.iter().map(as_row).collect(), second)
        .map(|rows| rows.iter().map(as_thread_row).collect());
    let charges = earlier.iter().flat_map(|it| &it.charges);
    let until = HashMap::from_iter(charges.map(|it| (it.id, *it)));
    let then = |row: &ChargeRow| until.get(&row.id).copied();
    first.charges = second.charges.iter().filter_map(then).collect();
    windows.insert(count, first);
    count + 1
}

/// By id, with the last row's live figures.
fn sums(rows: impl Iterator<Item = Row>) -> HashMap<u32, Row> {
    let mut sums = HashMap::<u32, Row>::default();
    for mut row in rows {
        if let Some(sum) = sums.get(&row.id) {
            row.counts.add(&sum.counts);
            row.freed_in_frame = row.freed_in_frame.saturating_add(sum.freed_in_frame);
        }
        sums.insert(row.id, row);
    }
    sums
}

/// The parts of each row before and after the moment that `until` is summed up to.
fn divide(rows: Vec<Row>, until: &HashMap<u32, Row>, before: &HashMap<u32, Row>) -> [Vec<Row>; 2] {
    let mut parts = [Vec::new(), Vec::new()];
    for row in rows {
        let [until, before] =
            [until, before].map(|it| it.get(&row.id).copied().unwrap_or_default());
        let first = less(until, &before);
        for (part, row) in parts.iter_mut().zip([first, less(row, &first)]) {
            part.extend(Some(row).filter(|it| it.counts != Counts::default()));
        }
    }
    parts
}

fn less(row: Row, part: &Row) -> Row {
    let (all, some) = (row.counts, part.counts);
    Row {
        counts: Counts::new(
            all.allocations.saturating_sub(some.allocations),
            all.frees.saturating_sub(some.frees),
            all.allocated_bytes.saturating_sub(some.allocated_bytes),
            all.freed_bytes.saturating_sub(some.freed_bytes),
        ),
        freed_in_frame: row.freed_in_frame.saturating_sub(part.freed_in_frame),
        ..row
    }
}

fn as_row(row: &ThreadRow) -> Row {
    Row {
        id: row.id,
        counts: Counts::new(row.allocations, 0, row.allocated_bytes, 0),
        ..Row::default()
    }
}

fn as_thread_row(row: &Row) -> ThreadRow {
    ThreadRow {
        id: row.id,
        allocations: row.counts.allocations,
        allocated_bytes: row.counts.allocated_bytes,
    }
}
