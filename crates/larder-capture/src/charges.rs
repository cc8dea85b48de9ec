//! The records of what was charged to categories, and when.

use serde::{Deserialize, Serialize};

use crate::{Capture, Window};

/// What a category had at one moment beside its heap blocks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ChargeRow {
    /// The category's id.
    pub id: u32,
    /// The bytes of arenas, pools and other memory that were charged to it.
    pub charged_bytes: u64,
    /// The bytes of its heap blocks that backed charges, and so counted where those did.
    pub lent_bytes: u64,
}

impl ChargeRow {
    /// A row with the given figures.
    pub const fn new(id: u32, charged_bytes: u64, lent_bytes: u64) -> Self {
        Self {
            id,
            charged_bytes,
            lent_bytes,
        }
    }

    /// The category's own live bytes, given those of its heap blocks.
    pub(crate) fn with(&self, heap_bytes: u64) -> u64 {
        (heap_bytes.saturating_sub(self.lent_bytes)).saturating_add(self.charged_bytes)
    }
}

impl Capture {
    /// By category, the last of these rows.
    pub(crate) fn charges<'a>(&self, rows: impl Iterator<Item = &'a ChargeRow>) -> Vec<ChargeRow> {
        let mut all = vec![ChargeRow::default(); self.categories().len()];
        rows.for_each(|row| all[row.id as usize] = *row);
        all
    }

    /// By category, the charges at the end of these windows.
    pub(crate) fn charges_after(&self, windows: &[Window]) -> Vec<ChargeRow> {
        self.charges(windows.iter().flat_map(|it| &it.charges))
    }

    /// By category, the charges at the capture's end.
    pub(crate) fn charges_at_end(&self) -> Vec<ChargeRow> {
        let row = |id: usize| {
            let details = self.category_details(id);
            ChargeRow::new(id as u32, details.charged_bytes, details.lent_bytes)
        };
        (0..self.categories().len()).map(row).collect()
    }
}
