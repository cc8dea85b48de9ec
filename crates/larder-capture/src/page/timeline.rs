//! Live memory over time, by category.

use std::cmp::Reverse;

use serde::Serialize;

use crate::Capture;

/// Time is cut into this many stretches, and the highest moment of each is drawn.
const STRETCHES: u64 = 1000;
/// More colours cannot be told apart. The last band gathers the remaining categories.
const BANDS: usize = 9;

/// A time, and the bytes in each band.
type Point = (u64, Vec<u64>);

#[derive(Serialize)]
pub(super) struct Timeline<'a> {
    end_us: u64,
    /// The categories with a band of their own, highest peak first.
    bands: Vec<&'a str>,
    /// How many categories share one further band.
    others: usize,
    live: Vec<Point>,
    /// With one band.
    resident: Vec<Point>,
}

/// The last moment that the capture knows of.
pub(super) fn end_us(capture: &Capture) -> u64 {
    let ends = [
        capture.frames().last().map(|it| it.end_us),
        capture.windows().last().map(|it| it.end_us),
        capture.samples().last().map(|it| it.time_us),
    ];
    (ends.into_iter().flatten()).fold(capture.totals().time_us, u64::max)
}

fn sum(bytes: &[u64]) -> u64 {
    bytes.iter().copied().fold(0, u64::saturating_add)
}

/// A point holds until the next, so the last one before a pause is kept too.
fn highest_of_each_stretch(all: impl Iterator<Item = Point>, end_us: u64) -> Vec<Point> {
    let stretch = |point: &Point| point.0 / (end_us / STRETCHES + 1);
    let (mut all, mut kept) = (all.peekable(), Vec::<Point>::new());
    while let Some(point) = all.next() {
        let pauses =
            (all.peek()).is_none_or(|next| stretch(next).saturating_sub(stretch(&point)) > 1);
        match kept.last_mut() {
            Some(last) if stretch(last) >= stretch(&point) => {
                if sum(&point.1) >= sum(&last.1) {
                    *last = point;
                } else if pauses {
                    kept.push(point);
                }
            }
            _ => kept.push(point),
        }
    }
    kept
}

impl<'a> Timeline<'a> {
    pub(super) fn new(capture: &'a Capture) -> Self {
        let (categories, end_us) = (capture.categories(), end_us(capture));
        let mut used =
            Vec::from_iter((0..categories.len()).filter(|&id| {
                categories[id].peak_bytes > 0 || categories[id].counts.allocations > 0
            }));
        used.sort_by_key(|&id| Reverse(categories[id].peak_bytes));
        let band_count = used.len().min(BANDS);
        let own = if used.len() > BANDS {
            BANDS - 1
        } else {
            band_count
        };
        let mut band_of = vec![None; categories.len()];
        for (rank, &id) in used.iter().enumerate() {
            band_of[id] = Some(rank.min(BANDS - 1));
        }

        let (mut by_category, mut by_band) = (vec![0; categories.len()], vec![0u64; band_count]);
        let live = capture.windows().iter().map(|window| {
            for row in &window.categories {
                let was = std::mem::replace(&mut by_category[row.id as usize], row.live_bytes);
                if let Some(band) = band_of[row.id as usize] {
                    by_band[band] =
                        (by_band[band].saturating_sub(was)).saturating_add(row.live_bytes);
                }
            }
            (window.end_us, by_band.clone())
        });
        let samples = capture.samples().iter().filter(|it| it.resident_bytes > 0);
        let resident = samples.map(|it| (it.time_us, vec![it.resident_bytes]));
        Self {
            end_us,
            bands: Vec::from_iter(used[..own].iter().map(|&id| categories[id].name.as_str())),
            others: used.len() - own,
            live: highest_of_each_stretch(live, end_us),
            resident: highest_of_each_stretch(resident, end_us),
        }
    }
}
