use std::ptr::{self, NonNull};

use windows_sys::Win32::System::Memory::{GetProcessHeaps, HeapValidate};

use crate::keeping_errno;

/// What Microsoft's debug runtime puts before each block.
const DEBUG_HEADER: usize = 48;

unsafe extern "C" {
    #[link_name = "free"]
    fn runtime_free(block: NonNull<u8>);
    fn _msize(block: NonNull<u8>) -> usize;
}

pub fn exists() -> bool {
    true
}

pub fn has_block_at(address: NonNull<u8>) -> bool {
    let mut heaps = [ptr::null_mut(); 64];
    let starts = [0, DEBUG_HEADER].map(|header| address.as_ptr().wrapping_sub(header));
    // SAFETY: the first call is told the array's length, and the second takes any address.
    keeping_errno(|| unsafe {
        let count = GetProcessHeaps(heaps.len() as u32, heaps.as_mut_ptr());
        let mut heaps = heaps.iter().take(count as usize).filter(|it| !it.is_null());
        heaps.any(|&heap| {
            let is_block = |start: &*mut u8| HeapValidate(heap, 0, start.cast()) != 0;
            starts.iter().filter(|it| !it.is_null()).any(is_block)
        })
    })
}

pub unsafe fn free(block: NonNull<u8>) {
    // SAFETY: C's contract.
    keeping_errno(|| unsafe { runtime_free(block) });
}

pub unsafe fn usable_size(block: NonNull<u8>) -> usize {
    // SAFETY: C's contract.
    keeping_errno(|| unsafe { _msize(block) })
}
