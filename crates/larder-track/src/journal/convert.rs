//! Turns the tracker's state into a capture's records.

use std::collections::HashMap;

use larder_capture::{self as capture, Update};

use crate::counters::Counts;
use crate::names::{captured_address, captured_modules, captured_stack};
use crate::record::RECORDER;
use crate::record::sites::SiteStats;
use crate::settings::{self, SAMPLE_INTERVAL};
use crate::{BlockState, Category, Fault, PoolSnapshot, Stack, Usage, pools, totals};

/// How many sites are converted before the recorder's lock is let go, so that the game can go on.
const SITES_PER_TURN: usize = 256;

/// What a capture already holds.
#[derive(Default)]
pub(super) struct Sent {
    modules: usize,
    sites: usize,
    pool_versions: HashMap<u32, u64>,
}

pub(super) fn counts(counts: Counts) -> capture::Counts {
    capture::Counts::new(
        counts.allocations,
        counts.frees,
        counts.allocated_bytes,
        counts.freed_bytes,
    )
}

fn usage_counts(usage: &Usage) -> capture::Counts {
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

fn category(category: Category) -> capture::Category {
    let (mut out, usage) = (capture::Category::default(), category.stats());
    out.name = category.name().into();
    out.counts = usage_counts(&usage);
    (out.peak_bytes, out.requested_bytes) = (usage.peak_bytes, usage.requested_bytes);
    out.budget = category.budget().map(|bytes| bytes as u64);
    out
}

fn site_stats(stats: &SiteStats) -> capture::SiteStats {
    let mut out = capture::SiteStats::default();
    out.counts = counts(stats.counts);
    (out.peak_blocks, out.peak_bytes) = (stats.peak_blocks, stats.peak_bytes);
    (out.min_size, out.max_size) = (stats.min_size, stats.max_size);
    (out.sizes, out.lifetimes) = (stats.sizes.captured(), stats.lifetimes.captured());
    (out.reallocs, out.longest_realloc_chain) = (stats.reallocs, stats.longest_chain);
    (out.freed_in_frame, out.freed_on_thread) = (stats.freed_in_frame, stats.freed_on_thread);
    (out.lifetime_ms, out.threads) = (stats.lifetime_ms, stats.threads);
    out
}

fn add_sites(update: &mut Update, sent: &mut Sent, changed: Option<&[u32]>) {
    let count = RECORDER.lock().sites.list.len();
    let new: Vec<_> = (std::mem::replace(&mut sent.sites, count) as u32..count as u32).collect();
    let (mut addresses, mut sites) = (Vec::new(), Vec::new());
    for ids in new.chunks(SITES_PER_TURN) {
        let recorder = RECORDER.lock();
        for site in ids.iter().map(|&id| &recorder.sites.list[id as usize]) {
            let start = addresses.len();
            addresses.extend_from_slice(recorder.sites.stack(site));
            sites.push((site.category.index() as u32, start..addresses.len()));
        }
        drop(recorder);
        for (category, stack) in sites.drain(..) {
            let stack = addresses[stack].iter().map(captured_address);
            update.sites.push(category, stack);
        }
        addresses.clear();
    }
    let changed = changed.unwrap_or(&new);
    update.site_stats.reserve_exact(changed.len());
    let mut turn = Vec::with_capacity(SITES_PER_TURN);
    for ids in changed.chunks(SITES_PER_TURN) {
        let recorder = RECORDER.lock();
        let convert = |&id: &u32| (id, site_stats(&recorder.sites.list[id as usize].stats));
        turn.extend(ids.iter().map(convert));
        drop(recorder);
        // This touches new pages, so it is kept from under the lock.
        update.site_stats.append(&mut turn);
    }
    update.estimated = RECORDER.lock().has_estimates;
}

/// Adds what is new since `sent`, and the figures of the `changed` sites, or else of the new ones.
pub(super) fn add_state(update: &mut Update, sent: &mut Sent, changed: Option<&[u32]>) {
    // Sites come first, so that every category and module that they name is included below.
    add_sites(update, sent, changed);
    update.category_totals = Category::all().map(category).collect();
    update.modules = captured_modules(sent.modules);
    sent.modules += update.modules.len();

    let open = pools();
    let is_new = |pool: &&PoolSnapshot| sent.pool_versions.get(&pool.id) != Some(&pool.version);
    update
        .pools
        .extend(open.iter().filter(is_new).map(|open| pool(open, false)));
    sent.pool_versions = open.iter().map(|pool| (pool.id, pool.version)).collect();

    let totals = totals();
    update.level = settings::level().to_string();
    update.sample_interval = SAMPLE_INTERVAL.get() as u64;
    update.totals.counts = usage_counts(&totals.usage);
    update.totals.peak_bytes = totals.usage.peak_bytes;
    update.totals.requested_bytes = totals.usage.requested_bytes;
    update.totals.untracked = totals.untracked;
    update.totals.tracker_bytes = totals.tracker_bytes;
    update.totals.faults = totals.faults;
}
