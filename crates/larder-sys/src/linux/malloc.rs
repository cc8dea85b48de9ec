//! The rules of C's allocation functions, as the glibc manual's "Replacing malloc" and POSIX give
//! them, for Larder's own replacements.
//!
//! Each unsafe function has C's contract: a block passed in is null or live, and is not used after
//! it has been freed or moved.
#![allow(clippy::missing_safety_doc)]

use std::ffi::{CStr, c_int, c_void};
use std::mem::transmute;
use std::ptr::{self, NonNull};

use larder_core::checker::{self, Malloc};

/// glibc's functions that touch its heap. `reallocarray` calls `realloc` by name, and so follows it.
const FUNCTIONS: [&CStr; 26] = [
    c"malloc",
    c"calloc",
    c"realloc",
    c"free",
    c"cfree",
    c"free_sized",
    c"free_aligned_sized",
    c"aligned_alloc",
    c"posix_memalign",
    c"memalign",
    c"valloc",
    c"pvalloc",
    c"malloc_usable_size",
    c"malloc_trim",
    c"mallopt",
    c"mallinfo",
    c"mallinfo2",
    c"malloc_stats",
    c"malloc_info",
    c"__libc_malloc",
    c"__libc_calloc",
    c"__libc_realloc",
    c"__libc_free",
    c"__libc_memalign",
    c"__libc_valloc",
    c"__libc_pvalloc",
];

/// Gives libraries that are opened with `RTLD_DEEPBIND` the functions of the object that holds
/// `replacer`, in place of glibc's.
///
/// # Safety
///
/// That object replaces `malloc` and is never unloaded, and the process is still starting.
pub unsafe fn serve_deep_binding(replacer: *const ()) {
    if checker::current().is_none() {
        crate::system_heap::bypass_replacement();
        // SAFETY: passed on to the caller.
        unsafe { super::symbols::redirect_glibc(&FUNCTIONS, replacer) }
    }
}

/// What glibc's symbol table has under these names now.
#[allow(
    clippy::missing_transmute_annotations,
    reason = "the fields give the types"
)]
pub(crate) fn glibc() -> Option<Malloc> {
    let glibc = super::symbols::glibc()?;
    // SAFETY: the symbols are glibc's, and each name gives its function's type.
    unsafe {
        let find = |name| {
            let value = (*glibc.functions(name).next()?).st_value as usize;
            Some(ptr::with_exposed_provenance::<()>(
                glibc.bias.wrapping_add(value),
            ))
        };
        Some(Malloc {
            malloc: transmute(find(c"malloc")?),
            calloc: transmute(find(c"calloc")?),
            realloc: transmute(find(c"realloc")?),
            posix_memalign: transmute(find(c"posix_memalign")?),
            free: transmute(find(c"free")?),
            usable_size: transmute(find(c"malloc_usable_size")?),
        })
    }
}

/// The alignment of a request that names none, and the least of any block.
pub const DEFAULT_ALIGN: usize = 16;

pub type Block = NonNull<c_void>;

/// Where the memory comes from. A size of zero gives a unique block, and `errno` is kept.
pub trait Source: Copy {
    fn alloc(self, size: usize, align: usize) -> Option<Block>;
    fn alloc_zeroed(self, size: usize) -> Option<Block>;
    unsafe fn realloc(self, block: Block, size: usize) -> Option<Block>;
    unsafe fn free(self, block: Block);
    unsafe fn usable_size(self, block: Block) -> usize;
}

#[cold]
#[inline(never)]
pub fn refuse(errno: c_int) -> *mut c_void {
    // SAFETY: the location is this thread's `errno`.
    unsafe { *libc::__errno_location() = errno };
    ptr::null_mut()
}

#[inline(always)]
fn or_enomem(block: Option<Block>) -> *mut c_void {
    block.map_or_else(|| refuse(libc::ENOMEM), NonNull::as_ptr)
}

fn page_size() -> usize {
    // SAFETY: `sysconf` has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

#[inline(always)]
pub fn malloc(source: impl Source, size: usize) -> *mut c_void {
    or_enomem(source.alloc(size, DEFAULT_ALIGN))
}

#[inline(always)]
pub fn calloc(source: impl Source, count: usize, size: usize) -> *mut c_void {
    or_enomem((count.checked_mul(size)).and_then(|size| source.alloc_zeroed(size)))
}

#[inline(always)]
pub unsafe fn realloc(source: impl Source, block: *mut c_void, size: usize) -> *mut c_void {
    let Some(block) = NonNull::new(block) else {
        return malloc(source, size);
    };
    if size == 0 {
        // SAFETY: C's contract.
        unsafe { source.free(block) };
        return ptr::null_mut();
    }
    // SAFETY: C's contract.
    or_enomem(unsafe { source.realloc(block, size) })
}

#[inline(always)]
pub unsafe fn free(source: impl Source, block: *mut c_void) {
    if let Some(block) = NonNull::new(block) {
        // SAFETY: C's contract.
        unsafe { source.free(block) }
    }
}

#[inline(always)]
pub fn aligned_alloc(source: impl Source, align: usize, size: usize) -> *mut c_void {
    if !align.is_power_of_two() {
        return refuse(libc::EINVAL);
    }
    or_enomem(source.alloc(size, align))
}

#[inline(always)]
pub unsafe fn posix_memalign(
    source: impl Source,
    out: *mut *mut c_void,
    align: usize,
    size: usize,
) -> c_int {
    if out.is_null() || !align.is_power_of_two() || align < size_of::<*mut c_void>() {
        return libc::EINVAL;
    }
    let Some(block) = source.alloc(size, align) else {
        return libc::ENOMEM;
    };
    // SAFETY: the caller passes room for one pointer.
    unsafe { out.write(block.as_ptr()) };
    0
}

/// Like glibc's, rounds the alignment up to a power of two.
#[inline(always)]
pub fn memalign(source: impl Source, align: usize, size: usize) -> *mut c_void {
    match align.checked_next_power_of_two() {
        Some(align) => or_enomem(source.alloc(size, align)),
        None => refuse(libc::EINVAL),
    }
}

#[inline(always)]
pub fn valloc(source: impl Source, size: usize) -> *mut c_void {
    or_enomem(source.alloc(size, page_size()))
}

#[inline(always)]
pub fn pvalloc(source: impl Source, size: usize) -> *mut c_void {
    let page = page_size();
    let whole_pages = size.max(1).checked_next_multiple_of(page);
    or_enomem(whole_pages.and_then(|size| source.alloc(size, page)))
}

#[inline(always)]
pub unsafe fn usable_size(source: impl Source, block: *mut c_void) -> usize {
    // SAFETY: C's contract.
    NonNull::new(block).map_or(0, |block| unsafe { source.usable_size(block) })
}
