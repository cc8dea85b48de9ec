//! Checks what C passes in, and hands structs back at the size that the caller knows.

use std::alloc::Layout;
use std::borrow::Cow;
use std::ffi::{CStr, CString, c_char};
use std::path::PathBuf;
use std::ptr::NonNull;

use crate::status::{Failed, LARDER_INVALID_ARGUMENT, LARDER_OUT_OF_MEMORY, Outcome, fail};

/// The alignment of a request that passes zero.
pub const LARDER_DEFAULT_ALIGN: usize = 16;

/// A larger `struct_size` was never set.
const MAX_STRUCT_SIZE: usize = 4096;

#[cold]
pub(crate) fn invalid(cause: impl std::fmt::Display) -> Failed {
    fail(LARDER_INVALID_ARGUMENT, cause)
}

#[inline]
pub(crate) fn required<T>(pointer: *const T, name: &str) -> Outcome<NonNull<T>> {
    NonNull::new(pointer.cast_mut()).ok_or_else(|| invalid(format_args!("`{name}` is null")))
}

/// # Safety
///
/// `text` is null, or a C string that lasts for `'a`.
pub(crate) unsafe fn text<'a>(text: *const c_char, name: &str) -> Outcome<Cow<'a, str>> {
    // SAFETY: passed on to the caller.
    Ok(unsafe { CStr::from_ptr(required(text, name)?.as_ptr()) }.to_string_lossy())
}

/// A Unix path is any bytes, and others are UTF-8.
///
/// # Safety
///
/// `path` is null, or a C string.
pub(crate) unsafe fn path(path: *const c_char) -> Outcome<PathBuf> {
    // SAFETY: passed on to the caller.
    let path = unsafe { CStr::from_ptr(required(path, "path")?.as_ptr()) };
    #[cfg(unix)]
    return Ok(
        <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(path.to_bytes()).into(),
    );
    #[cfg(not(unix))]
    (path.to_str().map(PathBuf::from)).map_err(|_| invalid("`path` is not UTF-8"))
}

pub(crate) fn callback<F>(function: Option<F>, name: &str) -> Outcome<F> {
    function.ok_or_else(|| invalid(format_args!("`{name}` is null")))
}

/// Text for C, in which a zero byte would end it early.
pub(crate) fn c_text(text: &str) -> CString {
    CString::new(text.replace('\0', "\u{fffd}")).unwrap_or_default()
}

#[inline]
pub(crate) fn layout(size: usize, align: usize) -> Outcome<Layout> {
    let align = match align {
        0 => LARDER_DEFAULT_ALIGN,
        align => align,
    };
    Layout::from_size_align(size, align).map_err(|_| no_layout(size, align))
}

#[cold]
fn no_layout(size: usize, align: usize) -> Failed {
    const MAX_ALIGN: usize = larder::Heap::MAX_ALIGN;
    if !align.is_power_of_two() {
        invalid(format_args!("the alignment {align} is no power of two"))
    } else if align > MAX_ALIGN {
        invalid(format_args!(
            "cannot align to {align}: the largest alignment is {MAX_ALIGN}"
        ))
    } else {
        fail(
            LARDER_OUT_OF_MEMORY,
            format_args!("cannot allocate {size} bytes: the size is too large for this machine"),
        )
    }
}

/// A struct that later versions may lengthen.
///
/// # Safety
///
/// It is `repr(C)`, starts with `struct_size: usize`, and any bytes are valid for its fields.
pub(crate) unsafe trait Versioned: Sized {
    /// Its size in the first release, which no caller's can be below.
    const FIRST_SIZE: usize = size_of::<Self>();
}

/// The part that both the caller and this version know.
///
/// # Safety
///
/// `value` is null, or points to a struct of the size that it states.
unsafe fn shared_size<T: Versioned>(value: *const T, name: &str) -> Outcome<usize> {
    // SAFETY: passed on to the caller; the size comes first.
    let size = unsafe { required(value, name)?.cast::<usize>().read() };
    if !(T::FIRST_SIZE..=MAX_STRUCT_SIZE).contains(&size) {
        let cause = format_args!("`{name}->struct_size` is {size}: set it with LARDER_INIT");
        return Err(invalid(cause));
    }
    Ok(size.min(size_of::<T>()))
}

/// Reads a caller's struct. Fields that it does not know are zero.
///
/// # Safety
///
/// `value` is null, or points to a struct of the size that it states.
pub(crate) unsafe fn read<T: Versioned>(value: *const T, name: &str) -> Outcome<T> {
    // SAFETY: passed on to the caller, and any bytes are valid.
    unsafe {
        let mut whole: T = std::mem::zeroed();
        let size = shared_size(value, name)?;
        (&raw mut whole).cast::<u8>().copy_from(value.cast(), size);
        Ok(whole)
    }
}

/// Fills in a caller's struct, all but its `struct_size`.
///
/// # Safety
///
/// `out` is null, or points to a struct of the size that it states.
pub(crate) unsafe fn write<T: Versioned>(out: *mut T, name: &str, value: T) -> Outcome {
    const SKIPPED: usize = size_of::<usize>();
    // SAFETY: passed on to the caller.
    unsafe {
        let size = shared_size(out, name)?;
        let fields = (&raw const value).cast::<u8>().add(SKIPPED);
        (out.cast::<u8>().add(SKIPPED)).copy_from(fields, size - SKIPPED);
    }
    Ok(())
}
