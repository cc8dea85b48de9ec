//! Allocation under a category's name, and hooks in the shapes that other libraries ask for.

use std::ffi::{CStr, c_char, c_uint, c_void};
use std::ptr;

use crate::heap::{larder_alloc, larder_alloc_zeroed, larder_free, larder_realloc};
use crate::status::{LARDER_OUT_OF_MEMORY, boundary, fail};
use crate::track::categories::named;

const SDL: &CStr = c"SDL";

/// The allocation stays outside the boundary, whose frames would stand on every recorded stack.
///
/// # Safety
///
/// `name` is null, or a C string.
#[inline(always)]
unsafe fn under(name: *const c_char, allocate: impl FnOnce() -> *mut c_void) -> *mut c_void {
    // SAFETY: passed on to the caller.
    match boundary(|| Ok(unsafe { named(name) }?.enter())) {
        Ok(_scope) => allocate(),
        Err(_) => ptr::null_mut(),
    }
}

fn name_or(context: *mut c_void, default: &'static CStr) -> *const c_char {
    match context.is_null() {
        true => default.as_ptr(),
        false => context.cast(),
    }
}

/// `larder_alloc` under the category of this name. The text decides, not its address.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_malloc_in(name: *const c_char, size: usize) -> *mut c_void {
    // SAFETY: the caller's promise.
    unsafe { under(name, || larder_alloc(size)) }
}

/// Allocates `count` times `size` zero bytes under the category of this name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_calloc_in(
    name: *const c_char,
    count: usize,
    size: usize,
) -> *mut c_void {
    let Some(bytes) = count.checked_mul(size) else {
        let cause = format_args!("cannot allocate {count} times {size} bytes: the size overflows");
        fail(LARDER_OUT_OF_MEMORY, cause);
        return ptr::null_mut();
    };
    // SAFETY: the caller's promise.
    unsafe { under(name, || larder_alloc_zeroed(bytes, 0)) }
}

/// `larder_realloc` under the category of this name. A block that has a category keeps it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_realloc_in(
    name: *const c_char,
    block: *mut c_void,
    size: usize,
) -> *mut c_void {
    // SAFETY: the caller's promise.
    unsafe { under(name, || larder_realloc(block, size)) }
}

/// `larder_free` in the same shape. The name is not read, since a block knows its category.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_free_in(name: *const c_char, block: *mut c_void) {
    let _ = name;
    // SAFETY: the caller's promise.
    unsafe { larder_free(block) }
}

/// For a `z_stream`'s `zalloc`. Its `opaque` is a category's name, or null for "zlib".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_zlib_alloc(
    name: *mut c_void,
    count: c_uint,
    size: c_uint,
) -> *mut c_void {
    // A product that overflows is refused as too large.
    let bytes = (count as usize).saturating_mul(size as usize);
    // SAFETY: the caller's promise.
    unsafe { larder_malloc_in(name_or(name, c"zlib"), bytes) }
}

/// For a `z_stream`'s `zfree`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_zlib_free(name: *mut c_void, block: *mut c_void) {
    // SAFETY: the caller's promise.
    unsafe { larder_free_in(name.cast(), block) }
}

/// For `lua_newstate`. Its `ud` is a category's name, or null for "Lua".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_lua_alloc(
    name: *mut c_void,
    block: *mut c_void,
    old_size: usize,
    new_size: usize,
) -> *mut c_void {
    let _ = old_size;
    // SAFETY: the caller's promise.
    unsafe {
        if new_size == 0 {
            larder_free(block);
            return ptr::null_mut();
        }
        larder_realloc_in(name_or(name, c"Lua"), block, new_size)
    }
}

/// For `SDL_SetMemoryFunctions`, with the next two and `larder_free`. The category is "SDL".
#[unsafe(no_mangle)]
pub extern "C" fn larder_sdl_malloc(size: usize) -> *mut c_void {
    // SAFETY: the name is a C string.
    unsafe { larder_malloc_in(SDL.as_ptr(), size) }
}

/// SDL's `calloc`.
#[unsafe(no_mangle)]
pub extern "C" fn larder_sdl_calloc(count: usize, size: usize) -> *mut c_void {
    // SAFETY: the name is a C string.
    unsafe { larder_calloc_in(SDL.as_ptr(), count, size) }
}

/// SDL's `realloc`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_sdl_realloc(block: *mut c_void, size: usize) -> *mut c_void {
    // SAFETY: the name is a C string, and the rest is the caller's promise.
    unsafe { larder_realloc_in(SDL.as_ptr(), block, size) }
}
