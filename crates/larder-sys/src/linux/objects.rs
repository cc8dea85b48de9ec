//! Questions about the program and the libraries that it has loaded.
#![allow(
    clippy::not_unsafe_ptr_arg_deref,
    reason = "the loader only compares addresses"
)]

use std::ffi::{CStr, c_void};
use std::mem::MaybeUninit;
use std::slice;

use super::modules;

fn object_at(address: *mut c_void) -> Option<libc::Dl_info> {
    let mut info = MaybeUninit::uninit();
    // SAFETY: `dladdr` takes any address, and fills `info` in when it succeeds.
    unsafe { (libc::dladdr(address, info.as_mut_ptr()) != 0).then(|| info.assume_init()) }
}

/// The base address of the loaded object that holds `address`.
pub fn base_at(address: *mut c_void) -> Option<*mut c_void> {
    Some(object_at(address)?.dli_fbase)
}

/// Visits with the handle of the library that holds `address`.
pub fn with_handle_at<T>(
    address: *mut c_void,
    visit: impl FnOnce(*mut c_void) -> Option<T>,
) -> Option<T> {
    // The loader names the program by its first argument, which could be any file.
    if position_of(address)? == 0 {
        return None;
    }
    // SAFETY: an object's name is a C string that lasts while it is loaded.
    with_handle(
        unsafe { CStr::from_ptr(object_at(address)?.dli_fname) },
        visit,
    )
}

/// Keeps the library that holds `address` loaded for good.
pub fn keep_loaded(address: *mut c_void) {
    if let Some(object) = object_at(address) {
        // SAFETY: the name is a C string, and `RTLD_NOLOAD` loads no new code.
        unsafe { libc::dlopen(object.dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
    }
}

/// Visits with the handle of an object, if it is loaded.
pub fn with_handle<T>(name: &CStr, visit: impl FnOnce(*mut c_void) -> Option<T>) -> Option<T> {
    // SAFETY: `RTLD_NOLOAD` loads no new code.
    let handle = unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
    if handle.is_null() {
        return None;
    }
    let result = visit(handle);
    // SAFETY: the handle is open, and not used again.
    unsafe { libc::dlclose(handle) };
    result
}

/// Visits each loaded object's name, until one gives an answer.
pub fn find_map<T>(mut visit: impl FnMut(&CStr) -> Option<T>) -> Option<T> {
    let mut buffer = [0; libc::PATH_MAX as usize];
    for index in 0.. {
        if let Some(answer) = visit(object_name(index, &mut buffer)?) {
            return Some(answer);
        }
    }
    None
}

/// Drops the errors of our look-ups, which are not the program's.
pub fn forget_error() {
    // SAFETY: no preconditions.
    unsafe { libc::dlerror() };
}

/// How many objects were loaded before the one that holds `address`.
pub fn position_of(address: *mut c_void) -> Option<usize> {
    let holds = |object: &libc::dl_phdr_info| {
        // SAFETY: the loader gives each object its headers.
        let headers = unsafe { slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into()) };
        headers.iter().any(|header| {
            let start = object.dlpi_addr.wrapping_add(header.p_vaddr) as usize;
            header.p_type == libc::PT_LOAD
                && address.addr().wrapping_sub(start) < header.p_memsz as usize
        })
    };
    let mut positions = 0..;
    modules::find_map(|object| positions.next().filter(|_| holds(object)))
}

/// How many objects the loader has unloaded.
pub fn unloads() -> u64 {
    modules::find_map(|object| Some(object.dlpi_subs)).unwrap_or(0)
}

/// Copies out the name of a loaded object, as `dlopen` must not be called during the walk.
fn object_name(index: usize, buffer: &mut [u8]) -> Option<&CStr> {
    let mut positions = 0..;
    modules::find_map(|object| {
        positions.next().filter(|&position| position == index)?;
        // SAFETY: the loader gives each object a terminated name.
        let name = unsafe { CStr::from_ptr(object.dlpi_name) }.to_bytes_with_nul();
        if let Some(room) = buffer.get_mut(..name.len()) {
            room.copy_from_slice(name);
        }
        Some(())
    })?;
    CStr::from_bytes_until_nul(buffer).ok()
}
