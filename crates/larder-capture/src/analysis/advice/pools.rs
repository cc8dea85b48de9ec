//! Blocks of one size that come and go belong in a pool.

use std::collections::BTreeMap;

use super::temporaries::{NEARLY_ALL, temporary_share};
use super::{Advice, Change, Draft, Evidence};
use crate::Language;
use crate::analysis::peaks::Peak;
use crate::units::{Count, Mean};

const LARGEST_BLOCK: u64 = 4096;
const GRAIN: u64 = 8;
/// As many as a region can have.
const MOST_POOLS: usize = 64;

/// The one size of pool that all of a site's blocks fit.
fn pool_size(evidence: &Evidence, site: u32) -> Option<u64> {
    let stats = evidence.stats(site);
    let size = |bytes: u64| bytes.max(1).checked_next_multiple_of(GRAIN);
    size(stats.max_size)
        .filter(|&largest| largest <= LARGEST_BLOCK && Some(largest) == size(stats.min_size))
        .filter(|_| stats.reallocs == 0)
}

/// Whether a site's blocks come and go, but outlive an arena. `None` means that there are too few
/// samples to tell.
fn needs_a_pool(evidence: &Evidence, site: u32) -> Option<bool> {
    let (stats, share) = (evidence.stats(site), temporary_share(evidence, site));
    let share_error = evidence.allocated(&[site]).blocks.error_of_share(share);
    // A leak fills any pool, even if it is all freed at exit.
    let peak = evidence.run.peak(&[site], stats.peak_blocks, 0).blocks;
    let spare = evidence.run.allocated(site).blocks / 2.0 - peak;
    if evidence.is_thin(site) {
        None
    } else if share >= NEARLY_ALL || spare.value + spare.error() < 0.0 {
        Some(false)
    } else {
        (share + share_error < NEARLY_ALL && spare.is_reliable()).then_some(true)
    }
}

pub(super) fn advise(evidence: &Evidence) -> Vec<Draft> {
    let mut by_size = BTreeMap::<u64, Vec<Vec<u32>>>::new();
    let fits =
        |site| pool_size(evidence, site).is_some() && needs_a_pool(evidence, site) == Some(true);
    let mut is_taken = vec![false; evidence.activity.len()];
    for sites in evidence.recurring(fits) {
        let mut own = BTreeMap::<u64, Vec<u32>>::new();
        for site in sites {
            let size = pool_size(evidence, site).unwrap_or_default();
            own.entry(size).or_default().push(site);
            is_taken[site as usize] = true;
        }
        for (size, sites) in own {
            by_size.entry(size).or_default().push(sites);
        }
    }
    // By size, the sites that more samples might have shown to belong in the pool.
    let mut doubtful = BTreeMap::<u64, Vec<u32>>::new();
    for site in (0..).zip(is_taken).filter(|it| !it.1).map(|it| it.0) {
        if evidence.allocated(&[site]).blocks.variance > 0.0
            && temporary_share(evidence, site) < NEARLY_ALL
            && needs_a_pool(evidence, site) != Some(false)
            && let Some(size) = pool_size(evidence, site)
        {
            doubtful.entry(size).or_default().push(site);
        }
    }
    let groups = Vec::from_iter(by_size.values().map(|callers| callers.concat()));
    let peaks = (evidence.analysis).peaks(&Vec::from_iter(groups.iter().map(Vec::as_slice)));
    let draft = |((size, callers), peak)| {
        let doubtful = doubtful.get(&size).map_or(&[][..], Vec::as_slice);
        draft(evidence, size, callers, peak, doubtful)
    };
    by_size.into_iter().zip(peaks).filter_map(draft).collect()
}

fn draft(
    evidence: &Evidence,
    size: u64,
    callers: Vec<Vec<u32>>,
    peak: Peak,
    doubtful: &[u32],
) -> Option<Draft> {
    let (sites, at_most) = (callers.concat(), peak.blocks.at_most);
    let saves = evidence.saving(evidence.allocated(&sites).blocks, doubtful)?;
    let mut peak = evidence.run.peak(&sites, at_most, 0).blocks;
    let doubtful_peaks = doubtful.iter().map(|&it| evidence.stats(it).peak_blocks);
    peak.unseen += doubtful_peaks.map(|it| it as f64).sum::<f64>();
    let with_room = |blocks: u64| blocks.saturating_add(blocks.div_ceil(8));
    let blocks = with_room(at_most);
    let from = match callers.len() {
        1 => String::new(),
        count => format!(" from {count} callers"),
    };
    peak.is_reliable().then(|| Draft {
        change: Change::Pool { size, blocks },
        size_error: with_room(peak.whole_error()),
        action: format!(
            "Pool {}{} blocks of {size} bytes",
            Count(blocks),
            peak.margin()
        ),
        evidence: format!(
            "{}{} allocations a {unit}{from}, all of this size, that outlive \
             the {unit}; at most {}{} are live at once",
            Mean(saves.value),
            saves.margin(),
            Count(at_most),
            peak.margin(),
            unit = evidence.unit,
        ),
        saves,
        callers,
    })
}

pub(super) fn layout(advice: &[Advice], language: Language) -> Option<String> {
    let pools = advice.iter().filter_map(|advice| match advice.change {
        Change::Pool { size, blocks } => Some((size, blocks)),
        _ => None,
    });
    let mut pools: Vec<_> = pools.take(MOST_POOLS).collect();
    pools.sort_unstable();
    let spec = |(size, blocks): &(u64, u64)| match language {
        Language::Rust => format!("PoolSpec::new({size}, {blocks})"),
        Language::C => format!("{{{size}, {blocks}}}"),
    };
    let specs = Vec::from_iter(pools.iter().map(spec)).join(", ");
    (!pools.is_empty()).then(|| match language {
        Language::Rust => format!("[{specs}]"),
        Language::C => format!("larder_region_pool pools[] = {{{specs}}};"),
    })
}
