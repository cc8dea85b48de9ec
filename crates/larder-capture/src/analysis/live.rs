//! What was live at an earlier moment.
//!
//! It is read from the windows, since the totals of a file that was cut are ahead of them. Only what
//! is in no window, such as memory from before the recording, is read from the totals.

use super::selection::frames_with_windows;
use crate::{Capture, Counts, Row, Window};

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
