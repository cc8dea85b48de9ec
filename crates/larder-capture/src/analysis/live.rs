//! What was live at an earlier moment.
//!
//! It is read from the windows, since the totals of a file that was cut are ahead of them. Only what
//! is in no window, such as memory from before the recording, is read from the totals.

use super::selection::{frame_count, frames_with_windows};
use crate::peak::Held;
use crate::{Capture, ChargeRow, Counts, Row, Window};

/// What every site and category held at one moment.
pub(crate) struct Live {
    /// By id, counts of which only the live figures mean anything.
    pub(crate) sites: Vec<Counts>,
    pub(crate) categories: Vec<Counts>,
    pub(crate) charges: Vec<ChargeRow>,
    /// The heap's.
    pub(crate) bytes: u64,
    pub(crate) frame: Option<u64>,
    pub(crate) time_us: Option<u64>,
    /// Otherwise the categories' bytes are within their peaks' errors, and their blocks are unknown.
    pub(crate) is_exact: bool,
}

fn bytes_of(all: &[Counts]) -> u64 {
    (all.iter().map(Counts::live_bytes)).fold(0, u64::saturating_add)
}

impl Live {
    pub(crate) fn at_end(capture: &Capture) -> Self {
        Self {
            sites: capture.site_stats().iter().map(|it| it.counts).collect(),
            categories: capture.categories().iter().map(|it| it.counts).collect(),
            charges: capture.charges_at_end(),
            bytes: capture.totals().counts.live_bytes(),
            frame: None,
            time_us: Some(capture.totals().time_us),
            is_exact: true,
        }
    }

    /// After this many windows, at a time before the next one.
    pub(super) fn after(capture: &Capture, windows: usize, time_us: u64) -> Self {
        let categories = categories_before(capture, windows);
        let earlier = capture.frames().iter().take_while(|it| it.end_us < time_us);
        let mut frame = frame_count(earlier);
        // Frames may have merged where windows have not.
        if let Some(last) = capture.windows()[..windows].last() {
            frame = frame.max(last.frames.end.saturating_sub(1));
        }
        Self {
            sites: sites_before(capture, windows),
            bytes: bytes_of(&categories),
            categories,
            charges: capture.charges_after(&capture.windows()[..windows]),
            frame: Some(frame),
            time_us: Some(time_us),
            is_exact: true,
        }
    }

    /// By category, its blocks and its bytes with charges.
    pub(crate) fn with_charges(&self) -> impl Iterator<Item = Counts> {
        let each = self.categories.iter().zip(&self.charges);
        each.map(|(it, charge)| Counts::new(it.live_blocks(), 0, charge.with(it.live_bytes()), 0))
    }

    /// What the categories hold beyond the heap's blocks.
    pub(crate) fn charged_outside(&self) -> u64 {
        bytes_of(&Vec::from_iter(self.with_charges())).saturating_sub(bytes_of(&self.categories))
    }

    /// How far the bytes of a category, or of all, may be off.
    pub(super) fn error(&self, capture: &Capture, category: Option<usize>) -> u64 {
        match self.is_exact {
            true => 0,
            false => capture.threads(category).peak_error,
        }
    }
}

/// None if the capture does not say, as an older one does not.
pub(crate) fn at_peak(capture: &Capture) -> Option<Live> {
    let records = capture.at_peak();
    let peak = records.peak.as_ref()?;
    let is_recorded = !peak.frames.is_empty();
    let mut live = Live::at_end(capture);
    // Below level `full`, only a peak that lasted until a window's end has exact categories.
    let later = (!peak.is_exact).then(|| {
        let count = (capture.windows()).partition_point(|it| it.end_us <= peak.time_us);
        Live::after(capture, count, peak.time_us)
    });
    if let Some(then) = later.filter(|then| then.bytes == peak.bytes) {
        live = then;
    } else {
        let counts = |held: &Held| Counts::new(held.blocks, 0, held.bytes, 0);
        (records.changed_sites()).for_each(|held| live.sites[held.id as usize] = counts(held));
        live.categories.fill(Counts::default());
        for held in records.categories.values() {
            live.categories[held.id as usize] = counts(held);
        }
        (live.bytes, live.is_exact) = (peak.bytes, peak.is_exact);
    }
    live.charges = capture.charges(records.charges.values());
    live.frame = is_recorded.then(|| capture.own_number(peak.frames.end - 1));
    live.time_us = is_recorded.then_some(peak.time_us);
    Some(live)
}

fn before(
    capture: &Capture,
    window: usize,
    rows: fn(&Window) -> &[Row],
    at_end: impl Iterator<Item = Counts>,
) -> Vec<Counts> {
    let is_cut = frames_with_windows(capture).is_some();
    let mut all = Vec::from_iter(at_end.map(|it| if is_cut { Counts::default() } else { it }));
    let (earlier, later) = capture.windows().split_at(window);
    // What the next row began with. An id's last earlier row says the same, if it has one.
    for row in later.iter().rev().flat_map(rows) {
        let (blocks, bytes, did) = (row.live_blocks, row.live_bytes, row.counts);
        all[row.id as usize] = Counts::new(
            blocks.saturating_add(did.frees),
            did.allocations,
            bytes.saturating_add(did.freed_bytes),
            did.allocated_bytes,
        );
    }
    for row in earlier.iter().flat_map(rows) {
        all[row.id as usize] = Counts::new(row.live_blocks, 0, row.live_bytes, 0);
    }
    all
}

/// By site, counts whose live figures are those before the window with this index.
pub(crate) fn sites_before(capture: &Capture, window: usize) -> Vec<Counts> {
    let at_end = capture.site_stats().iter().map(|it| it.counts);
    before(capture, window, |it| &it.sites, at_end)
}

/// The same by category.
pub(crate) fn categories_before(capture: &Capture, window: usize) -> Vec<Counts> {
    let at_end = capture.categories().iter().map(|it| it.counts);
    before(capture, window, |it| &it.categories, at_end)
}
