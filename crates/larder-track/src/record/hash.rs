//! Hashing for the recorder's tables. Their keys are addresses, which no adversary picks.

use larder_unwind::Address;

const ODD: u64 = 0x9e37_79b9_7f4a_7c15;

#[inline]
pub(super) fn mix(value: u64) -> u64 {
    let product = u128::from(value) * u128::from(ODD);
    product as u64 ^ (product >> 64) as u64
}

#[inline]
pub(super) fn hash_stack(label: u16, stack: &[Address]) -> u64 {
    // The multiplications do not wait for each other.
    let fold = |hash: u64, address: &Address| hash.rotate_left(7).wrapping_add(mix(address.bits()));
    mix(stack.iter().fold(label.into(), fold))
}
