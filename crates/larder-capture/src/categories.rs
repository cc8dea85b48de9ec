//! How categories nest, what is charged to them, and the records that update one at a time.

use serde::{Deserialize, Serialize};

use crate::{Capture, Category, ChargeRow, Error, Threads, Update};

/// A longer list of categories is written a record at a time.
pub const LISTED_CATEGORIES: usize = 256;

/// The id of the category that stands for the names which did not fit.
const OVERFLOW: usize = 1;

/// A category's place among the others, and its bytes that are not heap blocks of its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CategoryDetails {
    /// The id of the category that it lies in, which is lower than its own.
    pub parent: Option<u32>,
    /// The bytes of arenas, pools and other memory that are charged to it.
    pub charged_bytes: u64,
    /// The bytes of its heap blocks that back such charges, and so count where those do.
    pub lent_bytes: u64,
}

/// Replaces the category with this id, or adds the next.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct CategoryRecord {
    pub id: u32,
    pub category: Category,
    pub threads: Threads,
    pub details: CategoryDetails,
}

/// How many categories there are after these records, where there were `count`.
pub(crate) fn count_after(mut count: usize, records: &[CategoryRecord]) -> Result<usize, Error> {
    for CategoryRecord { id, details, .. } in records {
        if *id as usize > count {
            return Err(Error::Invalid(format!("category {count} is missing")));
        }
        if details.parent.is_some_and(|parent| parent >= *id) {
            return Err(Error::Invalid(format!(
                "category {id} comes before its parent"
            )));
        }
        count += usize::from(*id as usize == count);
    }
    Ok(count)
}

/// A capture's categories, by id.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Categories {
    pub(crate) list: Vec<Category>,
    details: Vec<CategoryDetails>,
    /// Those of the totals come first. It is never shorter than the other two.
    pub(crate) threads: Vec<Threads>,
}

impl Categories {
    /// Takes what a valid update says of them.
    pub(crate) fn apply(&mut self, update: &mut Update) {
        if !update.category_totals.is_empty() {
            self.list = std::mem::take(&mut update.category_totals);
        }
        self.fit(update.threads.len());
        self.threads[..update.threads.len()].copy_from_slice(&update.threads);
        for record in update.category_records.drain(..) {
            let id = record.id as usize;
            if id == self.list.len() {
                self.list.push(Category::default());
                self.fit(0);
            }
            (self.list[id], self.details[id]) = (record.category, record.details);
            self.threads[id + 1] = record.threads;
        }
    }

    fn fit(&mut self, threads: usize) {
        let count = self.list.len();
        self.details.resize(count, CategoryDetails::default());
        let rows = count + usize::from(count > 0);
        let len = threads.max(rows).max(self.threads.len());
        self.threads.resize(len, Threads::default());
    }

    /// An update that holds all of them, and nothing else.
    pub(crate) fn into_update(mut self) -> Update {
        let mut update = Update::default();
        let is_plain = |it: &CategoryDetails| *it == CategoryDetails::default();
        if self.list.len() <= LISTED_CATEGORIES && self.details.iter().all(is_plain) {
            update.category_totals = self.list;
            self.threads.truncate(LISTED_CATEGORIES + 1);
        } else {
            let record = |(id, category): (usize, Category)| CategoryRecord {
                id: id as u32,
                category,
                threads: self.threads[id + 1],
                details: self.details[id],
            };
            update.category_records = self.list.into_iter().enumerate().map(record).collect();
            self.threads.truncate(1);
        }
        update.threads = self.threads;
        update
    }
}

impl Capture {
    /// How the category with this id nests, and what is charged to it. Zeros in an older capture.
    pub fn category_details(&self, id: usize) -> CategoryDetails {
        (self.categories.details.get(id).copied()).unwrap_or_default()
    }

    pub(crate) fn parent_of(&self, id: usize) -> Option<usize> {
        self.category_details(id).parent.map(|it| it as usize)
    }

    /// The live bytes that count under a category itself, and not under one nested in it.
    pub(crate) fn own_live_bytes(&self, id: usize) -> u64 {
        let (heap, details) = (&self.categories()[id].counts, self.category_details(id));
        ChargeRow::new(id as u32, details.charged_bytes, details.lent_bytes).with(heap.live_bytes())
    }

    /// Turns each category's own figure into one that includes the categories nested in it.
    pub(crate) fn add_nested<T>(&self, by_id: &mut [T], add: impl Fn(&mut T, &T)) {
        for id in (0..by_id.len()).rev() {
            if let Some(parent) = self.parent_of(id) {
                let (earlier, rest) = by_id.split_at_mut(id);
                add(&mut earlier[parent], &rest[0]);
            }
        }
    }

    /// By id, whether a category is the one of this name or lies in it.
    #[cfg(feature = "budget")]
    pub(crate) fn categories_within(&self, name: &str) -> Vec<bool> {
        let mut within = Vec::new();
        for (id, category) in self.categories().iter().enumerate() {
            let is_nested = self.parent_of(id).is_some_and(|parent| within[parent]);
            within.push(is_nested || category.name == name);
        }
        within
    }

    /// The category of the names that did not fit, if anything was counted under it.
    pub(crate) fn overflow(&self) -> Option<&Category> {
        let is_used = |it: &&Category| it.counts.allocations > 0 || it.peak_bytes > 0;
        let found = self.categories().get(OVERFLOW);
        found.filter(|it| it.name == "(overflow)").filter(is_used)
    }
}
