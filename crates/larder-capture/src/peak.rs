//! The records of what was live at the peak.
//!
//! A site has a record only if it held something else at the peak than its figures show. So a new
//! peak costs the file nothing for the sites that have not changed.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::ChargeRow;

/// When the most bytes were live.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Peak {
    /// It rises with each new peak. A site's record with a lower one no longer counts.
    pub serial: u64,
    /// How many bytes were live.
    pub bytes: u64,
    /// The frames that it may be in, as an update numbers them. Empty if it came before the recording.
    pub frames: Range<u64>,
    /// When the window that it is in ended.
    pub time_us: u64,
    /// Every call was counted as it happened, so the categories' bytes and blocks are exact.
    pub is_exact: bool,
    /// It rose further while its records were being gathered.
    pub is_rising: bool,
}

/// What one site or category held at a peak.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Held {
    /// The site's or category's id.
    pub id: u32,
    /// The peak's serial number.
    pub serial: u64,
    /// Live blocks.
    pub blocks: u64,
    /// Live bytes.
    pub bytes: u64,
}

/// What has changed about the peak.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct PeakUpdate {
    /// Replaces the peak, if given.
    pub peak: Option<Peak>,
    /// Replaces those with the same ids.
    pub sites: Vec<Held>,
    /// Likewise. A category's record counts until it is replaced.
    pub categories: Vec<Held>,
    /// Likewise.
    pub charges: Vec<ChargeRow>,
}

/// The sum of those updates.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct AtPeak {
    pub(crate) peak: Option<Peak>,
    pub(crate) sites: BTreeMap<u32, Held>,
    pub(crate) categories: BTreeMap<u32, Held>,
    pub(crate) charges: BTreeMap<u32, ChargeRow>,
}

impl AtPeak {
    pub(crate) fn apply(&mut self, update: PeakUpdate) {
        let by_id = |list: Vec<Held>| list.into_iter().map(|held| (held.id, held));
        self.sites.extend(by_id(update.sites));
        self.categories.extend(by_id(update.categories));
        (self.charges).extend(update.charges.into_iter().map(|row| (row.id, row)));
        self.peak = update.peak.or(self.peak.take());
    }

    /// The sites that held something else at the peak than at the end.
    pub(crate) fn changed_sites(&self) -> impl Iterator<Item = &Held> {
        let serial = self.peak.as_ref().map_or(0, |peak| peak.serial);
        self.sites.values().filter(move |it| it.serial >= serial)
    }

    pub(crate) fn into_update(self) -> PeakUpdate {
        PeakUpdate {
            sites: self.changed_sites().copied().collect(),
            categories: self.categories.into_values().collect(),
            charges: self.charges.into_values().collect(),
            peak: self.peak,
        }
    }
}
