//! Which of the process's own pages are in memory. Asking never faults a page in.

#[cfg_attr(larder_posix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
#[cfg_attr(not(any(larder_posix, windows)), path = "none.rs")]
mod native;
#[cfg(target_os = "linux")]
mod pagemap;

use std::ops::Range;

use crate::Os;
use crate::system::memory::Native;

/// How many pages the system is asked about at once.
const BATCH: usize = 4096;

/// What many questions share. Making one allocates.
pub struct Probe {
    #[cfg(target_os = "linux")]
    pagemap: Option<pagemap::Pagemap>,
    flags: Vec<u8>,
    /// The ranges that it has been asked about, if this is given a list.
    pub asked: Option<Vec<Range<usize>>>,
}

impl Probe {
    pub fn new() -> Self {
        Self {
            #[cfg(target_os = "linux")]
            pagemap: pagemap::Pagemap::open(),
            flags: vec![0; BATCH],
            asked: None,
        }
    }

    /// As before Linux 6.7.
    #[cfg(all(test, target_os = "linux"))]
    pub(crate) fn by_mincore() -> Self {
        Self {
            pagemap: None,
            ..Self::new()
        }
    }

    /// Whether it finds just the pages that the resident size counts, those of files too.
    #[cfg(target_os = "linux")]
    pub(crate) fn is_exact(&self) -> bool {
        self.pagemap.is_some()
    }

    /// Visits the resident parts of a range that starts at a page, in order. Any range may be asked
    /// about. Returns whether the system answered, which it may not for one that is unmapped.
    pub fn visit(&mut self, range: Range<usize>, mut visit: impl FnMut(Range<usize>)) -> bool {
        let page = Native.page_size();
        if let Some(asked) = &mut self.asked {
            asked.push(range.clone());
        }
        let mut visit = |run: Range<usize>| visit(run.start..run.end.min(range.end));
        #[cfg(target_os = "linux")]
        if let Some(pagemap) = &mut self.pagemap {
            return pagemap.visit(range.start..range.end.next_multiple_of(page), visit);
        }
        for mut start in range.clone().step_by(BATCH * page) {
            let flags = &mut self.flags[..(range.end - start).div_ceil(page).min(BATCH)];
            if !native::query(start, flags) {
                return false;
            }
            for run in flags.chunk_by(|a, b| a & 1 == b & 1) {
                let end = start + run.len() * page;
                if run[0] & 1 != 0 {
                    visit(start..end);
                }
                start = end;
            }
        }
        true
    }

    /// How many bytes of a range [`Self::visit`] finds.
    pub fn resident_bytes(&mut self, range: Range<usize>) -> Option<usize> {
        let mut bytes = 0;
        self.visit(range, |run| bytes += run.len()).then_some(bytes)
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn written_pages_are_found_with_and_without_the_pagemap() {
        let page = Native.page_size();
        let len = 3 * BATCH * page;
        let start = Native.reserve(len, page, 0).unwrap();
        // More runs than one answer holds, and one that spans two batches.
        let written = Vec::from_iter((0..2000).step_by(2).chain(BATCH - 2..BATCH + 2));
        // SAFETY: the mapping is this test's own.
        unsafe {
            Native.avoid_huge_pages(start, len);
            (written.iter()).for_each(|index| start.add(index * page).write_volatile(1));
        }
        let base = start.addr().get();
        for mut probe in [Probe::new(), Probe::by_mincore()] {
            let mut found = Vec::new();
            let note =
                |run: Range<usize>| found.extend(run.step_by(page).map(|it| (it - base) / page));
            assert!(probe.visit(base..base + len, note));
            assert_eq!(found, written);
        }
    }
}
