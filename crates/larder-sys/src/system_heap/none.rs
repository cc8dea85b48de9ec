use std::ptr::NonNull;

pub fn exists() -> bool {
    false
}

pub fn has_block_at(_address: NonNull<u8>) -> bool {
    false
}

pub unsafe fn free(_block: NonNull<u8>) {}

pub unsafe fn usable_size(_block: NonNull<u8>) -> usize {
    0
}
