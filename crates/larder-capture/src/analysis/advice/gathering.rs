//! Whether a line's temporary blocks are live a few at a time, or gather.
//!
//! A sample stands for many blocks, so a sampled peak cannot tell. How often two samples were live
//! together can.

use super::Evidence;
use super::evidence::most_expected;

/// With so many live at once, a site gathers results instead of needing room for a moment.
const GATHERED_BLOCKS: f64 = 8.0;
/// Sites with no more than this share of a line's allocations need not prove that they do not gather.
const MINOR_SHARE: f64 = 0.03;
/// The unit of `Overlap::chances`.
const CERTAIN: f64 = (1 << 20) as f64;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Gathering {
    /// At least this many were live at once.
    Gathers(u64),
    Apart,
}

/// By site, the fewest blocks that it held at the end of a selected window. Those are no temporaries.
pub(super) fn lasting_blocks(evidence: &Evidence) -> Vec<u64> {
    let analysis = evidence.analysis;
    let mut least = vec![u64::MAX; analysis.capture.sites().len()];
    for (window, _) in analysis.selection.windows(analysis.capture) {
        for row in &window.sites {
            least[row.id as usize] = least[row.id as usize].min(row.live_blocks);
        }
    }
    least
}

/// How many live blocks make a gathering, at a site with these allocations in a frame.
fn threshold(evidence: &Evidence, site: u32, per_frame: f64) -> f64 {
    let stats = evidence.stats(site);
    // A list that grows in steps is still one block.
    let regrown = stats.reallocs as f64 / stats.counts.allocations.max(1) as f64;
    GATHERED_BLOCKS.max(per_frame * (1.0 - regrown) / 2.0)
}

/// If the site alone does not show it, how many pairs of samples a gathering would have given.
fn of_site(evidence: &Evidence, site: u32, lasting: u64) -> Result<Gathering, f64> {
    let (stats, allocated) = (evidence.stats(site), evidence.allocated(&[site]).blocks);
    let (overlap, blocks) = (stats.overlap, stats.counts.allocations);
    let per_frame = allocated.value / evidence.least_frames(&[site]).max(1.0);
    let enough = threshold(evidence, site, per_frame);
    let peak = stats.peak_blocks.saturating_sub(lasting);
    if overlap.samples == blocks || evidence.run.allocated(site).blocks.error() < 1.0 {
        return Ok(match peak as f64 >= enough {
            true => Gathering::Gathers(peak),
            false => Gathering::Apart,
        });
    }
    // Blocks that gather and go together find half of their number live, on average.
    let pairs = overlap.pairs as f64;
    let found_live = (pairs - 3.0 * pairs.sqrt()) * CERTAIN / overlap.chances.max(1) as f64;
    let estimate = evidence.run.peak(&[site], peak, 0).blocks;
    let reached = estimate.low().max(overlap.most as f64);
    if reached >= enough || found_live >= enough / 2.0 {
        return Ok(Gathering::Gathers(reached.max(found_live) as u64));
    }
    let least = threshold(evidence, site, allocated.value / evidence.frames);
    if estimate.high() < least {
        return Ok(Gathering::Apart);
    }
    let chances = (overlap.samples as f64).powi(2) / blocks as f64;
    // As few as half of a frame's blocks may take part.
    Err(chances * (least - 1.0) / 4.0)
}

/// `None` means that there are too few samples to tell.
pub(super) fn of_line(evidence: &Evidence, sites: &[u32], lasting: &[u64]) -> Option<Gathering> {
    let (mut most, mut is_suspect) = (None, false);
    let (mut allocations, mut pairs, mut expected) = (0.0, 0.0, 0.0);
    for &site in sites {
        match of_site(evidence, site, lasting[site as usize]) {
            Ok(Gathering::Gathers(blocks)) => most = most.max(Some(blocks)),
            Ok(Gathering::Apart) => {}
            Err(own_expected) => {
                let own_pairs = evidence.stats(site).overlap.pairs as f64;
                is_suspect |= own_pairs > 0.0 && most_expected(own_pairs) >= own_expected;
                allocations += evidence.activity[site as usize].allocations;
                (pairs, expected) = (pairs + own_pairs, expected + own_expected);
            }
        }
    }
    let is_minor = allocations <= evidence.allocated(sites).blocks.value * MINOR_SHARE;
    let is_apart = !is_suspect && (is_minor || most_expected(pairs) < expected);
    (most.map(Gathering::Gathers)).or(is_apart.then_some(Gathering::Apart))
}
