//! Writes a region's figures to the shared page as they arise, so that they outlast a crash.

use std::sync::atomic::Ordering::{Relaxed, Release};

use larder::region::{Region, RegionError};

use larder_protocol::{LARGEST_SHOWN, Page, RegionPage, RegionUse};

pub struct Ledger {
    /// A process that starts after `larder run` has ended has none.
    page: Option<&'static RegionPage>,
    is_program: bool,
    peak: usize,
    was_refused: bool,
}

impl Ledger {
    pub fn new(page: Option<&'static Page>, is_program: bool) -> Self {
        let page = page.map(|page| &page.region);
        if let Some(page) = page.filter(|_| is_program) {
            page.stage.store(Page::LOADED, Release);
        }
        Self {
            page,
            is_program,
            peak: 0,
            was_refused: false,
        }
    }

    pub fn become_child(&mut self) {
        (self.is_program, self.was_refused) = (false, false);
    }

    fn usage(&self) -> Option<&'static RegionUse> {
        self.page.map(|page| match self.is_program {
            true => &page.program,
            false => &page.children,
        })
    }

    /// Says whether the peak is new.
    #[inline(always)]
    pub fn note_peak(&mut self, peak: usize) -> bool {
        if peak <= self.peak {
            return false;
        }
        self.peak = peak;
        if let Some(usage) = self.usage() {
            usage.peak.fetch_max(peak as u64, Relaxed);
        }
        true
    }

    /// Says whether the refusal is this process's first.
    #[cold]
    pub fn note_refusal(&mut self, error: &RegionError) -> bool {
        if let Some(usage) = self.usage()
            && usage.refusals.fetch_add(1, Relaxed) == 0
        {
            let first = &usage.first_refusal;
            first.size.store(error.size() as u64, Relaxed);
            first.align.store(error.align() as u64, Relaxed);
            first.free.store(error.available(), error.largest_free());
            first.pid.store(std::process::id(), Release);
        }
        !std::mem::replace(&mut self.was_refused, true)
    }

    pub fn note_exit(&self, region: &Region) {
        let Some(page) = self.page.filter(|_| self.is_program) else {
            return;
        };
        (page.free_at_exit).store(region.free_bytes(), region.largest_free());
        for ((size, stats), pool) in region.pools().zip(&page.pools) {
            pool.blocks.store(stats.used / size as u64, Relaxed);
            pool.bytes.store(stats.used, Relaxed);
        }
        let (mut blocks, mut bytes, mut largest) = (0, 0, [0; LARGEST_SHOWN]);
        for block in region.used_blocks() {
            let mut size = block.size() as u64;
            if block.pool().is_none() {
                (blocks, bytes) = (blocks + 1, bytes + size);
            }
            for kept in &mut largest {
                (*kept, size) = (size.max(*kept), size.min(*kept));
            }
        }
        page.heap.blocks.store(blocks, Relaxed);
        page.heap.bytes.store(bytes, Relaxed);
        for (shown, size) in page.largest.iter().zip(largest) {
            shown.store(size, Relaxed);
        }
        page.stage.store(Page::EXITED, Release);
    }
}
