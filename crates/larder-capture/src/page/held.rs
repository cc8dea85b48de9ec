//! What was live at the moments that are no window's end.

use serde::Serialize;

use crate::analysis::live::{self, Live};
use crate::{Capture, Counts};

/// By row of the sites' table, or by category.
#[derive(Default, Serialize)]
pub(super) struct Held {
    blocks: Vec<u64>,
    bytes: Vec<u64>,
}

impl Held {
    /// Of `len` entries, to each of which any number of counts add.
    pub(super) fn new(len: usize, parts: impl IntoIterator<Item = (u32, Counts)>) -> Self {
        let (mut blocks, mut bytes) = (vec![0u64; len], vec![0u64; len]);
        for (id, counts) in parts.into_iter().map(|(id, it)| (id as usize, it)) {
            blocks[id] = blocks[id].saturating_add(counts.live_blocks());
            bytes[id] = bytes[id].saturating_add(counts.live_bytes());
        }
        Self { blocks, bytes }
    }

    pub(super) fn of_categories(live: &Live) -> Self {
        Self::new(live.categories.len(), (0..).zip(live.with_charges()))
    }
}

#[derive(Serialize)]
pub(super) struct Peak {
    sites: Held,
    categories: Held,
}

impl Peak {
    /// `rows` has each site's row in a table of `row_count`.
    pub(super) fn new(capture: &Capture, rows: &[u32], row_count: usize) -> Option<Self> {
        let live = live::at_peak(capture)?;
        Some(Self {
            categories: Held::of_categories(&live),
            sites: Held::new(row_count, rows.iter().copied().zip(live.sites)),
        })
    }
}
