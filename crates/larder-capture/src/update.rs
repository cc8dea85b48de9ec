//! What the tracker hands over, and what one chunk of a file holds.

use crate::types::*;
use crate::{NamedThread, Sites, ThreadRow};

/// All that changed in a program's memory since the previous update.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Update {
    /// The tracking level now: `off`, `categories`, `sampled` or `full`.
    /// If empty, the level, interval and totals stay as they were.
    pub level: String,
    /// The mean number of bytes between samples at level `sampled`.
    pub sample_interval: u64,
    /// Site figures include estimates from an earlier time at level `sampled`.
    pub estimated: bool,
    /// Tracking was turned off at some time since the previous update, whatever the level is now.
    pub interrupted: bool,
    /// Replaces the totals.
    pub totals: Totals,
    /// Replaces the list of categories, unless empty.
    pub category_totals: Vec<Category>,
    /// Replaces or adds single categories, after that.
    pub category_records: Vec<crate::CategoryRecord>,
    /// Replaces the threads of the totals, and after them those of the first categories.
    pub threads: Vec<Threads>,
    /// Replaces the records with these ids. The next unused id appends one.
    pub named_threads: Vec<(u32, NamedThread)>,
    /// Added to what the threads have allocated at the sites with these ids.
    pub thread_sites: Vec<(u32, ThreadRow)>,
    /// Appended; a module's id is its index in the whole list.
    pub modules: Vec<Module>,
    /// Appended; a site's id is its index in the whole list.
    pub sites: Sites,
    /// Replaces the figures of the sites with these ids.
    pub site_stats: Vec<(u32, SiteStats)>,
    /// What was live at the peak.
    pub at_peak: crate::PeakUpdate,
    /// Appended.
    pub frames: Vec<Frame>,
    /// Appended.
    pub windows: Vec<Window>,
    /// Appended.
    pub marks: Vec<Mark>,
    /// Appended.
    pub faults: Vec<Fault>,
    /// Replaces the pools with the same ids.
    pub pools: Vec<Pool>,
    /// Replaces what scans have found, if given.
    pub scan: Option<crate::Scan>,
    /// Replaces the description of the process, if given.
    pub process: Option<Process>,
    /// Appended.
    pub samples: Vec<Sample>,
    /// Appended.
    pub areas: crate::Areas,
    /// Replaces the names of the same addresses.
    pub symbols: Vec<Symbol>,
    /// Added to the count of what was left out at the caps.
    pub dropped: Dropped,
    /// The recording was brought to an end: nothing is missing after this update.
    pub finished: bool,
}
