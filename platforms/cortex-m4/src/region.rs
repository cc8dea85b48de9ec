//! The region, mostly as the global allocator.

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::format;
use alloc::vec::Vec;
use core::alloc::Layout;
use core::mem::MaybeUninit;
use core::ptr::NonNull;

use fastrand::Rng;
use larder_core::collections::HashMap;
use larder_core::region::{PoolSpec, Region, RegionErrorKind};

use crate::{REGION, REGION_BYTES};

pub fn collections() {
    let names: BTreeMap<u32, _> = (0..500).map(|id| (id, format!("imp {id}"))).collect();
    let mut ids = HashMap::new_in(&REGION);
    ids.extend(names.iter().map(|(&id, name)| (name.as_str(), id)));
    assert_eq!((ids.len(), ids["imp 321"]), (500, 321));
    assert!(REGION.inspect(|region| region.contains(names[&7].as_ptr())));
}

/// A live block, in which each byte follows from its offset and the salt.
struct Patterned {
    start: NonNull<u8>,
    size: usize,
    salt: u8,
}

impl Patterned {
    fn byte(&self, offset: usize) -> u8 {
        (offset % 251) as u8 ^ self.salt
    }

    /// Takes over a block that was just granted, whose first `kept` bytes must have the pattern.
    fn new(start: NonNull<u8>, layout: Layout, salt: u8, kept: usize) -> Self {
        assert!(start.addr().get().is_multiple_of(layout.align()));
        let size = layout.size();
        let block = Self { start, size, salt };
        for offset in kept..size {
            // SAFETY: it lies in the block.
            unsafe { start.add(offset).write(block.byte(offset)) };
        }
        block.verify();
        block
    }

    fn verify(&self) {
        // SAFETY: the block is live, and all of it has been written.
        let bytes = unsafe { NonNull::slice_from_raw_parts(self.start, self.size).as_ref() };
        let is_intact = (bytes.iter().enumerate()).all(|(at, &byte)| byte == self.byte(at));
        assert!(is_intact, "the block at {:p} has changed", self.start);
    }

    fn resized(self, layout: Layout) -> Result<Self, Self> {
        // SAFETY: the block is live, and is not used again if this succeeds.
        match unsafe { REGION.try_realloc(self.start, layout) } {
            Ok(start) => Ok(Self::new(start, layout, self.salt, self.size)),
            Err(_) => Err(self),
        }
    }

    fn free(self) {
        self.verify();
        // SAFETY: the block is live, and is not used again.
        unsafe { REGION.free(self.start) };
    }
}

/// Allocates, resizes and frees at random among so many blocks, and counts the refusals.
pub fn churn(seed: u64, steps: usize, blocks: usize) -> usize {
    let mut rng = Rng::with_seed(seed);
    let mut slots: Vec<Option<Patterned>> = (0..blocks).map(|_| None).collect();
    let mut refusals = 0;
    for step in 0..steps {
        let largest = 1 << rng.u32(3..14);
        let layout = Layout::from_size_align(rng.usize(..largest), 1 << rng.u32(..8)).unwrap();
        let slot = &mut slots[rng.usize(..blocks)];
        match slot.take() {
            None => match REGION.try_alloc(layout) {
                Ok(start) => *slot = Some(Patterned::new(start, layout, rng.u8(..), 0)),
                Err(_) => refusals += 1,
            },
            Some(block) if rng.bool() => block.free(),
            Some(block) => {
                let outcome = block.resized(layout).inspect_err(|_| refusals += 1);
                *slot = Some(outcome.unwrap_or_else(|unchanged| unchanged));
            }
        }
        if step % 50 == 0 {
            REGION.check().unwrap();
        }
    }
    slots.into_iter().flatten().for_each(Patterned::free);
    refusals
}

pub fn random_use() {
    assert_eq!(churn(1, 10_000, 50), 0);
    assert!(churn(2, 10_000, 500) > 0, "the region was never full");
}

pub fn exhaustion() {
    let mut blocks = Vec::with_capacity(REGION_BYTES / 1000);
    let failures = REGION.stats().failures;
    loop {
        let mut block = Vec::<u8>::new();
        if block.try_reserve_exact(1000).is_err() {
            break;
        }
        block.resize(1000, blocks.len() as u8);
        blocks.push(block);
    }
    assert!(blocks.len() * 1000 > REGION_BYTES * 9 / 10);
    assert_eq!(REGION.stats().failures, failures + 1);

    let cause = |size| REGION.try_alloc(Layout::array::<u8>(size).unwrap());
    assert_eq!(cause(8000).unwrap_err().kind(), RegionErrorKind::Full);
    (blocks.iter_mut().step_by(2)).for_each(|block| *block = Vec::new());
    assert_eq!(cause(8000).unwrap_err().kind(), RegionErrorKind::Fragmented);
    for (index, block) in blocks.iter().enumerate() {
        assert!(block.iter().all(|&byte| byte == index as u8));
    }

    drop(blocks);
    let most = Box::<[u8]>::new_uninit_slice(REGION_BYTES * 9 / 10);
    assert!(REGION.inspect(|region| region.is_allocated(most.as_ptr().cast())));
}

/// Sums of these sizes and alignments with a header come near the end of 32 bits.
pub fn huge_requests() {
    for (size, align) in [(isize::MAX as usize, 1), (1 << 30, 1 << 30), (0, 1 << 31)] {
        let layout = Layout::from_size_align(size, align).unwrap();
        assert_eq!(REGION.try_alloc(layout).unwrap_err().align(), align);
    }
}

pub fn damage_is_found() {
    let mut memory = [MaybeUninit::new(0); 4096];
    let mut region = Region::with_pools(&mut memory, &[PoolSpec::new(16, 4)]).unwrap();
    let block = region.try_alloc(Layout::new::<[u8; 100]>()).unwrap();
    region.check().unwrap();
    // SAFETY: the next header lies in `memory`, and only the check reads it afterwards.
    unsafe { block.add(region.usable_size(block)).write_bytes(0xFF, 4) };
    assert!(region.check().is_err());
}
