//! Puts the categories into a capture's records: all while they are few, and otherwise those that change.

use larder_capture::{CategoryRecord, LISTED_CATEGORIES, Threads, Update};
use larder_heap::OPEN_ROWS;
use larder_heap::tags::FIRST_WIDE;

use super::convert::usage_counts;
use crate::{Category, counters};

/// What the capture has for each category.
#[derive(Default)]
pub(super) struct Sent {
    records: Vec<CategoryRecord>,
    /// Once a category has needed a record of its own, the list is never written again.
    is_unlisted: bool,
}

/// The threads behind these categories, and how much they may together hold back from a peak.
fn threads(categories: impl Iterator<Item = Category>, heaps: &mut Vec<bool>) -> Threads {
    let (mut threads, mut wide_sum, mut wide_most) = (Threads::default(), 0, 0);
    heaps.clear();
    for category in categories {
        for (heap, row) in counters::rows(category.tag()).enumerate() {
            if row.allocated().blocks == 0 && row.freed().blocks == 0 {
                continue;
            }
            heaps.resize(heaps.len().max(heap + 1), false);
            threads.count += u64::from(!std::mem::replace(&mut heaps[heap], true));
            match row.peak_error() {
                error if category.tag() < FIRST_WIDE => threads.peak_error += error,
                error => (wide_sum, wide_most) = (wide_sum + error, wide_most.max(error)),
            }
        }
    }
    // Only an open row holds anything back.
    threads.peak_error += wide_sum.min(wide_most * threads.count * OPEN_ROWS as u64);
    threads
}

impl Sent {
    pub(super) fn count(&self) -> usize {
        self.records.len()
    }

    pub(super) fn add(&mut self, update: &mut Update) {
        let (mut heaps, mut changed) = (Vec::new(), Vec::new());
        let was_unlisted = self.is_unlisted;
        for category in Category::all() {
            let (index, usage) = (category.index(), category.own_stats());
            if index == self.records.len() {
                let mut record = CategoryRecord::default();
                (record.id, record.category.name) = (index as u32, category.name().into());
                record.details.parent = category.parent().map(|it| it.index() as u32);
                self.records.push(record);
                changed.push(index);
            }
            let record = &mut self.records[index];
            let figures = |it: &CategoryRecord| {
                let of = &it.category;
                (
                    of.counts,
                    of.peak_bytes,
                    of.requested_bytes,
                    of.budget,
                    it.threads,
                    it.details,
                )
            };
            let before = figures(record);
            let (out, details) = (&mut record.category, &mut record.details);
            out.counts = usage_counts(&usage);
            (out.peak_bytes, out.requested_bytes) = (usage.peak_bytes, usage.requested_bytes);
            out.budget = category.budget().map(|bytes| bytes as u64);
            [details.charged_bytes, details.lent_bytes] = category.charges();
            self.is_unlisted |= index >= LISTED_CATEGORIES || *details != Default::default();
            record.threads = threads(category.and_nested(), &mut heaps);
            if figures(record) != before && changed.last() != Some(&index) {
                changed.push(index);
            }
        }
        update.threads = vec![threads(Category::all(), &mut heaps)];
        let records = &self.records;
        if self.is_unlisted != was_unlisted {
            update.category_records = records.clone();
        } else if self.is_unlisted {
            (update.category_records).extend(changed.into_iter().map(|it| records[it].clone()));
        } else {
            update.category_totals = records.iter().map(|it| it.category.clone()).collect();
            update.threads.extend(records.iter().map(|it| it.threads));
        }
    }
}
