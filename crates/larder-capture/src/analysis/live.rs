//! What was live at an earlier moment.
//!
//! It is found by undoing the later windows, as memory from before the recording is in no window.

use crate::{Capture, Counts, Row};

/// Counts each later allocation as a free, and each later free as an allocation.
fn rewind<'a>(mut all: Vec<Counts>, later: impl Iterator<Item = &'a Row>) -> Vec<Counts> {
    for Row { id, counts, .. } in later {
        all[*id as usize].add(&Counts::new(
            counts.frees,
            counts.allocations,
            counts.freed_bytes,
            counts.allocated_bytes,
        ));
    }
    all
}

/// By site, counts whose live figures are those before the window with this index.
pub(crate) fn sites_before(capture: &Capture, window: usize) -> Vec<Counts> {
    let at_end = capture.site_stats().iter().map(|it| it.counts).collect();
    let later = capture.windows()[window..].iter();
    rewind(at_end, later.flat_map(|it| &it.sites))
}

/// The same by category.
pub(crate) fn categories_before(capture: &Capture, window: usize) -> Vec<Counts> {
    let at_end = capture.categories().iter().map(|it| it.counts).collect();
    let later = capture.windows()[window..].iter();
    rewind(at_end, later.flat_map(|it| &it.categories))
}
