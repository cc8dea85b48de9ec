//! Growing a huge block on the real system, since the mock cannot remap.

use super::rig::*;
use crate::central::Central;
use crate::segment::SEGMENT;
use larder_sys::{Native, Os};

fn address_space() -> usize {
    let figures = std::fs::read_to_string("/proc/self/statm").unwrap();
    let pages: usize = figures.split(' ').next().unwrap().parse().unwrap();
    pages * Native.page_size()
}

#[test]
fn a_remap_that_is_refused_loses_no_address_space() {
    larder_testkit::isolated(|| {
        static CENTRAL: Central<Native> = Central::new(Native);
        let before = address_space();
        for _ in 0..5 {
            let block = CENTRAL.allocate(None, layout(SEGMENT)).unwrap().start;
            // SAFETY: the block is live, and the advice keeps its contents.
            unsafe {
                // Advice on part of a block splits its mapping, which the kernel will not grow.
                let advised = libc::madvise(block.as_ptr().cast(), MIB, libc::MADV_DONTDUMP);
                assert_eq!(advised, 0);
                let grown = CENTRAL.resize(block, layout(2 * SEGMENT));
                CENTRAL.free(None, grown.unwrap_or(block));
            }
        }
        let lost = address_space().saturating_sub(before);
        assert!(lost < 2 * SEGMENT, "{lost} bytes of address space are lost");
    });
}
