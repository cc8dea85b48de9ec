//! The records of what each thread allocated.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Error, Update, limits, validate};

/// One or more threads, while they had one name. Several records may have the same name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NamedThread {
    /// The name that the system has for them. It is empty if there is none.
    pub name: String,
    /// How many threads allocated under it.
    pub count: u64,
    /// Blocks allocated.
    pub allocations: u64,
    /// Usable bytes allocated.
    pub allocated_bytes: u64,
}

impl NamedThread {
    /// The name of the record that takes all threads for whose names a capture has no room.
    pub const OTHERS: &str = "(other threads)";
}

/// What one [`NamedThread`] allocated in a window, or at a site.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ThreadRow {
    /// The record's id.
    pub id: u32,
    /// Blocks allocated.
    pub allocations: u64,
    /// Bytes allocated: usable bytes in a window, and requested bytes at a site.
    pub allocated_bytes: u64,
}

impl ThreadRow {
    /// Adds the figures of `other`, stopping at the largest.
    #[doc(hidden)]
    pub fn add(&mut self, other: &Self) {
        self.allocations = self.allocations.saturating_add(other.allocations);
        self.allocated_bytes = self.allocated_bytes.saturating_add(other.allocated_bytes);
    }
}

/// A capture's part.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ByThread {
    pub(crate) records: Vec<NamedThread>,
    /// By site and record.
    pub(crate) sites: BTreeMap<(u32, u32), ThreadRow>,
}

impl ByThread {
    /// The ids are valid.
    pub(crate) fn take_from(&mut self, update: &mut Update) {
        for (id, record) in update.named_threads.drain(..) {
            match self.records.get_mut(id as usize) {
                Some(known) => *known = record,
                None => self.records.push(record),
            }
        }
        for (site, row) in update.thread_sites.drain(..) {
            if let Some(known) = self.sites.get_mut(&(site, row.id)) {
                known.add(&row);
            } else if self.sites.len() < limits::THREAD_SITES {
                self.sites.insert((site, row.id), row);
            }
        }
    }

    pub(crate) fn site_rows(&self) -> impl Iterator<Item = (u32, ThreadRow)> {
        self.sites.iter().map(|(&(site, _), &row)| (site, row))
    }
}

/// How many records exist after `update`, if it refers to no others and to no site past `sites`.
pub(crate) fn count_after(mut count: usize, sites: usize, update: &Update) -> Result<usize, Error> {
    for (id, _) in &update.named_threads {
        validate::exists("thread", *id, count + 1)?;
        count = count.max(*id as usize + 1);
    }
    for (site, row) in &update.thread_sites {
        validate::exists("site", *site, sites)?;
        validate::exists("thread", row.id, count)?;
    }
    for row in update.windows.iter().flat_map(|window| &window.threads) {
        validate::exists("thread", row.id, count)?;
    }
    validate::within("threads", count, limits::THREADS)
}
