//! Growth of the bytes that are charged to categories, which are counted exactly in every frame.

use std::cmp::Reverse;

use super::rise::Rise;
use super::series::Series;
use super::trend::Live;
use super::{Growth, Rising, Timeline};
use crate::{ChargeRow, Origin};

/// One figure of the rows over time: each category's, and last their sum.
fn series(timeline: &Timeline, figure: fn(&ChargeRow) -> u64) -> Vec<Series> {
    let total = timeline.capture.categories().len();
    let (mut now, mut fallen) = (vec![0u64; total + 1], vec![0u64; total + 1]);
    let (mut all, mut changed) = (vec![Series::default(); total + 1], Vec::new());
    for (window, end) in timeline.capture.windows().iter().zip(&timeline.ends) {
        for row in &window.charges {
            let (was, bytes) = (now[row.id as usize], figure(row));
            for key in [row.id as usize, total] {
                now[key] = now[key].wrapping_sub(was).wrapping_add(bytes);
                fallen[key] = fallen[key].saturating_add(was.saturating_sub(bytes));
                changed.push(key);
            }
        }
        if let Some(place) = *end {
            for key in changed.drain(..) {
                let (bytes, blocks) = (now[key], 0);
                all[key].push(
                    place,
                    Live { bytes, blocks },
                    std::mem::take(&mut fallen[key]),
                );
            }
        }
    }
    all
}

/// The bytes of the rise that is certain, and the most that there may be.
fn bytes(rises: &[Option<Rise>; 2]) -> [u64; 2] {
    let [certain, possible] = rises
        .each_ref()
        .map(|it| it.as_ref().map_or(0, |it| it.by.bytes));
    [certain, possible.max(certain)]
}

fn sum(each: impl Iterator<Item = [u64; 2]>) -> [u64; 2] {
    each.fold([0; 2], |sum, it| {
        [0, 1].map(|side| sum[side].saturating_add(it[side]))
    })
}

/// How much of the charges' growth is that of the heap blocks which back them.
fn in_heap(timeline: &Timeline) -> [u64; 2] {
    let lent = series(timeline, |row| row.lent_bytes);
    let heap = timeline.categories(lent.len() - 1, |id| Some(id as usize));
    let both = heap.iter().zip(&lent).filter(|it| !it.1.is_still());
    sum(both.map(|(heap, lent)| {
        let [heap, lent] = [heap, lent].map(|it| bytes(&it.rise(&timeline.span)));
        [0, 1].map(|side| heap[side].min(lent[side]))
    }))
}

fn origin(category: &str, words: &str) -> Origin {
    Origin {
        caller: format!("({words})"),
        ..Origin::of_category(category)
    }
}

/// For a rise that no single category shows: the innermost one that most of it lies in.
fn origin_of_spread(timeline: &Timeline, each: &[Series], rise: &Rise) -> Origin {
    let gain = |it: &Series| match it.is_still() {
        true => 0,
        false => {
            let [first, last] = it.at_ends(rise);
            last.above(first).bytes
        }
    };
    let (capture, mut gains) = (timeline.capture, Vec::from_iter(each.iter().map(gain)));
    capture.add_nested(&mut gains, |sum, it| *sum = sum.saturating_add(*it));
    let holder = gains.iter().rposition(|&it| it > rise.by.bytes / 4 * 3);
    match holder.map(|id| &capture.categories()[id].name) {
        Some(name) => origin(name, &format!("charged to categories in {name}")),
        None => origin("charges", "charged to many categories"),
    }
}

/// Adds to the growth, certain and possible, and leaves each its first `top` rows. Of the certain
/// bytes, `outside` are no heap blocks. Charges may stand for those very bytes, so the larger counts.
pub(super) fn add(timeline: &Timeline, all: &mut [Rising; 2], outside: u64, top: usize) {
    let capture = timeline.capture;
    if capture.windows().iter().all(|it| it.charges.is_empty()) {
        return;
    }
    let mut each = series(timeline, |row| row.charged_bytes);
    let total = each.pop().unwrap_or_default();
    let rises = Vec::from_iter(each.iter().map(|it| it.rise(&timeline.span)));
    let (of_total, named) = (total.rise(&timeline.span), sum(rises.iter().map(bytes)));
    let (whole, counted) = (bytes(&of_total), in_heap(timeline));
    let [certain, most] = [0, 1].map(|side| {
        let beyond_heap = named[side].max(whole[side]).saturating_sub(counted[side]);
        beyond_heap.saturating_sub(outside)
    });
    if all[1].bytes > 0 || most > certain {
        all[1].bytes = (all[0].bytes.max(all[1].bytes)).saturating_add(most.max(certain));
    }
    all[0].bytes = all[0].bytes.saturating_add(certain);

    for (side, rising) in all.iter_mut().enumerate().filter(|it| it.1.bytes > 0) {
        for ((rises, series), category) in rises.iter().zip(&each).zip(capture.categories()) {
            let origin = || origin(&category.name, &format!("charged to {}", category.name));
            let row = |rise: &Rise| Growth::new(rise.by, rise, series, origin());
            rising.rows.extend(rises[side].as_ref().map(row));
        }
        if let Some(rise) = of_total[side]
            .as_ref()
            .filter(|it| named[side] < it.by.bytes / 4 * 3)
        {
            let (bytes, blocks) = (rise.by.bytes - named[side], 0);
            let origin = origin_of_spread(timeline, &each, rise);
            (rising.rows).push(Growth::new(Live { bytes, blocks }, rise, &total, origin));
        }
        rising.rows.sort_by_key(|row| Reverse(row.bytes));
        rising.rows.truncate(top);
    }
}
