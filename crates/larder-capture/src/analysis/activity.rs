//! What each site does in the selected frames.

use super::Analysis;

/// Sums over the selection. A window that it cuts counts in proportion.
#[derive(Clone, Copy, Default)]
pub(crate) struct Activity {
    pub(crate) allocations: f64,
    pub(crate) bytes: f64,
    pub(crate) freed_in_frame: f64,
    /// In how many frames it allocates. For several sites, the most of any.
    pub(crate) frames: f64,
}

impl Activity {
    /// The sum of these sites' entries.
    pub(crate) fn of(all: &[Self], sites: &[u32]) -> Self {
        let parts = sites.iter().map(|&site| all[site as usize]);
        parts.fold(Self::default(), |sum, part| Self {
            allocations: sum.allocations + part.allocations,
            bytes: sum.bytes + part.bytes,
            freed_in_frame: sum.freed_in_frame + part.freed_in_frame,
            frames: sum.frames.max(part.frames),
        })
    }

    /// From 0 to 1.
    pub(crate) fn share_freed_in_frame(&self) -> f64 {
        (self.freed_in_frame / self.allocations).min(1.0)
    }
}

impl Analysis<'_> {
    /// By site.
    pub(crate) fn activity(&self) -> Vec<Activity> {
        let mut all = vec![Activity::default(); self.capture.sites().len()];
        // A frame with a mark in it has two windows.
        let mut counted_until = vec![0; all.len()];
        for (window, share) in self.selection.windows(self.capture) {
            for row in &window.sites {
                let (sum, counts) = (&mut all[row.id as usize], &row.counts);
                sum.allocations += counts.allocations as f64 * share;
                sum.bytes += counts.allocated_bytes as f64 * share;
                sum.freed_in_frame += row.freed_in_frame as f64 * share;
                let until = &mut counted_until[row.id as usize];
                if counts.allocations > 0 && *until < window.frames.end {
                    *until = window.frames.end;
                    sum.frames += counts.allocations.min(window.frame_count()) as f64 * share;
                }
            }
        }
        all
    }
}
