//! Blocks of one size that come and go belong in a pool.

use std::collections::BTreeMap;

use super::temporaries::is_temporary;
use super::{Activity, Advice, Change, Draft, Evidence};
use crate::Language;
use crate::units::{Count, Mean};

const LARGEST_BLOCK: u64 = 4096;
const GRAIN: u64 = 8;
/// As many as a region can have.
const MOST_POOLS: usize = 64;

/// The size of the pool that would serve a site.
fn pool_size(evidence: &Evidence, site: u32) -> Option<u64> {
    let stats = evidence.stats(site);
    let size = |bytes: u64| bytes.max(1).checked_next_multiple_of(GRAIN);
    // A leak fills any pool, even if it is all freed at exit.
    let is_reused = stats.counts.allocations / 2 >= stats.peak_blocks;
    size(stats.max_size)
        .filter(|&largest| largest <= LARGEST_BLOCK && Some(largest) == size(stats.min_size))
        .filter(|_| is_reused && stats.reallocs == 0 && !is_temporary(evidence, site))
}

pub(super) fn advise(evidence: &Evidence) -> Vec<Draft> {
    let mut by_size = BTreeMap::<u64, Vec<Vec<u32>>>::new();
    for sites in evidence.recurring(|site| pool_size(evidence, site).is_some()) {
        let mut own = BTreeMap::<u64, Vec<u32>>::new();
        for site in sites {
            let size = pool_size(evidence, site).unwrap_or_default();
            own.entry(size).or_default().push(site);
        }
        for (size, sites) in own {
            by_size.entry(size).or_default().push(sites);
        }
    }
    let draft = |(size, callers): (u64, Vec<Vec<u32>>)| {
        let sites = callers.concat();
        let peak = evidence.sum(&sites, |it| it.peak_blocks);
        let blocks = peak.saturating_add(peak.div_ceil(8));
        let saves_per_frame =
            Activity::of(&evidence.activity, &sites).allocations / evidence.frames;
        let from = match callers.len() {
            1 => String::new(),
            count => format!(" from {count} callers"),
        };
        Draft {
            change: Change::Pool { size, blocks },
            action: format!("Pool {} blocks of {size} bytes", Count(blocks)),
            evidence: format!(
                "{} allocations a {unit}{from}, all of this size, that outlive \
                 the {unit}; at most {} are live at once",
                Mean(saves_per_frame),
                Count(peak),
                unit = evidence.unit,
            ),
            saves_per_frame,
            callers,
        }
    };
    by_size.into_iter().map(draft).collect()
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
