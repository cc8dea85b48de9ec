//! Call sites, each a stack under one category, and their figures.

use std::ops::Range;

use larder_core::prefetch::prefetch;

use super::Record;
use super::hash::hash_site;
use super::histogram::Histogram;
use super::index::{Index, Slot};
use crate::category::{CATEGORIES, Category};
use crate::counters::Counts;
use crate::stack::Stack;
use larder_unwind::Address;

/// Past this many sites, each category's new ones share one with no stack.
pub(crate) const SITE_LIMIT: usize = 1 << 20;

const SIZE_BUCKETS: usize = 32;
const LIFETIME_BUCKETS: usize = 20;

/// Bytes here are requested bytes, and under sampling all figures are estimates.
#[derive(Clone, Default)]
#[cfg_attr(not(feature = "capture"), allow(dead_code))]
#[repr(C)]
pub(crate) struct SiteStats {
    pub(crate) counts: Counts,
    pub(crate) peak_blocks: u64,
    pub(crate) peak_bytes: u64,
    pub(crate) min_size: u64,
    pub(crate) max_size: u64,
    pub(crate) reallocs: u64,
    pub(crate) longest_chain: u64,
    pub(crate) freed_in_frame: u64,
    pub(crate) freed_on_thread: u64,
    pub(crate) lifetime_ms: u64,
    pub(crate) threads: u64,
    pub(crate) lifetimes: Histogram<LIFETIME_BUCKETS>,
    pub(crate) sizes: Histogram<SIZE_BUCKETS>,
}

impl SiteStats {
    #[inline]
    pub(super) fn count_allocation(&mut self, record: &Record) {
        let (size, weight) = (record.size as u64, u64::from(record.weight));
        self.min_size = if self.counts.allocations == 0 {
            size
        } else {
            self.min_size.min(size)
        };
        self.max_size = self.max_size.max(size);
        self.counts.allocations += weight;
        self.counts.allocated_bytes = self.counts.allocated_bytes.wrapping_add(size * weight);
        self.peak_blocks = self.peak_blocks.max(self.counts.live_blocks());
        self.peak_bytes = self.peak_bytes.max(self.counts.live_bytes());
        self.reallocs += if record.chain > 0 { weight } else { 0 };
        self.longest_chain = self.longest_chain.max(record.chain.into());
        self.threads |= 1 << (record.thread % u64::BITS);
        self.sizes.add(size, weight);
    }

    #[inline]
    pub(super) fn count_free(&mut self, record: &Record, thread: u32, period: u32, now_ms: u32) {
        let weight = u64::from(record.weight);
        let frames = period.wrapping_sub(record.period);
        self.counts.frees += weight;
        self.counts.freed_bytes = self
            .counts
            .freed_bytes
            .wrapping_add(record.size as u64 * weight);
        self.freed_in_frame += if frames == 0 { weight } else { 0 };
        self.freed_on_thread += if thread == record.thread { weight } else { 0 };
        let lifetime_ms = u64::from(now_ms.wrapping_sub(record.born_ms));
        self.lifetime_ms = self.lifetime_ms.saturating_add(lifetime_ms * weight);
        self.lifetimes.add(frames.into(), weight);
    }
}

#[repr(C)]
pub(crate) struct Site {
    /// Where its stack lies in [`Sites::addresses`].
    stack: Range<u32>,
    pub(crate) category: Category,
    /// Whether it is in [`Sites::touched`].
    is_touched: bool,
    pub(crate) stats: SiteStats,
}

pub(crate) struct Sites {
    pub(crate) list: Vec<Site>,
    addresses: Vec<Address>,
    by_hash: Index,
    /// The sites whose figures have changed since [`Self::take_touched`]. It has room for all.
    touched: Vec<u32>,
    limit: usize,
}

impl Sites {
    pub(super) const fn new(limit: usize) -> Self {
        Self {
            list: Vec::new(),
            addresses: Vec::new(),
            by_hash: Index::new(),
            touched: Vec::new(),
            limit,
        }
    }

    pub(crate) fn stack(&self, site: &Site) -> &[Address] {
        &self.addresses[site.stack.start as usize..site.stack.end as usize]
    }

    pub(super) fn copy_stack(&self, id: u32) -> Stack {
        let addresses = self.stack(&self.list[id as usize]).to_vec();
        Stack { addresses }
    }

    /// Finds or adds a site. `None` means that there is no room for it.
    #[inline]
    pub(super) fn id(&mut self, category: Category, stack: &[Address]) -> Option<u32> {
        self.id_by_hash(hash_site(category, stack), category, stack)
    }

    #[inline]
    fn id_by_hash(&mut self, hash: u32, category: Category, stack: &[Address]) -> Option<u32> {
        let is_wanted = |slot: &Slot| {
            let site = &self.list[slot.site as usize];
            // The figures are counted next, and span further lines.
            prefetch(&site.stats.max_size);
            prefetch(&site.stats.threads);
            prefetch(&site.stats.sizes);
            (site.category, site.stack.len()) == (category, stack.len())
                && self.addresses[slot.stack_start as usize..].starts_with(stack)
        };
        let known = self.by_hash.find(hash, is_wanted);
        known.or_else(|| self.add(hash, category, stack))
    }

    #[cold]
    fn add(&mut self, hash: u32, category: Category, stack: &[Address]) -> Option<u32> {
        let limit = self.limit + if stack.is_empty() { CATEGORIES } else { 0 };
        let id = self.list.len();
        if id >= limit {
            return None;
        }
        self.list.try_reserve(1).ok()?;
        self.addresses.try_reserve(stack.len()).ok()?;
        self.by_hash.reserve(id + 1)?;
        self.touched.try_reserve(id + 1 - self.touched.len()).ok()?;
        let start = self.addresses.len() as u32;
        self.addresses.extend_from_slice(stack);
        self.by_hash.insert(Slot {
            hash,
            site: id as u32,
            stack_start: start,
        });
        self.list.push(Site {
            stack: start..self.addresses.len() as u32,
            category,
            is_touched: false,
            stats: SiteStats::default(),
        });
        Some(id as u32)
    }

    #[inline]
    pub(super) fn touch(&mut self, id: u32) -> &mut SiteStats {
        let site = &mut self.list[id as usize];
        if !std::mem::replace(&mut site.is_touched, true) {
            self.touched.push(id);
        }
        &mut site.stats
    }

    #[cfg(feature = "capture")]
    pub(crate) fn touched_count(&self) -> usize {
        self.touched.len()
    }

    #[cfg(feature = "capture")]
    pub(crate) fn take_touched(&mut self, mut visit: impl FnMut(u32, &SiteStats)) {
        for id in self.touched.drain(..) {
            let site = &mut self.list[id as usize];
            site.is_touched = false;
            visit(id, &site.stats);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{internal, stack};

    fn real_stack() -> Vec<Address> {
        internal::run(|| stack::with_current(<[Address]>::to_vec)).unwrap()
    }

    #[test]
    fn two_stacks_with_one_hash_stay_two_sites() {
        let (mut sites, stack) = (Sites::new(10), real_stack());
        let keys = [
            (Category::NONE, &stack[..2]),
            (Category::NONE, &stack[1..3]),
            (Category::OVERFLOW, &stack[..2]),
        ];
        for _ in 0..2 {
            let ids = keys.map(|(category, stack)| sites.id_by_hash(7, category, stack));
            assert_eq!(ids, [Some(0), Some(1), Some(2)]);
        }
    }

    #[test]
    fn past_the_limit_only_sites_without_a_stack_are_added() {
        let (mut sites, stack) = (Sites::new(2), real_stack());
        let ids = [1, 2, 3, 0, 1].map(|len| sites.id(Category::NONE, &stack[..len]));
        assert_eq!(ids, [Some(0), Some(1), None, Some(2), Some(0)]);
    }
}
