//! Residency by `PAGEMAP_SCAN`, from Linux 6.7. Unlike `mincore`, it leaves out pages that were only
//! read: those all map the kernel's one page of zeros, and are not in the resident size.

use std::fs::File;
use std::ops::Range;
use std::os::fd::AsRawFd;

const PAGEMAP_SCAN: u32 = 0xc060_6610;
const IS_PRESENT: u64 = 1 << 3;
const IS_ZERO_PAGE: u64 = 1 << 5;

/// The kernel's `pm_scan_arg`.
#[derive(Default)]
#[repr(C)]
struct Scan {
    size: u64,
    flags: u64,
    start: u64,
    end: u64,
    walk_end: u64,
    vec: u64,
    vec_len: u64,
    max_pages: u64,
    category_inverted: u64,
    category_mask: u64,
    category_anyof_mask: u64,
    return_mask: u64,
}

/// The kernel's `page_region`: a start, an end and categories.
type Region = [u64; 3];

/// Bounds how long one scan keeps other threads from changing the process's mappings.
const PAGES_PER_SCAN: u64 = 16 << 10;

pub(super) struct Pagemap {
    file: File,
    regions: Vec<Region>,
}

impl Pagemap {
    /// `None` if the kernel cannot scan.
    pub(super) fn open() -> Option<Self> {
        let mut pagemap = Self {
            file: File::open("/proc/thread-self/pagemap").ok()?,
            regions: vec![[0; 3]; 256],
        };
        pagemap.scan(0..0).map(|_| pagemap)
    }

    /// How many regions it found, and the address that it got to.
    fn scan(&mut self, range: Range<usize>) -> Option<(usize, usize)> {
        let mut scan = Scan {
            size: size_of::<Scan>() as u64,
            start: range.start as u64,
            end: range.end as u64,
            vec: self.regions.as_mut_ptr().expose_provenance() as u64,
            vec_len: self.regions.len() as u64,
            max_pages: PAGES_PER_SCAN,
            category_inverted: IS_ZERO_PAGE,
            category_mask: IS_PRESENT | IS_ZERO_PAGE,
            return_mask: IS_PRESENT,
            ..Scan::default()
        };
        // SAFETY: without flags the kernel changes no page. It writes to `scan`, and to at most
        // `vec_len` regions.
        let found = unsafe { libc::ioctl(self.file.as_raw_fd(), PAGEMAP_SCAN as _, &raw mut scan) };
        Some((found.try_into().ok()?, scan.walk_end as usize))
    }

    pub(super) fn visit(
        &mut self,
        range: Range<usize>,
        mut visit: impl FnMut(Range<usize>),
    ) -> bool {
        let mut done = range.start;
        while done < range.end {
            let Some((found, reached)) = self.scan(done..range.end).filter(|it| it.1 > done) else {
                return false;
            };
            for &[start, end, _] in &self.regions[..found] {
                visit(start as usize..end as usize);
            }
            done = reached;
        }
        true
    }
}
