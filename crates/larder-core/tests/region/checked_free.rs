//! Addresses that are not those of live blocks.

use std::ptr::NonNull;

use larder_core::region::{FreeError, PoolSpec, Region};
use larder_testkit::Rng;

use crate::model::{Memory, Model, create};
use crate::{EVERY_KIND, HEAP_ALONE, MIB, Pools, WORD, bytes};

fn refusal(region: &mut Region<'_>, address: NonNull<u8>) -> FreeError {
    assert!(!region.is_allocated(address.as_ptr()));
    // SAFETY: it is not a live block.
    unsafe { region.try_free(address) }.unwrap_err()
}

#[test]
fn every_address_in_and_around_a_region_is_told_apart() {
    const SMALL: Pools = Some(&[PoolSpec::new(12, 9), PoolSpec::new(32, 9)]);
    let mut rng = Rng::for_test(7);
    for pools in [None, SMALL, HEAP_ALONE] {
        let mut memory = Memory::misaligned(8000, 5);
        let all = Vec::from_iter(
            memory
                .block()
                .iter()
                .map(|byte| NonNull::from(byte).cast::<u8>()),
        );
        let mut model = Model::new(create(&mut memory.block()[100..7900], pools).unwrap());
        for _ in 0..40 {
            model.alloc(bytes(rng.log_uniform(1..=200))).unwrap();
        }
        for _ in 0..15 {
            model.free(model.live[rng.below(model.live.len())].start());
        }
        let region = &mut model.region;
        let mut expected = vec![None; all.len()];
        expected[..100].fill(Some(FreeError::Foreign));
        expected[7900..].fill(Some(FreeError::Foreign));
        for block in region.used_blocks().chain(region.free_blocks()) {
            let error = if block.is_used() {
                FreeError::Interior
            } else {
                FreeError::AlreadyFree
            };
            let offset = block.start().addr().get() - all[0].addr().get();
            expected[offset..][..block.size()].fill(Some(error));
        }
        let before = region.stats();
        for (address, expected) in all.into_iter().zip(expected) {
            if model.live.iter().any(|block| block.start() == address) {
                assert!(region.is_allocated(address.as_ptr()));
            } else {
                let error = refusal(region, address);
                assert!(expected.map_or(error != FreeError::Foreign, |expected| error == expected));
            }
        }
        assert_eq!(region.stats(), before);
        model.verify();
    }
}

#[test]
fn a_block_is_freed_twice() {
    for pools in EVERY_KIND {
        let mut memory = Memory::new(MIB);
        let mut model = memory.model(pools);
        let blocks = [8, 8, 90, 500, 500, 500].map(|size| model.alloc(bytes(size)).unwrap());
        for (index, block) in blocks.into_iter().enumerate() {
            model.free_checked(block);
            for &freed in &blocks[..=index] {
                assert_eq!(refusal(&mut model.region, freed), FreeError::AlreadyFree);
            }
        }
        model.region.collect();
        assert_eq!(
            refusal(&mut model.region, blocks[0]),
            FreeError::AlreadyFree
        );
        model.verify();
    }
}

#[test]
fn the_users_bytes_look_like_headers() {
    let mut memory = Memory::new(MIB);
    let mut region = memory.region(HEAP_ALONE);
    let blocks = [(); 4].map(|()| region.try_alloc(bytes(200)).unwrap());
    let host = region.try_alloc(bytes(2000)).unwrap();
    // SAFETY: the copy stays within the region, and is written within a live block.
    let forged = unsafe {
        let len = blocks[3].offset_from_unsigned(blocks[0]) + WORD;
        host.add(64 - WORD).copy_from(blocks[0].sub(WORD), len);
        host.add(64 + blocks[1].offset_from_unsigned(blocks[0]))
    };
    assert_eq!(refusal(&mut region, forged), FreeError::Interior);
    assert_eq!(region.used_blocks().count(), 5);
    region.check().unwrap();
}

#[test]
fn an_address_is_from_another_region() {
    let (mut ours, mut theirs) = (Memory::new(MIB), Memory::new(MIB));
    let block = theirs.region(None).try_alloc(bytes(8)).unwrap();
    let error = refusal(&mut ours.region(None), block);
    assert_eq!(
        error.to_string(),
        "the address lies outside this allocator's memory"
    );
}
