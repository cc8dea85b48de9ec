//! Blocks and layouts that do not fit, or only just.

use larder_core::region::{PoolSpec, Region, SetupError};

use crate::model::{Memory, create};
use crate::{EXPLICIT, HEAP_ALONE, MIB, Pools, bytes};

/// Writes all over the largest block.
fn use_up(region: &mut Region<'_>) {
    let size = region.largest_free();
    let block = region.try_alloc(bytes(size)).unwrap();
    // SAFETY: the block is new.
    unsafe { block.write_bytes(0, size) };
}

#[test]
fn the_block_is_tiny_odd_sized_or_misaligned() {
    const SMALL: Pools = Some(&[PoolSpec::new(3, 5), PoolSpec::new(64, 1)]);
    for pools in [None, SMALL, HEAP_ALONE] {
        let Err(SetupError::TooSmall { needed: least, .. }) = create(&mut [], pools) else {
            panic!("a region in no memory");
        };
        assert!(least < 3000);
        for (len, offset) in (0..3200).flat_map(|len| (0..16).map(move |offset| (len, offset))) {
            let mut memory = Memory::misaligned(len, offset);
            match create(memory.block(), pools) {
                Ok(mut region) => {
                    use_up(&mut region);
                    if len < least + 32 || (len + offset) % 61 == 0 {
                        region.check().unwrap();
                    }
                }
                Err(SetupError::TooSmall { needed, given, .. }) => {
                    assert!(given == len && len < needed && needed < least + 64);
                }
                Err(error) => panic!("{error}"),
            }
        }
    }
}

#[test]
fn an_added_block_is_tiny_odd_sized_or_misaligned() {
    for (len, offset) in (0..300).flat_map(|len| (0..16).map(move |offset| (len, offset))) {
        let (mut first, mut added) = (Memory::new(4096), Memory::misaligned(len, offset));
        let mut region = first.region(None);
        use_up(&mut region);
        let before = region.stats();
        match region.add_block(added.block()) {
            Ok(()) => use_up(&mut region),
            Err(_) => assert!(len < 200 && region.stats() == before),
        }
        region.check().unwrap();
    }
}

#[test]
fn a_layout_that_does_not_fit_says_how_much_would_do() {
    let error = Region::with_pools(Memory::new(40_000).block(), EXPLICIT).unwrap_err();
    let SetupError::TooSmall { needed, .. } = error else {
        panic!("{error}");
    };
    let text = format!("the block has 40000 bytes, and {needed} are needed");
    assert_eq!(error.to_string(), text);
    for offset in 0..64 {
        let mut memory = Memory::misaligned(needed, offset);
        memory.region(Some(EXPLICIT)).check().unwrap();
    }
}

#[test]
fn a_bad_layout_is_named() {
    let mut memory = Memory::new(MIB);
    let mut refusal = |pools: &[(usize, usize)]| {
        let pools = Vec::from_iter(
            pools
                .iter()
                .map(|&(size, count)| PoolSpec::new(size, count)),
        );
        let error = Region::with_pools(memory.block(), &pools).err();
        error.map_or(String::new(), |error| error.to_string())
    };
    let empty = "a pool needs at least one block, of at least one byte";
    assert_eq!([refusal(&[(0, 1)]), refusal(&[(1, 0)])], [empty; 2]);
    assert_eq!(
        refusal(&[(8, 1), (9, 1), (8, 2)]),
        "two pools have blocks of 8 bytes"
    );
    let many = Vec::from_iter((0..=Region::MAX_POOLS).map(|index| (index + 1, 1)));
    assert_eq!(refusal(&many[1..]), "");
    assert_eq!(refusal(&many), "a region has at most 64 pools");
    let endless = format!("the block has {MIB} bytes, and {} are needed", usize::MAX);
    for pool in [(usize::MAX, 1), (1, usize::MAX), (usize::MAX / 2 + 1, 2)] {
        assert_eq!(refusal(&[pool]), endless);
    }
}

#[test]
fn exactly_the_most_blocks_can_be_added() {
    let mut memory = Memory::new(4096 * (Region::MAX_BLOCKS + 1));
    let mut blocks = memory.block().chunks_mut(4096).rev();
    let mut region = Region::new(blocks.next().unwrap()).unwrap();
    for block in blocks.by_ref().take(Region::MAX_BLOCKS - 1) {
        region.add_block(block).unwrap();
    }
    let error = region.add_block(blocks.next().unwrap()).unwrap_err();
    assert_eq!(error.to_string(), "a region has at most 64 blocks");
    region.check().unwrap();
}
