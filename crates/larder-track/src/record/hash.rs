//! Hashing for the recorder's tables. Their keys are addresses, which no adversary picks.

use std::hash::{BuildHasher, Hasher};

use crate::category::Category;
use larder_unwind::Address;

const ODD: u64 = 0x9e37_79b9_7f4a_7c15;

#[inline]
pub(super) fn mix(value: u64) -> u64 {
    let product = u128::from(value) * u128::from(ODD);
    product as u64 ^ (product >> 64) as u64
}

#[inline]
pub(super) fn hash_site(category: Category, stack: &[Address]) -> u32 {
    // The multiplications do not wait for each other.
    let fold = |hash: u64, address: &Address| hash.rotate_left(7).wrapping_add(mix(address.bits()));
    mix(stack.iter().fold(category.index() as u64, fold)) as u32
}

/// Hashes a `usize` with one multiplication.
#[derive(Clone, Copy)]
pub(crate) struct Mixing;

pub(crate) struct Mixed(u64);

impl BuildHasher for Mixing {
    type Hasher = Mixed;

    #[inline]
    fn build_hasher(&self) -> Mixed {
        Mixed(0)
    }
}

impl Hasher for Mixed {
    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }

    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes
            .iter()
            .fold(self.0, |hash, &byte| mix(hash ^ u64::from(byte)));
    }

    #[inline]
    fn write_usize(&mut self, address: usize) {
        self.0 = mix(address as u64);
    }
}
