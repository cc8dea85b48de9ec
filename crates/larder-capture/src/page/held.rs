//! What was live at the moments that are no window's end.

use serde::Serialize;

use crate::Counts;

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
}
