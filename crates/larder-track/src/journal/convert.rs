//! Turns the tracker's state into a capture's records.

use std::collections::HashMap;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use larder_capture::{self as capture, Update};

use super::{categories, peak};
use crate::counts::Counts;
use crate::names::{captured_address, captured_modules, captured_stack};
use crate::record::table::{Table, chunks};
use crate::record::{self, STACK_IDS, SiteStats, sites};
use crate::settings::{self, SAMPLE_INTERVAL};
use crate::{BlockState, Category, Fault, PoolSnapshot, Stack, Usage, pools, totals, usage};

/// What a capture already holds.
pub(crate) struct Sent {
    is_empty: bool,
    categories: categories::Sent,
    modules: usize,
    sites: u32,
    /// By the recorder's id for a site: the capture's, plus one.
    site_ids: Table<AtomicU32, { chunks(STACK_IDS) }>,
    pool_versions: HashMap<u32, u64>,
    at_peak: peak::Categories,
}

pub(super) fn counts(counts: Counts) -> capture::Counts {
    capture::Counts::new(
        counts.allocations,
        counts.frees,
        counts.allocated_bytes,
        counts.freed_bytes,
    )
}

pub(super) fn usage_counts(usage: &Usage) -> capture::Counts {
    capture::Counts::new(
        usage.allocations,
        usage.frees,
        usage.allocated_bytes,
        usage.freed_bytes,
    )
}

pub(super) fn row(id: u32, before: Counts, now: Counts, freed_in_frame: u64) -> capture::Row {
    let mut row = capture::Row::default();
    row.id = id;
    row.counts = counts(now.since(before));
    row.live_blocks = now.live_blocks();
    row.live_bytes = now.live_bytes();
    row.freed_in_frame = freed_in_frame;
    row
}

pub(super) fn fault(fault: &Fault, frame: u64) -> capture::Fault {
    let mut out = capture::Fault::default();
    out.kind = fault.kind.to_string();
    out.address = fault.address as u64;
    out.size = fault.size.unwrap_or(0) as u64;
    out.frame = frame;
    out.stack = captured_stack(&fault.stack.addresses);
    let if_known = |at: Option<&Stack>| at.map_or(Vec::new(), |at| captured_stack(&at.addresses));
    out.allocated_at = if_known(fault.allocated_at());
    out.freed_at = if_known(fault.freed_at());
    out.detail = fault.detail().unwrap_or_default().into();
    out
}

pub(super) fn pool(pool: &PoolSnapshot, closed: bool) -> capture::Pool {
    let (mut out, stats) = (capture::Pool::default(), pool.stats());
    (out.id, out.name, out.closed) = (pool.id, pool.name().into(), closed);
    (out.capacity, out.used, out.peak) = (stats.capacity, stats.used, stats.peak);
    out.largest_free = stats.largest_free;
    (out.failures, out.overflows) = (stats.failures, stats.overflows);
    out.frame_overflows = stats.frame_overflows;
    out.enough = stats.enough;
    for (range, state) in pool.map() {
        let mut run = capture::Run::default();
        (run.start, run.len) = (range.start, range.end - range.start);
        run.state = match state {
            BlockState::Free => capture::BlockState::Free,
            BlockState::Purgeable => capture::BlockState::Purgeable,
            BlockState::Pinned => capture::BlockState::Pinned,
            _ => capture::BlockState::Used,
        };
        out.map.push(run);
    }
    out
}

fn site_stats(stats: &SiteStats) -> capture::SiteStats {
    let mut out = capture::SiteStats::default();
    out.counts = counts(stats.counts);
    (out.peak_blocks, out.peak_bytes) = (stats.peak_blocks, stats.peak_bytes);
    (out.min_size, out.max_size) = (stats.min_size, stats.max_size);
    out.sizes = capture::Histogram::new(0, &stats.sizes);
    out.lifetimes = capture::Histogram::new(0, &stats.lifetimes);
    (out.reallocs, out.longest_realloc_chain) = (stats.reallocs, stats.longest_chain);
    (out.freed_in_frame, out.freed_on_thread) = (stats.lifetimes[0], stats.freed_on_thread);
    (out.lifetime_ms, out.threads) = (stats.lifetime_ms, stats.threads);
    let (overlap, from) = (&mut out.overlap, &stats.overlap);
    (overlap.samples, overlap.chances) = (from.samples, from.chances);
    (overlap.pairs, overlap.most) = (from.pairs, from.most);
    out
}

impl Sent {
    pub(crate) fn new() -> Self {
        Self {
            is_empty: true,
            categories: categories::Sent::default(),
            modules: 0,
            sites: 0,
            site_ids: Table::new(),
            pool_versions: HashMap::new(),
            at_peak: peak::Categories::default(),
        }
    }

    /// Every site, the first time. Later ones are all in some window.
    pub(super) fn sites_from_before(&mut self) -> Vec<u32> {
        let last = u32::from(std::mem::take(&mut self.is_empty)) * sites::last();
        Vec::from_iter((1..=last).filter(|&site| sites::counts(site).allocations > 0))
    }

    /// Adds the statistics of these sites, the stacks of the new ones, and whatever those name.
    pub(super) fn add_sites(&mut self, update: &mut Update, changed: &[u32]) {
        update.site_stats.reserve_exact(changed.len());
        for &site in changed {
            let Some(id) = self.site_ids.get_or_map(site) else {
                usage::count_untracked();
                continue;
            };
            if id.load(Relaxed) == 0 {
                let stack = sites::frames(site).into_iter().flatten();
                let category = sites::category(site).index() as u32;
                (update.sites).push(category, stack.map(|address| captured_address(&address)));
                self.sites += 1;
                id.store(self.sites, Relaxed);
            }
            let stats = site_stats(&sites::stats(site));
            let id = id.load(Relaxed) - 1;
            (update.at_peak.sites).extend(peak::site(site, id, &stats.counts));
            update.site_stats.push((id, stats));
        }
        if Category::all().count() > self.categories.count() {
            self.categories.add(update);
        }
        self.add_modules(update);
    }

    /// Adds the modules that any stack so far has passed through.
    pub(crate) fn add_modules(&mut self, update: &mut Update) {
        let new = captured_modules(self.modules);
        self.modules += new.len();
        update.modules.extend(new);
    }

    /// The capture's id for a site, if it has been added.
    pub(crate) fn site_id(&self, site: u32) -> Option<u32> {
        self.site_ids.get(site)?.load(Relaxed).checked_sub(1)
    }

    /// Gives the rows the capture's ids for their sites, which have been added.
    pub(super) fn renumber(&self, update: &mut Update) {
        let renumber = |site: &mut u32| {
            let id = self.site_ids.get(*site).map_or(0, |id| id.load(Relaxed));
            *site = id.wrapping_sub(1);
            id != 0
        };
        for window in &mut update.windows {
            window.sites.retain_mut(|row| renumber(&mut row.id));
        }
        update.thread_sites.retain_mut(|(site, _)| renumber(site));
    }

    /// Adds the categories, the pools that have changed, and the totals. It follows the sites.
    pub(super) fn add_state(&mut self, update: &mut Update) {
        self.categories.add(update);
        let open = pools();
        let is_new = |pool: &&PoolSnapshot| self.pool_versions.get(&pool.id) != Some(&pool.version);
        (update.pools).extend(open.iter().filter(is_new).map(|open| pool(open, false)));
        self.pool_versions = open.iter().map(|pool| (pool.id, pool.version)).collect();

        let totals = totals();
        update.estimated = record::has_estimates();
        update.level = settings::level().to_string();
        update.sample_interval = SAMPLE_INTERVAL.get() as u64;
        update.totals.counts = usage_counts(&totals.usage);
        update.totals.peak_bytes = totals.usage.peak_bytes;
        update.totals.requested_bytes = totals.usage.requested_bytes;
        update.totals.untracked = totals.untracked;
        update.totals.tracker_bytes = totals.tracker_bytes;
        update.totals.faults = totals.faults;
        self.at_peak.complete(update, self.categories.count());
    }
}
