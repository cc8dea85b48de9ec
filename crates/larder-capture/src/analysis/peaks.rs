//! The most that several sites held together.
//!
//! Their own peaks need not have fallen together, so the sum of those is only a limit. What they held
//! at a window's end is known, and so is what each held alone.

use super::{Analysis, live};

/// Bounds on a peak. They are equal for one site.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Bounds {
    /// This much was held.
    pub(crate) reached: u64,
    pub(crate) at_most: u64,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Peak {
    pub(crate) blocks: Bounds,
    pub(crate) bytes: Bounds,
}

/// Follows one group's blocks or bytes from window to window.
#[derive(Clone, Copy, Default)]
struct Level {
    live: i128,
    /// Allocated in the open window, and freed in it.
    added: i128,
    removed: i128,
    reached: i128,
    at_most: i128,
}

impl Level {
    fn end_window(&mut self) {
        self.at_most = self.at_most.max(self.live + self.added);
        self.live += std::mem::take(&mut self.added) - std::mem::take(&mut self.removed);
        self.reached = self.reached.max(self.live);
    }

    fn bounds(self, peaks: impl Iterator<Item = u64> + Clone) -> Bounds {
        let sum = peaks.clone().fold(0, u64::saturating_add);
        let within = |figure: i128, least: u64| figure.clamp(least.into(), sum.into()) as u64;
        let reached = within(self.reached, peaks.max().unwrap_or(0));
        Bounds {
            reached,
            at_most: within(self.at_most, reached),
        }
    }
}

impl Analysis<'_> {
    /// For each of these groups of sites, which share none, its peak in the whole run.
    pub(crate) fn peaks(&self, groups: &[&[u32]]) -> Vec<Peak> {
        let (capture, stats) = (self.capture, self.capture.site_stats());
        let at_start = live::sites_before(capture, 0);
        let mut places = vec![usize::MAX; stats.len()];
        let mut levels = vec![[Level::default(); 2]; groups.len()];
        let mut earlier = Vec::from_iter(stats.iter().map(|it| it.counts));
        let rows = capture.windows().iter().flat_map(|it| &it.sites);
        for row in rows {
            let rest = &mut earlier[row.id as usize];
            rest.allocations = rest.allocations.saturating_sub(row.counts.allocations);
            rest.allocated_bytes =
                (rest.allocated_bytes).saturating_sub(row.counts.allocated_bytes);
        }
        for (place, (sites, levels)) in groups.iter().zip(&mut levels).enumerate() {
            // What came before the recording counts as one more window.
            for site in sites.iter().map(|&site| site as usize) {
                places[site] = place;
                let added = [earlier[site].allocations, earlier[site].allocated_bytes];
                let live = [at_start[site].live_blocks(), at_start[site].live_bytes()];
                for (unit, level) in levels.iter_mut().enumerate() {
                    level.added += i128::from(added[unit]);
                    level.removed += i128::from(added[unit]) - i128::from(live[unit]);
                }
            }
            levels.iter_mut().for_each(Level::end_window);
        }
        for window in capture.windows() {
            for row in &window.sites {
                if let Some([blocks, bytes]) = levels.get_mut(places[row.id as usize]) {
                    blocks.added += i128::from(row.counts.allocations);
                    blocks.removed += i128::from(row.counts.frees);
                    bytes.added += i128::from(row.counts.allocated_bytes);
                    bytes.removed += i128::from(row.counts.freed_bytes);
                }
            }
            for row in &window.sites {
                if let Some(levels) = levels.get_mut(places[row.id as usize]) {
                    levels.iter_mut().for_each(Level::end_window);
                }
            }
        }
        let peak = |(sites, [blocks, bytes]): (&&[u32], [Level; 2])| {
            let each = sites.iter().map(|&site| &stats[site as usize]);
            Peak {
                blocks: blocks.bounds(each.clone().map(|it| it.peak_blocks)),
                bytes: bytes.bounds(each.map(|it| it.peak_bytes)),
            }
        };
        groups.iter().zip(levels).map(peak).collect()
    }
}
