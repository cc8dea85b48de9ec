//! A buffer that grows step by step should start at its full size.

use super::{Change, Draft, Evidence};
use crate::units::{Mean, Size};

/// The share of a site's allocations that only move a buffer to a larger block.
fn regrowing_share(evidence: &Evidence, site: u32) -> f64 {
    let stats = evidence.stats(site);
    let regrowths = match stats.sizes.iter().next() {
        Some((_, smallest))
            if stats.reallocs == 0 && evidence.analysis.regrows_a_container(site) =>
        {
            stats.counts.allocations.saturating_sub(smallest)
        }
        // One step may as well be a shrink to fit.
        _ if stats.longest_realloc_chain < 2 => 0,
        _ => stats.reallocs,
    };
    (regrowths as f64 / stats.counts.allocations.max(1) as f64).min(1.0)
}

pub(super) fn advise(evidence: &Evidence) -> Vec<Draft> {
    let is_growing = |site| {
        let stats = evidence.stats(site);
        stats.min_size < stats.max_size && regrowing_share(evidence, site) >= 0.5
    };
    let draft = |sites: Vec<u32>| {
        let saved = |&site: &u32| {
            evidence.activity[site as usize].allocations * regrowing_share(evidence, site)
        };
        let saves_per_frame = sites.iter().map(saved).sum::<f64>() / evidence.frames;
        let bytes = evidence.max(&sites, |it| it.max_size);
        let steps = match evidence.max(&sites, |it| it.longest_realloc_chain) {
            0 => String::new(),
            steps => format!(", one of them in {steps} steps"),
        };
        Draft {
            change: Change::Reserve { bytes },
            action: format!("Reserve {} before filling the buffer", Size(bytes)),
            evidence: format!(
                "{} allocations a {} only grow buffers, to at most {}{steps}",
                Mean(saves_per_frame),
                evidence.unit,
                Size(bytes),
            ),
            saves_per_frame,
            callers: vec![sites],
        }
    };
    evidence
        .recurring(is_growing)
        .into_iter()
        .map(draft)
        .collect()
}
