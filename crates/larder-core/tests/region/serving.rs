//! Fits, resizing, spills, collection, refusals and shutdown.

use larder_core::region::{PoolSpec, RegionErrorKind};

use crate::model::Memory;
use crate::{EVERY_KIND, EXPLICIT, HEAP_ALONE, MIB, WORD, bytes, layout};

#[test]
fn a_request_fits_a_hole_exactly() {
    // A second block in a hole needs a header and padding of its own.
    let mut cases = vec![(vec![255, 67], 324 + 2 * WORD)];
    cases.extend(
        (1..1200)
            .chain([4097, 20_001])
            .map(|size| (vec![size], size)),
    );
    for (sizes, hole) in cases {
        let mut memory = Memory::new(32_768);
        let mut model = memory.model(HEAP_ALONE);
        let hole = model.alloc(bytes(hole)).unwrap();
        model.alloc(bytes(model.region.largest_free())).unwrap();
        model.free(hole);
        for size in sizes {
            model.alloc(bytes(size)).unwrap();
        }
        assert_eq!(model.region.largest_free(), 0);
    }
}

#[test]
fn a_block_grows_and_shrinks_where_it_is() {
    let mut memory = Memory::new(MIB);
    let mut model = memory.model(None);
    let block = model.alloc(bytes(1000)).unwrap();
    for size in [5000, 900_000, 300, 2000] {
        assert_eq!(model.realloc(block, bytes(size)), Ok(block));
        model.verify();
    }
}

#[test]
fn a_block_in_a_full_region_grows_into_both_neighbours() {
    let mut memory = Memory::new(32_768);
    let mut model = memory.model(HEAP_ALONE);
    let blocks = model.fill(bytes(1000));
    model.free(blocks[3]);
    model.free(blocks[5]);
    assert!(model.realloc(blocks[4], bytes(3100)).is_err());
    assert_eq!(model.realloc(blocks[4], bytes(3000)), Ok(blocks[3]));
    model.verify();
}

#[test]
fn a_block_grows_over_freed_ones_that_wait_for_reuse() {
    let mut memory = Memory::new(MIB);
    let mut model = memory.model(None);
    let blocks = [300, 300, 400, 300].map(|size| model.alloc(bytes(size)).unwrap());
    model.free(blocks[1]);
    model.free(blocks[2]);
    assert_eq!(model.realloc(blocks[0], bytes(1000)), Ok(blocks[0]));
    model.verify();
}

#[test]
fn freeing_a_level_leaves_no_waiting_block_to_split_the_next() {
    let mut memory = Memory::new(MIB);
    let mut model = memory.model(None);
    let whole = model.region.largest_free();
    let level = Vec::from_iter((0..1000).map(|at| model.alloc(bytes(200 + at % 800)).unwrap()));
    (0..1000).for_each(|at| model.free(level[at * 37 % 1000]));
    assert_eq!(model.region.largest_free(), whole);
}

#[test]
fn shrinking_in_a_full_region_succeeds() {
    for pools in EVERY_KIND {
        let mut memory = Memory::new(300_000);
        let mut model = memory.model(pools);
        let blocks = [32, 96, 240_000].map(|size| model.alloc(bytes(size)).unwrap());
        model.fill(bytes(1));
        for block in blocks {
            assert_eq!(model.realloc(block, bytes(1)), Ok(block));
        }
        model.verify();
    }
}

#[test]
fn exactly_n_blocks_come_from_a_pool_and_the_rest_are_counted_as_spills() {
    let mut memory = Memory::new(MIB);
    let mut model = memory.model(Some(EXPLICIT));
    for (size, count) in [(16, 101), (17, 202), (96, 403), (97, 4)] {
        (0..count).for_each(|_| _ = model.alloc(bytes(size)).unwrap());
    }
    let region = &model.region;
    let served = |pool| {
        region
            .used_blocks()
            .filter(|block| block.pool() == pool)
            .count()
    };
    assert_eq!(
        [Some(16), Some(32), Some(96), None].map(served),
        [100, 200, 400, 10]
    );
    let spills = Vec::from_iter(region.pools().map(|(size, pool)| (size, pool.overflows)));
    assert_eq!(spills, [(16, 1), (32, 2), (96, 3)]);
    assert_eq!((region.stats().overflows, region.stats().failures), (6, 0));
}

#[test]
fn an_automatic_pool_spills_when_no_hole_holds_a_page() {
    let mut memory = Memory::new(MIB);
    let mut model = memory.model(None);
    let hole = model.alloc(bytes(1000)).unwrap();
    model.alloc(bytes(model.region.largest_free())).unwrap();
    model.free(hole);
    assert_eq!(model.alloc(bytes(8)), Ok(hole));
    assert_eq!(model.region.stats().overflows, 1);
}

#[test]
fn empty_pages_are_collected_on_request_and_before_a_refusal() {
    let mut memory = Memory::new(MIB);
    let mut model = memory.model(None);
    let whole = model.region.largest_free();
    for asks in [true, false] {
        let small = [8, 40, 128].map(|size| model.alloc(bytes(size)).unwrap());
        assert_eq!(model.region.collect(), 0);
        small.into_iter().for_each(|block| model.free(block));
        assert!(model.region.largest_free() < whole);
        if asks {
            assert_eq!([(); 2].map(|()| model.region.collect()), [3 * 4096, 0]);
        }
        model.alloc(bytes(whole)).unwrap();
        model.free_all();
    }
}

#[test]
fn size_plus_padding_or_header_overflows() {
    let most = isize::MAX as usize;
    for pools in EVERY_KIND {
        let mut memory = Memory::new(MIB);
        let mut model = memory.model(pools);
        let blocks = [8, 800].map(|size| model.alloc(bytes(size)).unwrap());
        let half = most / 2 + 1;
        for huge in [
            bytes(most),
            layout(most - 4095, 4096),
            layout(half, half),
            layout(0, most + 1),
        ] {
            assert!(model.alloc(huge).is_err());
            assert!(
                blocks
                    .iter()
                    .all(|&block| model.realloc(block, huge).is_err())
            );
        }
        model.verify();
    }
}

#[test]
fn a_refusal_names_its_cause() {
    let mut memory = Memory::new(32_768);
    let mut model = memory.model(HEAP_ALONE);
    let whole = model.region.largest_free();
    let error = model.alloc(bytes(whole + 1)).unwrap_err();
    assert_eq!(error.kind(), RegionErrorKind::TooLarge);

    let size = 1024 - WORD;
    let blocks = [(); 4].map(|()| model.alloc(bytes(size)).unwrap());
    model.alloc(bytes(model.region.largest_free())).unwrap();
    model.free(blocks[0]);
    let error = model.alloc(bytes(size + 1)).unwrap_err();
    assert_eq!(error.kind(), RegionErrorKind::Full);

    model.free(blocks[2]);
    for (asked, cause) in [
        (1500, "the region is fragmented"),
        (3000, "the region is full"),
        (40_000, "the whole region is smaller"),
    ] {
        assert_eq!(
            model.alloc(layout(asked, 4)).unwrap_err().to_string(),
            format!(
                "cannot allocate {asked} bytes aligned to 4: {cause}, with 2048 bytes free and at most {size} in one run"
            )
        );
    }
}

#[test]
fn shutdown_lists_each_block_with_its_size_and_pool() {
    const POOLS: &[PoolSpec] = &[PoolSpec::new(48, 2)];
    let mut memory = Memory::new(MIB);
    let mut region = memory.region(Some(POOLS));
    let size = 1024 - WORD;
    let [small, large] = [40, size].map(|size| region.try_alloc(bytes(size)).unwrap());
    assert_eq!(
        region.shutdown().unwrap_err().to_string(),
        format!(
            "2 blocks of {} bytes in all are outstanding:\n  \
             48 bytes at {small:p}, in the 48-byte pool\n  {size} bytes at {large:p}, in the heap",
            size + 48
        )
    );

    let mut region = memory.region(None);
    let empty = region.try_alloc(bytes(0)).unwrap();
    assert_eq!(
        region.shutdown().unwrap_err().to_string(),
        format!("1 block of 8 bytes is outstanding:\n  8 bytes at {empty:p}, in the 8-byte pool")
    );
}
