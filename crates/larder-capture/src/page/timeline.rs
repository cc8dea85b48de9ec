//! The timeline's length, its bands of categories, and its line of resident memory.

use std::cmp::Reverse;

use serde::Serialize;

use crate::Capture;

/// More colours cannot be told apart. The last band gathers the remaining categories.
const BANDS: usize = 9;

#[derive(Serialize)]
pub(super) struct Timeline<'a> {
    end_us: u64,
    /// The categories with a band of their own, the largest first. If there are too many, nested
    /// ones share the band of their outermost.
    bands: Vec<&'a str>,
    /// How many share one further band.
    others: usize,
    /// By category.
    band_of: Vec<usize>,
    resident_us: Vec<u64>,
    resident_bytes: Vec<u64>,
}

/// The last moment that the capture knows of.
fn end_us(capture: &Capture) -> u64 {
    let ends = [
        capture.frames().last().map(|it| it.end_us),
        capture.windows().last().map(|it| it.end_us),
        capture.samples().last().map(|it| it.time_us),
    ];
    (ends.into_iter().flatten()).fold(capture.totals().time_us, u64::max)
}

impl<'a> Timeline<'a> {
    pub(super) fn new(capture: &'a Capture) -> Self {
        let categories = capture.categories();
        let mut outermost: Vec<usize> = Vec::new();
        for id in 0..categories.len() {
            outermost.push(capture.parent_of(id).map_or(id, |parent| outermost[parent]));
        }
        let mut is_used = Vec::from_iter(categories.iter().map(|it| it.counts.allocations > 0));
        for row in capture.windows().iter().flat_map(|it| &it.charges) {
            is_used[row.id as usize] = true;
        }
        let used = (0..categories.len()).filter(|&id| is_used[id]);
        let are_few = used.clone().count() <= BANDS;
        let owner = |id: usize| if are_few { id } else { outermost[id] };
        let mut owners = Vec::from_iter(used.map(owner));
        owners.sort_by_key(|&id| (Reverse(categories[id].peak_bytes), id));
        owners.dedup();
        let others = owners.split_off(match owners.len() {
            all @ ..=BANDS => all,
            _ => BANDS - 1,
        });
        let band = |id| owners.iter().position(|&it| it == owner(id));
        let samples = capture.samples().iter().filter(|it| it.resident_bytes > 0);
        Self {
            end_us: end_us(capture),
            bands: owners.iter().map(|&id| &*categories[id].name).collect(),
            others: others.len(),
            band_of: (0..categories.len())
                .map(|id| band(id).unwrap_or(BANDS - 1))
                .collect(),
            resident_us: samples.clone().map(|it| it.time_us).collect(),
            resident_bytes: samples.map(|it| it.resident_bytes).collect(),
        }
    }
}
