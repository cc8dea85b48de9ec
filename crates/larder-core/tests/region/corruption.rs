//! `check` finds stray writes, and survives them.

use std::ptr::NonNull;

use larder_core::region::{PoolSpec, Region};
use larder_testkit::Rng;

use crate::model::Memory;
use crate::{HEAP_ALONE, MIB, WORD, bytes};

/// Asserts that the region is broken while a word holds any of some wrong values, and only then.
#[track_caller]
fn assert_noticed(region: &Region<'_>, block: NonNull<u8>, offset: usize) {
    // SAFETY: the word is aligned and in the region's memory, and only `check` sees it changed.
    unsafe {
        let word = block.add(offset).cast::<usize>();
        let right = word.read();
        for wrong in [usize::MAX, usize::MAX / 255 * 0x40, right ^ 1, right ^ 2] {
            word.write(wrong);
            assert!(region.check().is_err(), "{wrong:#x} for {right:#x}");
        }
        word.write(right);
    }
    region.check().unwrap();
}

#[test]
fn a_write_past_a_heap_block_or_into_a_freed_one_is_found() {
    let mut memory = Memory::new(MIB);
    let mut model = memory.model(HEAP_ALONE);
    let size = 512 - WORD;
    let [first, freed, _] = [(); 3].map(|()| model.alloc(bytes(size)).unwrap());
    let rest = model.region.largest_free();
    let last = model.alloc(bytes(rest)).unwrap();
    assert_noticed(&model.region, first, size);
    assert_noticed(&model.region, last, rest);
    model.free(freed);
    for offset in [0, WORD, size - WORD, size] {
        assert_noticed(&model.region, freed, offset);
    }
}

#[test]
fn a_write_into_a_freed_block_of_an_automatic_pool_is_found() {
    let mut memory = Memory::new(MIB);
    let mut model = memory.model(None);
    let blocks = [(); 3].map(|()| model.alloc(bytes(32)).unwrap());
    model.free(blocks[0]);
    model.free(blocks[1]);
    assert_noticed(&model.region, blocks[1], 0);
}

#[test]
fn a_write_into_a_block_that_waits_or_is_indexed_is_found() {
    for (is_full, words) in [(false, 1), (true, 3)] {
        let mut memory = Memory::new(MIB);
        let mut model = memory.model(None);
        let blocks = [(); 8].map(|()| model.alloc(bytes(200)).unwrap());
        if is_full {
            model.alloc(bytes(model.region.largest_free())).unwrap();
        }
        [0, 2, 4, 6]
            .into_iter()
            .for_each(|at| model.free(blocks[at]));
        (0..words).for_each(|word| assert_noticed(&model.region, blocks[2], word * WORD));
    }
}

#[test]
fn a_write_past_an_explicit_pool_is_found() {
    const POOLS: &[PoolSpec] = &[PoolSpec::new(32, 1)];
    let mut memory = Memory::new(MIB);
    let mut model = memory.model(Some(POOLS));
    let block = model.alloc(bytes(32)).unwrap();
    assert_noticed(&model.region, block, 32);
}

#[test]
fn a_check_ends_whichever_word_of_the_heap_is_wrong() {
    let mut rng = Rng::for_test(8);
    let mut memory = Memory::new(6000);
    let mut model = memory.model(None);
    for _ in 0..40 {
        model.alloc(bytes(rng.log_uniform(1..=100))).unwrap();
    }
    for _ in 0..20 {
        model.free(model.live[rng.below(model.live.len())].start());
    }
    let region = &model.region;
    let all = region.used_blocks().chain(region.free_blocks());
    let first = all
        .map(|block| block.start())
        .min()
        .unwrap()
        .cast::<usize>();
    let (words, mut noticed) = (region.stats().capacity as usize / WORD, 0);
    for index in 0..words {
        // SAFETY: the words are in the region's memory, and only `check` sees them changed.
        unsafe {
            let (word, other) = (first.add(index), first.add(rng.below(words) & !1));
            let right = word.read();
            for wrong in [0, rng.next_u64() as usize, other.addr().get()] {
                word.write(wrong);
                noticed += usize::from(region.check().is_err());
            }
            word.write(right);
        }
    }
    assert!(noticed > 50);
    model.verify();
}
