//! The heap's blocks. These calls are an allocator's, which never unwinds, so they need no boundary.

use std::alloc::Layout;
use std::ffi::c_void;
use std::ptr::{self, NonNull};

use larder::{HeapError, HeapErrorKind};
use larder_abi::route::{self, small_layout};

use crate::HEAP;
use crate::arguments::{LARDER_DEFAULT_ALIGN, layout, required};
use crate::status::{
    Failed, LARDER_INVALID_ARGUMENT, LARDER_OUT_OF_MEMORY, fail, larder_status, status_of,
};

#[cold]
pub(crate) fn refused(error: HeapError) -> Failed {
    match error.kind() {
        HeapErrorKind::BadAlignment | HeapErrorKind::InvalidBlock => {
            fail(LARDER_INVALID_ARGUMENT, error)
        }
        _ => fail(LARDER_OUT_OF_MEMORY, error),
    }
}

#[inline(always)]
fn block_or_null(block: Result<NonNull<u8>, HeapError>) -> *mut c_void {
    let block = block.map_err(refused);
    block.map_or(ptr::null_mut(), |block| block.as_ptr().cast())
}

/// Whatever misses the thread's cache is a tail call, so that a hit needs no stack frame.
#[inline(always)]
fn alloc(size: usize, align: usize) -> *mut c_void {
    if let Some(block) = small_layout(size, align).and_then(route::cached) {
        return block.as_ptr().cast();
    }
    std::hint::cold_path();
    alloc_missed(size, align)
}

// The C calling convention tells callers that these two cannot unwind.

#[inline(never)]
pub(crate) extern "C" fn alloc_missed(size: usize, align: usize) -> *mut c_void {
    match small_layout(size, align).and_then(route::shared) {
        Some(block) => block.as_ptr().cast(),
        None => alloc_slowly(size, align),
    }
}

#[inline(never)]
extern "C" fn alloc_slowly(size: usize, align: usize) -> *mut c_void {
    match layout(size, align) {
        Ok(layout) => block_or_null(HEAP.try_alloc(layout)),
        Err(_) => ptr::null_mut(),
    }
}

/// Allocates a block aligned to 16, which any thread or module may free. A size of 0 gives a unique
/// block.
#[unsafe(no_mangle)]
pub extern "C" fn larder_alloc(size: usize) -> *mut c_void {
    alloc(size, LARDER_DEFAULT_ALIGN)
}

/// Allocates a block with an alignment of up to 1 GiB. The size need not be a multiple of it.
#[unsafe(no_mangle)]
pub extern "C" fn larder_alloc_aligned(size: usize, align: usize) -> *mut c_void {
    match align {
        0 => alloc(size, LARDER_DEFAULT_ALIGN),
        align => alloc(size, align),
    }
}

/// Allocates a block of zeros, without touching pages that are fresh from the OS.
#[unsafe(no_mangle)]
pub extern "C" fn larder_alloc_zeroed(size: usize, align: usize) -> *mut c_void {
    match layout(size, align) {
        Ok(layout) => block_or_null(HEAP.try_alloc_zeroed(layout)),
        Err(_) => ptr::null_mut(),
    }
}

/// `larder_realloc_aligned` with an alignment of 16.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_realloc(block: *mut c_void, size: usize) -> *mut c_void {
    // SAFETY: the caller's promise.
    unsafe { larder_realloc_aligned(block, size, LARDER_DEFAULT_ALIGN) }
}

/// Gives a block a new size and alignment, and keeps as much of its contents as fits. A null block
/// allocates. A size of 0 gives a unique block, so null always means failure and an untouched block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_realloc_aligned(
    block: *mut c_void,
    size: usize,
    align: usize,
) -> *mut c_void {
    let Some(block) = NonNull::new(block) else {
        return larder_alloc_aligned(size, align);
    };
    match layout(size, align) {
        // SAFETY: the caller gives up a live block.
        Ok(layout) => block_or_null(unsafe { HEAP.try_realloc(block.cast(), layout) }),
        Err(_) => ptr::null_mut(),
    }
}

/// Frees a block, or hands one of the system's `malloc` back to it. Null does nothing.
/// cbindgen:postfix=LARDER_NOEXCEPT_
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_free(block: *mut c_void) {
    // SAFETY: the caller gives up a live block.
    unsafe { route::free_by_address(block.cast()) }
}

/// Frees a block faster, given the size and alignment that were last asked for it, which must be
/// right. Null does nothing.
/// cbindgen:postfix=LARDER_NOEXCEPT_
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_free_sized(block: *mut c_void, size: usize, align: usize) {
    let Some(start) = NonNull::new(block.cast()) else {
        return;
    };
    // SAFETY: the caller gives up a live block of this layout. To the heap, all alignments up to the
    // default are the same.
    unsafe {
        if align <= LARDER_DEFAULT_ALIGN
            && let Ok(layout) = Layout::from_size_align(size, LARDER_DEFAULT_ALIGN)
        {
            return route::free_sized(start, layout);
        }
        std::hint::cold_path();
        match Layout::from_size_align(size, align) {
            Ok(layout) => route::free_sized(start, layout),
            Err(_) => larder_free(block),
        }
    }
}

/// Frees the block that a pointer of any type leads to, and nulls that pointer:
/// `larder_free_and_null(&mesh)`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_free_and_null(address_of_pointer: *mut c_void) -> larder_status {
    status_of(|| {
        let pointer = required(address_of_pointer, "address_of_pointer")?.cast::<*mut c_void>();
        // SAFETY: the caller's promise. The pointer is nulled first, since it may lie in the block.
        unsafe {
            let block = pointer.read_unaligned();
            pointer.write_unaligned(ptr::null_mut());
            larder_free(block);
        }
        Ok(())
    })
}

/// How many bytes of a block may be used: at least as many as were asked for. Null gives 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_usable_size(block: *const c_void) -> usize {
    // SAFETY: the caller's block is live.
    NonNull::new(block.cast_mut()).map_or(0, |block| unsafe { HEAP.usable_size(block.cast()) })
}
