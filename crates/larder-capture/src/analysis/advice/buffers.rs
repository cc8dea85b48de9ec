//! A buffer that grows step by step should start at its full size.

use super::{Change, Draft, Evidence};
use crate::analysis::estimate::Estimate;
use crate::units::{Mean, Size};

const REGROWING_SHARE: f64 = 0.5;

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

/// The allocations that a site would be spared in the selected frames.
fn regrowths(evidence: &Evidence, site: u32) -> Estimate {
    let (all, share) = (evidence.allocated(&[site]), regrowing_share(evidence, site));
    Estimate {
        value: all.blocks.value * share,
        ..all.blocks
    }
}

pub(super) fn advise(evidence: &Evidence) -> Vec<Draft> {
    let is_growing = |site| {
        let stats = evidence.stats(site);
        stats.min_size < stats.max_size && regrowing_share(evidence, site) >= REGROWING_SHARE
    };
    let draft = |sites: Vec<u32>| {
        let doubtful = evidence.doubtful(sites[0], is_growing);
        let all = [&sites[..], &doubtful].concat();
        let share = evidence.least_share(&all, |site| regrowing_share(evidence, site));
        if evidence.allocated(&all).blocks.variance > 0.0 && share < REGROWING_SHARE {
            return None;
        }
        let saved = sites.iter().map(|&site| regrowths(evidence, site)).sum();
        let saves = evidence.saving(saved, &doubtful)?;
        let bytes = evidence.max(&sites, |it| it.max_size);
        // Samples can miss the largest buffer, and see only pieces of a chain.
        let size_error = evidence.run.most_unseen_bytes().saturating_sub(bytes);
        let (least, most) = match size_error {
            0 => ("", "at most "),
            _ => ("at least ", ""),
        };
        let steps = match evidence.max(&sites, |it| it.longest_realloc_chain) {
            steps if steps == 0 || saves.error() > 0.0 => String::new(),
            steps => format!(", one of them in {steps} steps"),
        };
        Some(Draft {
            change: Change::Reserve { bytes },
            size_error,
            action: format!("Reserve {least}{} before filling the buffer", Size(bytes)),
            evidence: format!(
                "{}{} allocations a {} only grow buffers, to {most}{}{steps}",
                Mean(saves.value),
                saves.margin(),
                evidence.unit,
                Size(bytes),
            ),
            saves,
            callers: vec![sites],
        })
    };
    let groups = evidence.recurring(is_growing);
    groups.into_iter().filter_map(draft).collect()
}
